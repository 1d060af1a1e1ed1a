// One check: its stages as they go, and then its report.

import { commitOf, stateOf, subjectOf, timeOf } from './checks.js'
import { alarm, awaited, badge, button, entitle, facts, fill, h, link, redraw, size, table, title, when } from './dom.js'
import { call, download, get, inTime, pieces, repeat, trouble } from './service.js'
import { Stages } from './stages.js'

/** @import {Artifact, Check, CheckEvent, List, Visit} from './types' */

/** The one way by which text becomes markup. @type {{createHTML(page: string): string} | undefined} */
const reportPolicy = /** @type {any} */ (window).trustedTypes?.createPolicy('report', { createHTML: String })

/** Shows the service's own page for a report. No script runs in it. @param {string} page */
function frame(page) {
  const made = h('iframe', { title: 'Report' })
  made.sandbox.add('allow-same-origin') // So that it can be measured.
  made.srcdoc = reportPolicy?.createHTML(page) ?? page
  made.onload = () => {
    const inside = made.contentDocument, main = inside?.querySelector('main')
    if (!inside || !main) return
    Object.assign(main.style, { padding: '0', maxWidth: 'none' })
    inside.documentElement.style.overflow = 'hidden'
    new ResizeObserver(() => { made.style.height = `${main.offsetHeight + 1}px` }).observe(main)
  }
  return made
}

/** @param {string} path @param {AbortSignal} signal @returns {AsyncGenerator<CheckEvent>} */
async function* events(path, signal) {
  let begun = ''
  for await (const piece of pieces(path, signal)) {
    const lines = piece.split('\n')
    lines[0] = begun + lines[0]
    begun = lines.pop() ?? ''
    for (const line of lines) yield JSON.parse(line)
  }
}

/** @param {Visit} visit */
export function checkPage({ id, signal, may }) {
  const path = `checks/${id}`, notice = alarm(), heading = title('Check'), state = h('span', { role: 'status' }), actions = h('div', 'actions')
  const content = awaited(), summary = h('div'), outcome = h('div', 'stack'), progress = h('div', 'stack'), artifacts = h('div', 'stack')
  const post = async (/** @type {string} */ act) => (await call(`${path}/${act}`, { method: 'POST', signal: act == 'rerun' ? inTime() : null })).json()
  let done = false

  /** @param {Check} check */
  function describe(check) {
    if (done || signal.aborted) return // An answer may come late.
    done = check.status == 'done'
    entitle(heading, subjectOf(check))
    redraw(state, stateOf(check), () => [badge(stateOf(check))])
    redraw(actions, done, () => [
      may('checks') && !done && button('Cancel', notice, () => post('cancel')),
      may('checks') && done && h('span', 'faint', check.cannot_rerun ? `It cannot be run again: ${check.cannot_rerun}.` : !!check.pr && 'A run from here posts no status or comment.'),
      may('checks') && done && !check.cannot_rerun && button('Run again', notice, async () => { location.hash = `#/checks/${(await post('rerun')).id}` }),
    ])
    redraw(summary, [check.status, check.attempts, check.worker], () => [facts({
      Commit: commitOf(check), 'Asked for': when(check.created_at), [done ? 'Took' : 'Running for']: timeOf(check),
      Worker: check.worker && link('workers', '', check.worker), Attempt: check.attempts > 1 && check.attempts, ID: h('code', {}, check.id),
    })])
    redraw(content, null, () => [summary, outcome, progress, artifacts])
  }

  /** @param {Check} check */
  async function conclude({ report, plan, error }) {
    fill(outcome,
      error && h('p', `notice ${error.code == 'canceled' ? 'neutral' : 'unsure'}`, `There is no report: ${error.message}`),
      plan && h('pre', 'card', JSON.stringify(plan, null, 2)),
      report && frame(await (await call(`${path}/report.html`, { signal })).text()))
    if (!report?.artifacts?.length) return
    /** @type {List<Artifact>} */
    const { items } = await get(`${path}/artifacts`, signal), failure = alarm()
    /** A name that others share keeps its folders. @param {string} file */
    const nameOf = file => {
      const last = file.replace(/^.*\//, '/')
      return items.filter(other => other.path.endsWith(last)).length > 1 ? file.replace(/^artifacts\//, '').replace(/\//g, '-') : last.replace('/', '')
    }
    fill(artifacts, h('div', 'bar', h('h2', {}, 'Artifacts'), button('Download all', failure, () => download(`${path}/artifacts.zip`, `${id}-artifacts.zip`))), failure,
      table('artifacts', ['File', 'Size'], items.map(item => [
        button(item.path, failure, () => download(`${path}/artifact?${new URLSearchParams({ path: item.path })}`, nameOf(item.path))), size(item.size),
      ])))
  }

  // A stream starts from the check's beginning, so one that broke off is drawn anew.
  repeat(content, signal, async () => {
    /** @type {Check} */
    const check = await get(path, signal), live = check.status != 'done'
    const stages = new Stages(path, live, signal)
    describe(check)
    trouble('')
    fill(progress, stages.element)
    // A finished check's logs are read only when they are opened.
    for await (const event of events(`${path}/events?output=${live}`, signal)) {
      stages.take(event)
      if (live && event.started == 'fetch') get(path, signal).then(describe, () => {}) // It has left the queue, or has another worker.
      if (event.done) {
        describe(event.done)
        await conclude(event.done)
        return true
      }
    }
    throw new Error('The service stopped while the check was not done.')
  })
  return [h('div', 'bar', h('div', 'subject', state, heading), actions), notice, content]
}
