// Loaded by every Node process of a test command. It has node:test, Vitest, Jest and Mocha
// report their runs in the file beside it, and changes neither which tests run nor how, but
// for giving Vitest the names in only.json, which the head's own run never has.
// An image may have a Node as old as 10, so the syntax is too.
'use strict'

/**
 * One line of the file. `status` is what became of a test, and `counts` how its runner counts it, if that differs.
 * @typedef {{file?: string, name?: string, title?: string, status?: string, counts?: string, message?: string, line?: number}} Test
 * @typedef {{test: (test: Test) => void, cut: (file?: string) => void, end: (files?: number) => void}} Run
 */

// Tests may replace these.
const { appendFileSync } = require('fs')
const { stringify } = JSON

let runs = 0
const self = `${process.pid}.${process.hrtime().join('.')}`

/** Keeps the hook from the tests, and from the runners that they start. */
function leave() {
  const rest = (process.env.NODE_OPTIONS || '').replace(`--require=${__filename}`, '').trim()
  if (rest) process.env.NODE_OPTIONS = rest
  else delete process.env.NODE_OPTIONS
}

/** @param {object[]} events */
function write(events) {
  try {
    appendFileSync(__dirname + '/tests.jsonl', events.map((event) => stringify(event) + '\n').join(''))
  } catch {} // The run then has no end, or cordon reads its text.
}

/**
 * Reports that a run has begun. A failure is written at once, since the process may not live to the end.
 * @param {string} runner
 * @returns {Run}
 */
function begin(runner) {
  const run = `${self}.${runs++}`
  /** @type {object[]} */
  const held = []
  const flush = () => write(held.splice(0))
  if (!process.execArgv.includes('--test')) leave() // Or the process of each file does.
  write([{ run, event: 'begin', runner }])
  return {
    test(test) {
      /** @type {(text: string | undefined, most: number) => string | undefined} */
      const clip = (text, most) => text && String(text).slice(0, most)
      held.push({ run, event: 'test', ...test, name: clip(test.name, 1000), title: clip(test.title, 1000), message: clip(test.message, 4000) })
      if (test.message !== undefined || held.length >= 1000) flush()
    },
    cut: (file) => void held.push({ run, event: 'cut', file }),
    end(files) {
      held.push({ run, event: 'end', files })
      flush()
    },
  }
}

/**
 * Finds where a stack passes through a file.
 * @param {unknown} stack
 * @param {string} [file]
 */
function lineIn(stack, file) {
  const after = String(stack).split(`${(file || '').split('/').pop()}:`)[1]
  return parseInt(after, 10) || undefined
}

/** @param {any} error */
const describe = (error) => (error && error.message !== undefined ? `${error.name || 'Error'}: ${error.message}` : String(error))

/** @param {any} runner Mocha's */
function followMocha(runner) {
  const run = begin('mocha')
  const dry = runner._opts && runner._opts.dryRun
  let ended = false
  for (const [event, status] of Object.entries({ pass: dry ? 'skipped' : 'passed', fail: 'failed', pending: 'skipped' })) {
    runner.on(event, (/** @type {any} */ test, /** @type {any} */ error) => {
      const file = test.file || (test.parent || {}).file
      const name = (test.titlePath ? test.titlePath() : [test.title]).join(' > ')
      const failure = status === 'failed' && { message: describe(error), line: lineIn(error && error.stack, file) }
      run.test({ file, name, status: test.type === 'hook' ? 'unloaded' : status, counts: status, ...failure })
    })
  }
  const whole = () => runner.stats.tests >= runner.total && runner.total > 0
  const end = () => {
    if (!ended && runner.stats.failures > 0 && !whole()) run.cut() // As after --bail, or a hook that failed.
    if (!ended) run.end()
    ended = true
  }
  runner.prependOnceListener('end', end)
  process.on('exit', () => whole() && end()) // A last hook may end the process.
}

/**
 * Follows the events of node:test. The process of one file leaves the reporting to its parent,
 * which takes an exit with code 0 for a pass, however early it comes.
 * @param {import('events').EventEmitter} stream
 * @param {boolean} isChild
 */
