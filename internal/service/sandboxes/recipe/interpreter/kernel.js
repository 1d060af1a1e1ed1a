// A context for JavaScript, or with an argument for TypeScript. server.py describes what it reads and writes.
const { Session } = require('inspector')
const { inspect } = require('util')

const control = new (require('net').Socket)({ fd: Number(process.env.CORDON_KERNEL) })
delete process.env.CORDON_KERNEL
const load = require('module').createRequire(process.cwd() + '/')
const { transform } = load('sucrase')
const transforms = ['imports', ...process.argv.slice(2)]
const session = new Session()
session.connect()

/** @param {object} message */
const send = (message) => control.write(JSON.stringify(message) + '\n')
/** @type {(method: string, parameters: object) => Promise<any>} */
const post = (method, parameters) => new Promise((resolve, reject) => session.post(method, parameters, (error, answer) => (error ? reject(error) : resolve(answer))))

/** @type {unknown} */
let held
Object.assign(globalThis, { require: load, exports: {}, [Symbol.for('hold')]: (/** @type {unknown} */ value) => void (held = value) })

/** @param {any} remote the inspector's name for a value */
async function valueOf(remote) {
  if (!remote.objectId) return remote.unserializableValue ? remote.description : remote.value
  await post('Runtime.callFunctionOn', { objectId: remote.objectId, functionDeclaration: 'function () { globalThis[Symbol.for("hold")](this) }' })
  return held
}

/** @param {any} error */
const fail = (error) => send({ type: 'error', name: error?.name ?? 'Error', value: String(error?.message ?? error), traceback: error?.stack ?? '' })

/** The inspector's mode for consoles takes await at the top, and a name that is declared again. @param {string} code */
async function run(code) {
  const compiled = transform(code, { transforms, keepUnusedImports: true }).code.replace(/^"use strict";/, '')
  // An import is rewritten where it is used, so later code needs the names too.
  const names = [...code.matchAll(/^\s*import\s+([^'"]+?)\s+from\s*['"][^'"]+['"]/gm)].map(([statement, list]) => {
    const bound = list.replace(/[\w$*]+\s+as\s|type\s+[\w$]+/g, '').match(/[\w$]+/g) ?? []
    return `(() => {${transform(`${statement}; Object.assign(globalThis, {${bound}})`, { transforms }).code}\n})();`
  })
  const { result, exceptionDetails } = await post('Runtime.evaluate', { expression: names.join('') + compiled, replMode: true, awaitPromise: true })
  const value = await valueOf(result)
  if (exceptionDetails) throw value
  if (value !== undefined) send({ type: 'result', is_main_result: true, text: typeof value === 'string' ? value : inspect(value) })
}

for (const event of ['uncaughtException', 'unhandledRejection']) process.on(event, (error) => console.error(error))
require('readline').createInterface({ input: control }).on('line', async (line) => {
  const { code, env } = JSON.parse(line)
  const before = Object.keys(env).map((name) => ({ name, value: process.env[name] }))
  Object.assign(process.env, env)
  await run(code).catch(fail)
  for (const { name, value } of before) {
    if (value === undefined) delete process.env[name]
    else process.env[name] = value
  }
  process.stdout.write('', () => send({ type: 'end' }))
})
