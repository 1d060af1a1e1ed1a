// A check's stages, each with the end of its log.

import { alarm, badge, button, duration, fill, h, plain } from './dom.js'
import { download, pieces } from './service.js'

/** @import {CheckEvent, Stage} from './types' */

/** What is kept of a log, in characters and in lines. */
const keptText = 100000, keptLines = 1000

/** The end of a log. It takes the same memory and the same drawing however much is added. */
class Tail {
  text = ''
  cut = false
  due = false
  /** What the note says while the log is not all here. */
  lacking = ''
  /** Until the next drawing, in ms. It leaves a slow machine nine tenths of its time. */
  pause = 100
  note = h('span', 'faint', 'Nothing was printed.')
  element = h('pre', { tabIndex: 0, role: 'region', ariaLabel: 'Log' })

  /** @param {string} more */
  add(more) {
    this.text += more
    if (this.text.length > 2 * keptText) this.trim()
    if (!this.due) setTimeout(() => this.draw(), this.pause)
    this.due = true
  }

  trim() {
    const kept = this.text.slice(-keptText).split('\n').slice(-keptLines - 1).join('\n')
    this.cut = this.cut || kept.length < this.text.length
    this.text = kept
  }

  draw() {
    const began = performance.now(), { element } = this, following = element.scrollHeight - element.scrollTop - element.clientHeight < 40
    // New text would take the place of what the reader has selected, so it waits.
    const selection = getSelection()
    this.due = !!selection && !selection.isCollapsed && selection.containsNode(element, true) && element.isConnected && !!element.textContent
    if (this.due) return void setTimeout(() => this.draw(), 500)
    this.trim()
    element.textContent = plain(this.text)
    fill(this.note, this.lacking ? this.lacking : this.cut ? 'This is only the end of the log.' : this.text ? 'Printed by the code under test.' : 'Nothing was printed.')
    if (following) element.scrollTop = element.scrollHeight
    this.pause = Math.min(3000, 100 + 10 * (performance.now() - began))
  }
}

/** @param {Stage} stage */
const remarkOn = ({ exit_code, limit, cached, proof }) => [
  cached && 'reused', exit_code && `exit code ${exit_code}`, limit && `${limit} limit`, proof && `egress ${proof.state}`,
].filter(Boolean).join(' · ')

export class Stages {
  /** @type {{job: string, name: string, ended: boolean, stage?: Stage, element: HTMLDetailsElement, summary: HTMLElement, tail: Tail}[]} */
  rows = []
  /** The row that output belongs to. @type {Stages['rows'][number] | undefined} */
  current
  list = h('div', 'card', h('p', 'empty faint', 'No stage has begun.'))
  element = h('section', 'stack', h('h2', {}, 'Stages and logs'), this.list)

  /** @param {string} path the check's @param {boolean} live whether events bring the output @param {AbortSignal} signal */
  constructor(path, live, signal) {
    this.path = path
    this.live = live
    this.signal = signal
  }

  /** @param {CheckEvent} event */
  take({ job = '', started, output, finished, warning, done }) {
    if (output) this.current?.tail.add(output)
    if (warning) this.element.append(h('p', 'notice unsure warning', warning))
    // A check that has moved to another worker starts over.
    if (done || started == 'fetch') this.rows.filter(row => !row.ended).forEach(row => this.label(row, { name: row.name, status: 'stopped' }))
    if (started) this.label(this.current = this.add(job, started, true), { name: started, status: 'running' })
    if (finished) this.label(this.rows.find(row => !row.ended && row.job == job && row.name == finished.name) ?? this.add(job, finished.name, false), finished)
    // A stage that a cancel cut short has no exit code, and did not fail.
    for (const row of done?.error?.code == 'canceled' ? this.rows : []) {
      if (row.stage && row.stage.exit_code === undefined && !row.stage.limit && !['ok', 'skipped'].includes(row.stage.status)) this.label(row, { ...row.stage, status: 'canceled' })
    }
    if (done?.report) this.element.querySelectorAll('.warning').forEach(said => said.remove()) // The report has them.
  }

  /** @param {string} job @param {string} name @param {boolean} begun */
  add(job, name, begun) {
    const summary = h('summary'), tail = new Tail(), element = h('details', 'stage', summary)
    const log = `${this.path}/logs/${encodeURIComponent(name)}?${new URLSearchParams({ job })}`
    if (!begun || !['install', 'build', 'test'].includes(name)) {
      Object.assign(summary, { className: 'bare', tabIndex: -1, onclick: () => false })
    } else {
      const notice = alarm(), bar = h('div', 'bar', tail.note, button('Download the log', notice, () => download(log, `${name}.log`)))
      element.append(tail.element, notice, bar)
      if (!this.live) element.addEventListener('toggle', () => this.read(log, tail, notice), { once: true })
      element.addEventListener('toggle', () => tail.draw())
    }
    if (!this.rows.length) fill(this.list)
    this.list.append(element)
    const row = { job, name, ended: false, element, summary, tail }
    this.rows.push(row)
    return row
  }

  /** @param {string} log @param {Tail} tail @param {Element} notice */
  async read(log, tail, notice) {
    fill(notice)
    Object.assign(tail, { text: '', cut: false, lacking: 'Loading…' }).draw()
    try {
      for await (const piece of pieces(log, this.signal)) tail.add(piece)
      tail.lacking = ''
    } catch (error) {
      tail.lacking = 'The log did not arrive whole.'
      fill(notice, `${/** @type {Error} */ (error).message} `, h('button', { type: 'button', onclick: () => this.read(log, tail, notice) }, 'Try again'))
    }
    tail.draw()
  }

  /** @param {Stages['rows'][number]} row @param {Stage} stage */
  label(row, stage) {
    row.ended = stage.status != 'running'
    row.stage = stage
    fill(row.summary, h('span', {}, badge(stage.status)), h('b', {}, row.job && `${row.job} / `, row.name), h('code', 'faint', stage.command),
      h('span', 'faint', remarkOn(stage)), h('span', 'time', stage.duration_ms !== undefined && duration(stage.duration_ms)))
    if (row.summary.className != 'bare') row.element.open = row.ended ? stage.status != 'ok' : this.live
  }
}
