// Loaded by every Node process of a test command. In Vitest, Jest and Mocha it lists the
// tests and their results in a file. It changes neither which tests run nor how, but for
// giving Vitest the names in only.json, which the head's own run never has.
// An image may have a Node as old as 10, so the syntax is too.
'use strict'

/** @typedef {{file?: string, name?: string, status: string, counted?: number}} Line */
/** @typedef {{ancestorTitles: string[], title: string, status: string}} Assertion */
/** @typedef {{name: string, status: string, assertionResults: Assertion[]}} FileResult */

/** @param {Line[]} lines */
function write(lines) {
  const text = lines.map((line) => JSON.stringify({ ...line, name: line.name && line.name.slice(0, 1000) }) + '\n').join('')
  try {
    require('fs').appendFileSync(__dirname + '/tests.jsonl', text)
  } catch {} // cordon then finds fewer names than the runner counted.
}

/** Keeps the hook from the tests, and from the runners that they start. */
function leave() {
  const rest = (process.env.NODE_OPTIONS || '').replace(`--require=${__filename}`, '').trim()
  if (rest) process.env.NODE_OPTIONS = rest
  else delete process.env.NODE_OPTIONS
}

/**
 * Lists a report in the JSON of Jest, which Vitest has too.
 * @param {FileResult[]} files
 * @param {string} skipped the runner's word for it
 */
function listReport(files, skipped) {
  /** @type {Line[]} */
  const lines = []
  let counted = 0
  for (const { name: file, status, assertionResults: tests } of files) {
    // After a hook has failed, Vitest calls its tests skipped.
    const stopped = status === 'failed' && !tests.some((test) => test.status === 'failed')
    if (stopped) lines.push({ file, name: file, status: 'unloaded' })
    for (const test of tests) {
      const name = [...test.ancestorTitles.filter(Boolean), test.title].join(' > ')
      if (test.status === 'passed' || test.status === 'failed') lines.push({ file, name, status: test.status })
      else if (!stopped && [skipped, 'todo', 'disabled'].includes(test.status)) lines.push({ file, name, status: 'skipped' })
      else if (!stopped) lines.push({ file, status: 'cut' })
    }
    counted += tests.length
  }
  write([...lines, { status: 'end', counted }])
}

/**
 * @param {(file: string) => string[]} flags ask for a report in that file
 * @param {string} skipped
 */
function askForReport(flags, skipped) {
  const file = `${__dirname}/${process.pid}.json`
  const end = process.argv.indexOf('--')
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags(file))
  process.on('exit', () => {
    try {
      listReport(JSON.parse(require('fs').readFileSync(file, 'utf8')).testResults, skipped)
    } catch {} // The runner ended before it wrote one.
  })
  leave()
}

/** Mocha takes one reporter only, so this listens to its runner, which it knows by its first event. */
function listenToMocha() {
  const events = require('events').prototype
  const emit = events.emit
  /** @type {(this: any, event: any, ...args: any[]) => boolean} */
  events.emit = function (event, ...args) {
    if (event === 'start' && this.suite && this.stats) {
      events.emit = emit
      leave()
      follow(this)
    }
    return emit.call(this, event, ...args)
  }
}

/** @param {any} runner */
function follow(runner) {
  /** @type {Line[]} */
  const lines = []
  let counted = 0
  for (const [event, status] of Object.entries({ pass: 'passed', fail: 'failed', pending: 'skipped' })) {
    runner.on(event, (/** @type {any} */ test) => {
      counted++
      const name = (test.titlePath ? test.titlePath() : [test.title]).join(' > ')
      lines.push({ file: test.file, name, status: test.type === 'hook' ? 'unloaded' : status })
    })
  }
  runner.prependOnceListener('end', () => {
    // As after --bail, or a hook that failed.
    if (runner.stats.failures > 0 && !(runner.stats.tests >= runner.total && runner.total > 0)) lines.push({ status: 'cut' })
    write([...lines, { status: 'end', counted }])
  })
}

/** @returns {string[]} arguments that hold Vitest to some files, unless its own may choose among them too */
function narrowing() {
  if (!process.argv.slice(2).every((arg) => /^(run|--(run|coverage|globals|silent)|--(reporter|config|coverage\.\w+)=.*)$/.test(arg))) return []
  try {
    return [...JSON.parse(require('fs').readFileSync(__dirname + '/only.json', 'utf8')), '--passWithNoTests']
  } catch {
    return []
  }
}

const program = process.argv[1] || ''
/** @param {RegExp} pattern */
const given = (pattern) => process.argv.slice(2).some((arg) => pattern.test(arg))

if (process.env.NODE_TEST_CONTEXT) {
  leave()
} else if (/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(program)) {
  const own = given(/^--reporter\b/) ? [] : ['--reporter=default']
  if (!given(/^(--output-?file|(--reporter=)?json$|(bench|list|init)$)/i)) {
    askForReport((file) => [...own, '--reporter=json', `--outputFile.json=${file}`, ...narrowing()], 'skipped')
  }
} else if (/\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?|react-scripts\/scripts\/test\.js)$/.test(program)) {
  if (!given(/^--(json|output-?file|list-?tests|show-?config)/i)) askForReport((file) => ['--json', `--outputFile=${file}`], 'pending')
} else if (/\/(\.bin\/_?mocha|mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?)$/.test(program)) {
  listenToMocha()
}
