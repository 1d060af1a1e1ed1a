// The list of checks.

import { address, awaited, badge, choices, duration, empty, fill, group, h, link, since, table, title, when } from './dom.js'
import { watch } from './service.js'

/** @import {Check, List, Visit} from './types' */

/** @param {Check} check */
export function stateOf({ status, advice, verdict, error }) {
  if (status != 'done') return status
  return advice ?? verdict ?? (!error ? 'planned' : error.code == 'canceled' ? 'canceled' : 'error')
}

/** @param {Check} check */
export const subjectOf = ({ target, pr }) => pr && !new RegExp(`(#|/pull/|/merge_requests/)${pr}\\b`).test(target) ? `${target}#${pr}` : target

/** @param {Check} check */
export const commitOf = ({ head }) => head && h('code', {}, /^[0-9a-f]{40,}$/.test(head) ? head.slice(0, 10) : head)

/** @param {Check} check */
export function timeOf({ status, started_at, finished_at }) {
  return started_at && (finished_at ? duration(Date.parse(finished_at) - Date.parse(started_at)) : status == 'running' && since(started_at))
}

/** @type {[text: string, query: Record<string, string>][]} */
const filters = [
  ['All', {}], ['Running', { status: 'running' }], ['Queued', { status: 'queued' }],
  ['Dangerous', { advice: 'dangerous' }], ['Broken', { advice: 'broken' }], ['Review', { advice: 'review' }], ['Unknown', { advice: 'unknown' }],
  ['Clear', { advice: 'clear' }], ['Errors', { ended: 'error' }], ['Canceled', { ended: 'canceled' }],
]

/** The kinds of finding that can ask for a look. */
const kinds = `advisory auto-run broken-by-change changed-test-setup decoy disguised-file flaky hidden-code install-script lookalike-name
  lost-provenance malware new-network new-publisher removed-tests tampered-lockfile unchecked workflow young-release`.split(/\s+/)

/** @param {Check} check */
const findingsOf = ({ findings = [] }) => h('div', 'findings', ...findings.map(({ kind, level, count }) => badge(level, count > 1 ? `${kind} ×${count}` : kind)))

/** @param {Visit} visit */
export function checksPage({ query, signal }) {
  const [status, advice, ended, finding, target, cursor] = ['status', 'advice', 'ended', 'finding', 'target', 'cursor'].map(name => query.get(name) ?? '')
  const search = h('input', { type: 'search', value: target, maxLength: 200, placeholder: 'Repository, or shop#2', ariaLabel: 'Filter by repository' })
  const kind = h('select', { ariaLabel: 'Filter by finding' },
    ...['', ...kinds].map(value => h('option', { value, selected: value == finding }, value || 'Any finding')))
  /** What has been typed goes along. @param {Record<string, string>} change */
  const to = change => address('#/checks', { status, advice, ended, finding: kind.value, target: search.value.trim(), ...change })
  const form = h('form', 'search', kind, search), results = h('div')
  kind.onchange = form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault()
    location.hash = to({})
  }
  const offer = () => fill(results, choices('Result', filters.map(([text, only]) => {
    const href = to({ status: '', advice: '', ended: '', ...only })
    return [text, href, href == to({})]
  })))
  search.oninput = offer
  offer()
  /** @param {List<Check>} page */
  const draw = ({ items, next }) => [
    items.length ? table('checks', ['Advice', 'Target', 'Commit', 'Asked for', 'Took'], items.map(check => [
      badge(stateOf(check)), group(link('checks', check.id, subjectOf(check)), findingsOf(check)), commitOf(check), when(check.created_at), timeOf(check),
    ])) : query.size ? empty('No check matches', h('a', { href: '#/checks' }, 'Show them all'))
      : empty('No checks yet', 'A webhook brings them, or this command: ',
        h('code', {}, `CORDON_URL=${new URL('.', location.href).href.slice(0, -1)} CORDON_API_KEY=YOUR_KEY cordon triage owner/repo`)),
    h('nav', { className: 'pages', ariaLabel: 'Paging' },
      cursor && h('a', { className: 'button', href: to({ target }) }, '← Newest'),
      next && h('a', { className: 'button older', href: to({ target, cursor: next }) }, 'Older →')),
  ]
  return [title('Checks'), h('div', 'bar', results, form), watch(awaited(), address('checks', { status, advice, ended, finding, target, cursor }), signal, draw)]
}
