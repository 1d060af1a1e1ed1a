// The machines that run checks.

import { awaited, badge, empty, h, link, table, title, when } from './dom.js'
import { watch } from './service.js'

/** @import {List, Visit, Worker} from './types' */

/** @param {Visit} visit */
export function workersPage({ signal }) {
  /** @param {List<Worker>} list */
  const draw = ({ items }) => [
    items.length ? table('workers', ['Status', 'Worker', 'In use', 'Checks', 'Last seen'], items.map(worker => [
      badge(worker.draining ? 'draining' : worker.running.length ? 'running' : 'ready'),
      h('span', {}, h('b', {}, worker.name), ' ', h('span', 'faint', worker.version)),
      h('span', {}, h('meter', { max: worker.slots, value: worker.running.length, ariaHidden: 'true' }), ` ${worker.running.length} of ${worker.slots}`),
      worker.running.length > 0 && h('div', {}, ...worker.running.map(id => h('div', {}, link('checks', id, h('code', {}, id))))),
      when(worker.last_seen),
    ])) : empty('No worker is connected', 'Checks wait until one is. Start ', h('code', {}, 'cordon worker'), '.'),
  ]
  return [title('Workers'), watch(awaited(), 'workers', signal, draw)]
}
