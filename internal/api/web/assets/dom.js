// Builds elements. A string only ever becomes a text node, so no text can be markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** Emoji sequences, and the joiners that Persian and Indic words are spelled with, come first and are kept. */
const unseen = /(\u{1f3f4}[\u{e0061}-\u{e007a}]{2,6}\u{e007f}|(?<=[^\p{ASCII}\p{Cf}])[\u200c\u200d](?!\p{Cf}))|(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu

/** Replaces the characters that reorder or hide text. @param {string} text */
export const plain = text => text.replace(unseen, (_, kept) => kept ?? '\ufffd')

/** Replaces an element's children, leaving out the false and the missing. @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap(child => child instanceof Node ? child : child || child === 0 ? plain(String(child)) : []))
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Partial<HTMLElementTagNameMap[T]>} properties or the class alone
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), typeof properties == 'string' ? { className: properties } : properties)
  fill(element, ...children)
  return element
}

/** Makes one child of several. @param {Node[]} nodes */
export function group(...nodes) {
  const made = new DocumentFragment()
  made.append(...nodes)
  return made
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap()

/**
 * Draws an element anew if its data has changed, and keeps the keyboard's place.
 * @param {Element} element @param {unknown} data @param {() => Child[]} draw
 */
export function redraw(element, data, draw) {
  const now = JSON.stringify(data)
  if (drawn.get(element) === now) return
  drawn.set(element, now)
  const place = element.contains(document.activeElement) && document.activeElement?.getAttribute('href')
  fill(element, ...draw())
  if (place) [...element.querySelectorAll('a')].find(a => a.getAttribute('href') == place)?.focus({ preventScroll: true })
}

/** Links within the dashboard: nothing that the service says becomes an outside address. @param {string} page @param {string} id @param {Child[]} children */
export const link = (page, id, ...children) => h('a', { href: `#/${page}/${encodeURIComponent(id)}` }, ...children)

/** @type {Record<string, string>} */
const tones = {
  passed: 'good', ok: 'good', allowed: 'good', ready: 'good', failed: 'bad', timed_out: 'bad', refused: 'bad', running: 'busy',
  clear: 'good', dangerous: 'bad', broken: 'bad', danger: 'bad', review: 'unsure', unknown: 'unsure',
  inconclusive: 'unsure', error: 'unsure', unreachable: 'unsure', draining: 'unsure',
}

/** @param {string} state */
export const badge = (state, text = state.replace('_', ' ')) => h('span', `badge ${tones[state] ?? 'neutral'}`, text)

/** @param {number} bytes */
export function size(bytes) {
  const step = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10))
  return `${(bytes / 1024 ** step).toFixed(step && 1)} ${['B', 'KiB', 'MiB', 'GiB'][step]}`
}

/** @param {number} ms */
export function duration(ms) {
  const s = Math.max(0, ms) / 1000
  if (s < 60) return `${s.toFixed(s < 10 ? 1 : 0)} s`
  return s < 3600 ? `${Math.floor(s / 60)} min ${Math.floor(s % 60)} s` : `${Math.floor(s / 3600)} h ${Math.floor(s / 60 % 60)} min`
}

const relative = new Intl.RelativeTimeFormat('en', { style: 'short' })

/** @param {HTMLTimeElement} time */
function tell(time) {
  const s = (Date.parse(time.dateTime) - Date.now()) / 1000, span = Math.abs(s)
  const [unit, length] = /** @type {['day' | 'hour' | 'minute', number]} */ (span >= 86400 ? ['day', 86400] : span >= 3600 ? ['hour', 3600] : ['minute', 60])
  const text = time.className == 'since' ? duration(-s * 1000) : span >= 60 ? relative.format(Math.trunc(s / length), unit) : s > 5 ? 'within a minute' : 'just now'
  if (time.textContent != text) time.textContent = text
  return time
}
setInterval(() => document.querySelectorAll('time').forEach(tell), 1000)

/** A moment as "3 min. ago", kept up to date. @param {string} dateTime */
export const when = dateTime => tell(h('time', { dateTime, title: new Date(dateTime).toLocaleString() }))

/** The time since a moment, likewise. @param {string} dateTime */
export const since = dateTime => tell(h('time', { dateTime, className: 'since' }))

/** Names the page, in the tab too. @param {HTMLElement} heading @param {string} text */
export function entitle(heading, text) {
  fill(heading, text)
  document.title = `${plain(text).slice(0, 100)} · cordon`
  return heading
}

/** @param {string} text */
export const title = text => entitle(h('h1', { tabIndex: -1 }), text)

/** @param {string} headline @param {Child[]} advice */
export const empty = (headline, ...advice) => h('div', 'card empty', h('b', {}, headline), h('p', 'faint', ...advice))

/** Holds what has yet to arrive. */
export const awaited = () => h('div', 'stack', h('p', { className: 'card empty faint', role: 'status' }, 'Loading…'))

/** @param {string} kind @param {string[]} headings @param {Child[][]} rows */
export const table = (kind, headings, rows) => h('div', 'card', h('table', kind,
  h('thead', {}, h('tr', {}, ...headings.map(text => h('th', { scope: 'col' }, text)))),
  h('tbody', {}, ...rows.map(cells => h('tr', {}, ...cells.map(cell => h('td', {}, cell)))))))

/** Lists those that have a value. @param {Record<string, Child>} all */
export const facts = all => h('dl', 'card facts', ...Object.entries(all).map(([name, value]) => !!value && h('div', {}, h('dt', {}, name), h('dd', {}, value))))

/** @param {string} page @param {Record<string, string>} query */
export function address(page, query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString()
  return page + (text && '?' + text)
}

/** @param {string} label @param {[text: string, href: string, chosen: boolean][]} all */
export const choices = (label, all) => h('nav', { className: 'choices', ariaLabel: label },
  ...all.map(([text, href, chosen]) => h('a', { href, ariaCurrent: chosen ? 'true' : null }, text)))

/**
 * A button that waits for its act, and says in a notice why that failed.
 * @param {string} text @param {Element} notice @param {() => Promise<unknown>} act
 */
export function button(text, notice, act) {
  const made = h('button', { type: 'button' }, text)
  made.onclick = async () => {
    if (made.ariaDisabled) return
    made.ariaDisabled = 'true' // A disabled one would lose the keyboard's focus.
    fill(notice)
    await act().catch(error => {
      fill(notice, `${text}: ${error.message}`)
      notice.scrollIntoView({ block: 'nearest' })
    })
    made.ariaDisabled = null
  }
  return made
}

/** Shows nothing until it is filled. */
export const alarm = () => h('p', { className: 'notice bad', role: 'alert' })
