// The sandboxes, and what one of them asked of the network.

import { address, awaited, badge, choices, empty, entitle, facts, h, link, redraw, table, title, when } from './dom.js'
import { get, Refusal, repeat, watch } from './service.js'

/** @import {Decision, List, Sandbox, Visit} from './types' */

/** @param {Sandbox} sandbox */
const egressOf = ({ egress, egress_locked }) => egress.mode + (egress_locked ? ', locked' : '')

/** @param {Visit} visit */
export function sandboxesPage({ query, signal }) {
  const status = query.get('status') == 'deleted' ? 'deleted' : ''
  /** @param {List<Sandbox>} list */
  const draw = ({ items }) => [
    items.length ? table('sandboxes', ['Status', 'Sandbox', 'Template', 'Egress', 'Created'],
      [...items].sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at)).map(sandbox => [
        badge(sandbox.status), link('sandboxes', sandbox.id, sandbox.name ?? sandbox.id), sandbox.template, egressOf(sandbox), when(sandbox.created_at),
      ])) : empty('No sandboxes', 'These are made by ', h('code', {}, 'cordon run'), ', REST, MCP and E2B’s SDK. A check’s network decisions are in its report.'),
  ]
  return [
    title('Sandboxes'),
    h('div', 'bar', choices('Status', [['Live', '#/sandboxes', !status], ['Deleted', '#/sandboxes?status=deleted', !!status]])),
    watch(awaited(), address('sandboxes', { status }), signal, draw),
  ]
}

/** @param {Visit} visit */
export function sandboxPage({ id, signal }) {
  const heading = title('Sandbox'), summary = awaited()
  /** @param {Sandbox} sandbox */
  const describe = sandbox => {
    entitle(heading, sandbox.name ?? sandbox.id)
    return [facts({
      Status: badge(sandbox.status), Reason: sandbox.reason, Template: sandbox.template, Engine: sandbox.engine,
      Size: `${sandbox.vcpu} CPU, ${sandbox.memory_mib} MiB`, Created: when(sandbox.created_at),
      Deadline: sandbox.status == 'running' && (sandbox.expires_at ? when(sandbox.expires_at) : 'none'),
      Egress: egressOf(sandbox), Allows: sandbox.egress.allow?.join(', '), Denies: sandbox.egress.deny?.join(', '), ID: h('code', {}, sandbox.id),
      Labels: Object.entries(sandbox.labels ?? {}).map(pair => pair.join('=')).join(', '),
    })]
  }
  /** @param {List<Decision>} list */
  const decisions = ({ items, dropped }) => [
    items.length ? table('decisions', ['Decision', 'Destination', 'Why', 'Times'], [...items].sort((a, b) => +a.allowed - +b.allowed).map(d => [
      badge(!d.allowed ? 'refused' : d.unreachable ? 'unreachable' : 'allowed'),
      h('code', {}, d.host, h('span', 'faint', d.protocol == 'dns' ? ' look-up' : ` ${d.protocol} ${d.port}`)), d.reason, `${d.count}×`,
    ])) : empty('No network requests', 'Every look-up and connection is listed here, allowed or not.'),
    !!dropped && h('p', 'notice unsure', `${dropped} more did not fit in the log.`),
  ]
  repeat(summary, signal, async () => {
    /** @type {Sandbox} */
    const sandbox = await get(`sandboxes/${id}`, signal).catch(async error => {
      /** Only this list describes one that was deleted. @type {List<Sandbox> | false} */
      const past = error instanceof Refusal && await get('sandboxes?status=deleted', signal)
      return past && past.items.find(other => other.id == id) || Promise.reject(error)
    })
    redraw(summary, sandbox, () => describe(sandbox))
    return sandbox.status == 'deleted'
  })
  return [heading, summary, h('h2', {}, 'Network decisions'), watch(awaited(), `sandboxes/${id}/requests`, signal, decisions)]
}
