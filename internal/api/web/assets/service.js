// Calls the service with the user's key.

import { empty, fill, redraw } from './dom.js'

const slot = 'cordon-key-v1'

/** The key lasts as long as the tab, unless the user asks to keep it. */
export const key = {
  get: () => sessionStorage.getItem(slot) ?? localStorage.getItem(slot),
  /** @param {string} secret @param {boolean} keep */
  set: (secret, keep) => (keep ? localStorage : sessionStorage).setItem(slot, secret),
  forget: () => [sessionStorage, localStorage].forEach(storage => storage.removeItem(slot)),
}

/** Something that asking again will not change. */
export class Refusal extends Error {}

/**
 * Returns a successful answer. When the stored key is refused, it raises the event "refused".
 * @param {string} path @param {RequestInit & {secret?: string}} options
 */
export async function call(path, { secret, ...options } = {}) {
  const headers = { Authorization: `Bearer ${secret ?? key.get()}` }
  const answer = await fetch('v1/' + path, { ...options, headers, cache: 'no-store', redirect: 'error' }).catch(error => {
    throw new Error(error.name == 'TimeoutError' ? 'The service did not answer in time.' : 'The service cannot be reached.')
  })
  if (answer.ok) return answer
  const said = (await answer.json().catch(() => null))?.error?.message ?? `HTTP ${answer.status}`
  if (answer.status == 401) {
    if (!secret) dispatchEvent(new Event('refused'))
    throw new Refusal('The service does not know this key.')
  }
  throw answer.status < 500 ? new Refusal(said) : new Error(`The service failed: ${said}.`)
}

/** Gives up on a service that hangs. */
export const inTime = () => AbortSignal.timeout(15000)

/** @param {string} path @param {AbortSignal} signal @returns {Promise<any>} */
export const get = async (path, signal) => (await call(path, { signal: AbortSignal.any([signal, inTime()]) })).json()

/** Yields an answer's text as it comes. @param {string} path @param {AbortSignal} signal */
export async function* pieces(path, signal) {
  const silent = new AbortController()
  const body = /** @type {ReadableStream<BufferSource>} */ ((await call(path, { signal: AbortSignal.any([signal, silent.signal]) })).body)
  const reader = body.pipeThrough(new TextDecoderStream()).getReader()
  for (;;) {
    const patience = setTimeout(() => silent.abort(), 45000) // The service writes at least every 15 seconds.
    const { value } = await reader.read().catch(() => { throw new Error('The connection to the service broke off.') })
    clearTimeout(patience)
    if (value === undefined) return
    yield value
  }
}

/** Saves an answer as a file, of a type that no browser opens. @param {string} path @param {string} name */
export async function download(path, name) {
  const content = await (await call(path)).blob()
  const href = URL.createObjectURL(content.slice(0, content.size, 'application/octet-stream'))
  Object.assign(document.createElement('a'), { href, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60000)
}

/** Says that what is shown may be out of date, or takes that back. @param {string} text */
export function trouble(text) {
  const banner = /** @type {Element} */ (document.getElementById('trouble'))
  redraw(banner, text, () => [text && `${text} Trying again…`])
}

/**
 * Repeats a step, while the tab can be seen, until it returns true or is refused. A refusal takes the place of content.
 * @param {Element} content @param {AbortSignal} signal @param {() => Promise<boolean | void>} step
 */
export async function repeat(content, signal, step) {
  while (!signal.aborted) {
    let pause = 2000
    try {
      const began = performance.now(), finished = await step()
      pause += Math.min(60000, 10 * (performance.now() - began)) // A costly search must not keep the service busy.
      if (!signal.aborted) trouble('')
      if (finished) return
    } catch (error) {
      if (signal.aborted) return
      const { message } = /** @type {Error} */ (error)
      trouble(error instanceof Refusal ? '' : message)
      if (error instanceof Refusal) return fill(content, empty('This cannot be shown', message))
    }
    await new Promise(resolve => setTimeout(resolve, pause))
    if (document.hidden) await new Promise(resolve => document.addEventListener('visibilitychange', resolve, { once: true }))
  }
}

/**
 * Keeps content drawn from a route's answer.
 * @template T
 * @param {Element} content @param {string} path @param {AbortSignal} signal @param {(answer: T) => import('./dom.js').Child[]} draw
 */
export function watch(content, path, signal, draw) {
  repeat(content, signal, async () => {
    const answer = await get(path, signal)
    redraw(content, answer, () => draw(answer))
  })
  return content
}
