// The list of checks.

import { address, awaited, badge, choices, duration, empty, h, link, since, table, title, when } from './dom.js'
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

/** @type {[text: string, status: string, advice: string][]} */
const filters = [
  ['All', '', ''], ['Running', 'running', ''], ['Queued', 'queued', ''],
  ['Dangerous', '', 'dangerous'], ['Broken', '', 'broken'], ['Review', '', 'review'], ['Unknown', '', 'unknown'], ['Clear', '', 'clear'],
]

/** @param {Visit} visit */
export function checksPage({ query, signal }) {
  const [status, advice, target, cursor] = ['status', 'advice', 'target', 'cursor'].map(name => query.get(name) ?? '')
  /** @param {Record<string, string>} change */
  const to = change => address('#/checks', { status, advice, target, ...change })
  const search = h('input', { type: 'search', value: target, maxLength: 200, placeholder: 'Filter by repository', ariaLabel: 'Filter by repository' })
  const form = h('form', 'search', search)
  form.onsubmit = event => {
    event.preventDefault()
    location.hash = to({ target: search.value.trim() })
  }
  /** @param {List<Check>} page */
  const draw = ({ items, next }) => [
    items.length ? table('checks', ['Result', 'Target', 'Commit', 'Asked for', 'Took'], items.map(check => [
      badge(stateOf(check)), link('checks', check.id, subjectOf(check)), commitOf(check), when(check.created_at), timeOf(check),
    ])) : status || advice || target || cursor ? empty('No check matches', h('a', { href: '#/checks' }, 'Show them all'))
      : empty('No checks yet', 'A webhook brings them, or ', h('code', {}, 'cordon check owner/repo#1'), ' with ', h('code', {}, 'CORDON_URL'), ' set to this service.'),
    h('nav', { className: 'pages', ariaLabel: 'Paging' },
      cursor && h('a', { className: 'button', href: to({}) }, '← Newest'), next && h('a', { className: 'button older', href: to({ cursor: next }) }, 'Older →')),
  ]
  return [
    title('Checks'),
    h('div', 'bar',
      choices('Result', filters.map(([text, s, v]) => [text, to({ status: s, advice: v }), s == status && v == advice])), form),
    watch(awaited(), address('checks', { status, advice, target, cursor }), signal, draw),
  ]
}