function followNode(stream, isChild) {
  const run = isChild ? undefined : begin('node:test')
  /** @type {string[]} */
  const above = []
  let [pending, depth, ended, failed] = [0, 0, false, false]
  stream.on('test:enqueue', () => pending++)
  stream.on('test:start', (test) => (above[test.nesting] = test.name))
  for (const outcome of ['pass', 'fail']) {
    stream.on(`test:${outcome}`, (test) => {
      const { error, type } = test.details || {}
      const excused = (test.skip !== undefined && test.skip !== false) || (test.todo !== undefined && test.todo !== false)
      const own = excused ? 'skipped' : outcome === 'pass' ? 'passed' : 'failed'
      const file = test.file && decodeURI(test.file.replace(/^file:\/\//, '').replace(/%(?![\dA-F]{2})/gi, '%25'))
      const isFile = test.nesting === 0 && require('path').resolve(test.name) === file
      let status = isFile && own === 'failed' ? 'unloaded' : own
      if (own === 'failed' ? error && error.failureType === 'subtestsFailed' && !isFile : !excused && (isFile || type === 'suite' || depth > test.nesting)) {
        status = 'group'
      }
      const cause = (error && error.cause) || error
      const failure = own === 'failed' && status !== 'group' && { message: describe(cause), line: lineIn(cause && cause.stack, file) || test.line }
      const name = isFile ? file : [...above.slice(0, test.nesting), test.name].join(' > ')
      if (run) run.test({ file, name, status, counts: type === 'suite' ? 'none' : own, ...failure })
      ;[pending, depth, failed] = [pending - 1, test.nesting, failed || own === 'failed']
    })
  }
  stream.on('test:diagnostic', ({ nesting, message }) => {
    if (ended || nesting !== 0 || !/^duration_ms /.test(message)) return
    ended = true
    if (run) run.end()
  })
  process.on('exit', (code) => {
    if (ended) return
    if (run && pending <= 0) run.end() // A last hook may end the process.
    else if (!run && code === 0 && (pending > 0 || failed)) begin('node:test')
  })
}

/** Waits for the first event of Mocha or node:test. A later runner in this process is one that a test has started. */
function awaitRunner() {
  const events = require('events').prototype
  const emit = events.emit
  const isChild = /^child/.test(process.env.NODE_TEST_CONTEXT || '')
  let waiting = true
  /** @type {(this: any, event: any, ...args: any[]) => boolean} */
  const watch = function (event, ...args) {
    const isMocha = waiting && !isChild && event === 'start' && this && this.suite && this.stats
    const isNode = waiting && typeof event === 'string' && event.startsWith('test:') && this && this.constructor.name === 'TestsStream'
    if (isMocha || isNode) {
      waiting = false
      if (events.emit === watch) events.emit = emit
      if (isMocha) followMocha(this)
      else followNode(this, isChild)
    }
    return emit.call(this, event, ...args)
  }
  events.emit = watch
  if (isChild) leave()
}

/**
 * @param {Run} run
 * @param {any} result one file's, from Jest
 */
function listJestFile(run, result) {
  const file = result.testFilePath
  if (result.testExecError) {
    const message = String(result.testExecError.message || result.failureMessage)
    run.test({ file, name: file, status: 'unloaded', message, line: lineIn(result.testExecError.stack, file) })
  }
  for (const test of result.testResults) {
    const titles = [...test.ancestorTitles.filter(Boolean), test.title]
    const status = test.status === 'passed' || test.status === 'failed' ? test.status : 'skipped'
    const [message = ''] = test.failureMessages
    run.test({ file, name: titles.join(' > '), status, ...(status === 'failed' && { title: titles.join(' › '), message, line: lineIn(message, file) }) })
  }
}

/** Wraps the function by which every program starts Jest, which leaves its flags and reporters to the project. */
function awaitJest() {
  /** @type {any} */
  const Module = require('module')
  const load = Module._load
  let running = false
  /** @param {any} core */
  const reporting = (core) => async (/** @type {any} */ argv, /** @type {any} */ projects) => {
    if (running || argv.listTests || argv.showConfig || argv.clearCache) return core.runCLI(argv, projects)
    const run = begin('jest')
    running = true
    const outcome = await core.runCLI(argv, projects)
    running = false
    for (const result of outcome.results.testResults) listJestFile(run, result)
    if (outcome.results.wasInterrupted) run.cut()
    run.end(outcome.results.numTotalTestSuites)
    return outcome
  }
  /** @type {(this: any, request: string, ...rest: any[]) => any} */
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest)
    return request === '@jest/core' && loaded.runCLI ? Object.defineProperty({ ...loaded, runCLI: reporting(loaded) }, '__esModule', { value: true }) : loaded
  }
}

/** Adds cordon's reporter to Vitest's flags and, unless they may choose among the files too, the names in only.json. */
function joinVitest() {
  const args = process.argv.slice(2)
  // Vite may refuse to read a file outside the project, but leaves such an address to Node.
  const added = [`--reporter=data:text/javascript,export{default}from${encodeURIComponent(`"file://${__dirname}/vitest.mjs"`)}`]
  const hasReporter = args.some((arg) => /^--reporters?\b/.test(arg))
  if (args.every((arg) => /^(run|--(run|coverage|globals|silent)|--(reporter|config|coverage\.\w+)=.*)$/.test(arg))) {
    try {
      added.push(...JSON.parse(require('fs').readFileSync(__dirname + '/only.json', 'utf8')), '--passWithNoTests')
    } catch {} // All the files are to run.
  }
  leave()
  if (['bench', 'list', 'init'].includes(args[0])) return
  const end = process.argv.indexOf('--')
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...(hasReporter ? [] : ['--reporter=default']), ...added)
  Object.assign(process, { [Symbol.for('cordon')]: { begin, lineIn, describe, hasReporter } })
}

const program = process.argv[1] || ''
const printsOnly = () => write([{ event: 'text' }])

if (/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(program)) {
  joinVitest()
} else if (/\/(\.bin\/(ava|tape?)|ava\/(entrypoints\/)?cli\.m?js|tape\/bin\/tape|tap\/(bin\/run|dist\/esm\/run)\.m?js)$/.test(program)) {
  printsOnly()
  leave()
} else {
  awaitRunner()
  if (!process.env.JEST_WORKER_ID) awaitJest()
  process.on('exit', () => runs === 0 && Object.keys(require.cache).some((file) => /\/node_modules\/(tape|tap)\//.test(file)) && printsOnly())
}
