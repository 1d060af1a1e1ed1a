// Signs the user in, and shows the page that the address names.

import { checkPage } from './check.js'
import { checksPage } from './checks.js'
import { alarm, awaited, empty, fill, h, redraw, title } from './dom.js'
import { sandboxesPage, sandboxPage } from './sandboxes.js'
import { call, get, inTime, key, repeat, trouble } from './service.js'
import { workersPage } from './workers.js'

/** @import {Key, Visit} from './types' */
/** @typedef {(visit: Visit) => import('./dom.js').Child[]} Page */

/** Each needs its scope, or read. @type {{path: string, name: string, scope: string, all: Page, one?: Page}[]} */
const sections = [
  { path: 'checks', name: 'Checks', scope: 'checks', all: checksPage, one: checkPage },
  { path: 'sandboxes', name: 'Sandboxes', scope: 'sandboxes', all: sandboxesPage, one: sandboxPage },
  { path: 'workers', name: 'Workers', scope: 'checks', all: workersPage },
]

const [main, nav, account] = ['main', 'header nav', '#account'].map(selector => /** @type {HTMLElement} */ (document.querySelector(selector)))
const controls = '.choices a, .search > *'
let lastPlace = ''
let leaving = new AbortController()
/** @type {Key | undefined} */
let bearer

/** Ends all that the last page was doing. */
function leave() {
  leaving.abort()
  trouble('')
  return (leaving = new AbortController()).signal
}

/** @param {string} why */
function signIn(why = '') {
  leave()
  key.forget()
  bearer = undefined
  const secret = h('input', { type: 'password', required: true, autocomplete: 'current-password' })
  const keep = h('input', { type: 'checkbox' }), notice = alarm()
  /** @param {Event} event */
  const onsubmit = async event => {
    event.preventDefault()
    const typed = secret.value.trim()
    try {
      if (!/^[ -~]+$/.test(typed)) throw new Error('That is not a key: it is blank, or has a character that no key has.')
      bearer = await (await call('key', { secret: typed, signal: inTime() })).json()
      key.set(typed, keep.checked)
      show()
    } catch (error) {
      fill(notice, /** @type {Error} */ (error).message)
      secret.select()
    }
  }
  fill(nav)
  redraw(account, null, () => [])
  fill(main, h('form', { className: 'card stack', id: 'sign-in', onsubmit }, title('Sign in'),
    h('label', 'field', 'API key', secret), h('label', {}, keep, ' Keep it in this browser, for other tabs too'), notice,
    h('button', 'primary', 'Sign in'),
    h('p', 'faint', 'To make a key, run this where the service runs: ', h('code', {}, 'cordon key create NAME --scope read,checks'))))
  fill(notice, why)
  secret.focus()
}

function show() {
  if (!key.get()) return signIn()
  const signal = leave(), own = bearer
  if (!own) {
    fill(main, awaited())
    return void repeat(main, signal, async () => { bearer = await get('key', signal); show() })
  }
  const may = (/** @type {string} */ scope) => own.scopes.includes(scope)
  const open = sections.filter(section => may('read') || may(section.scope))
  const [, path = '', id = '', query = ''] = /^#\/([^/?]*)\/?([\w-]*)(?:\?(.*))?$/.exec(location.hash || '#/') ?? ['', 'nowhere']
  const section = path ? open.find(section => section.path == path) : open[0], page = id ? section?.one : section?.all
  fill(nav, ...open.map(other => h('a', { href: `#/${other.path}`, ariaCurrent: other == section ? 'page' : null }, other.name)))
  redraw(account, own, () => [
    h('span', { className: 'faint', title: `Scopes: ${own.scopes.join(', ')}` }, own.name), h('button', { onclick: () => signIn() }, 'Sign out'),
  ])
  // A change of filter keeps the reader's place: the height holds until the new list has come.
  const place = `${section?.path}/${id}/${new URLSearchParams(query).get('cursor')}`, stays = place == lastPlace
  const focused = [...main.querySelectorAll(controls)].findIndex(control => control == document.activeElement)
  lastPlace = place
  main.style.minHeight = stays ? `${main.offsetHeight}px` : ''
  const { scrollY } = window
  fill(main, ...page?.({ id, query: new URLSearchParams(query), signal, may }) ?? [
    title('Not found'), empty('There is no such page for this key', `Its scopes are: ${own.scopes.join(', ')}.`),
  ])
  scrollTo(0, stays ? scrollY : 0)
  const next = /** @type {HTMLElement | null} */ (stays && main.querySelectorAll(controls)[focused] || main.querySelector('h1'))
  next?.focus({ preventScroll: true })
}

addEventListener('hashchange', show)
addEventListener('refused', () => signIn('The service no longer takes that key. It may have been revoked.'))
// Another tab has signed in or out.
addEventListener('storage', () => { bearer = undefined; show() })
show()
