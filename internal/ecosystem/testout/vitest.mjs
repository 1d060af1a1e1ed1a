// The reporter that hook.cjs gives Vitest. It prints nothing.
import { createRequire } from 'module'
import { pathToFileURL } from 'url'
import { readFileSync, realpathSync } from 'fs'

const { begin, lineIn, describe, hasReporter } = /** @type {any} */ (process)[Symbol.for('cordon')]

/** @type {Record<string, string>} */
const statuses = { pass: 'passed', fail: 'failed' }

/**
 * A reporter on the command line displaces those of the configuration, which may write files that the project needs.
 * @param {any} vitest
 */
async function restoreReporters(vitest) {
  /** @param {string} entry */
  const own = async (entry) => import(pathToFileURL(createRequire(realpathSync(process.argv[1])).resolve(entry)).href)
  const { test, configFile } = (vitest.vite || vitest.server).config
  let configured = test.reporters
  // From version 5, only the file still has them.
  if ([configured].flat(2).some((entry) => typeof entry === 'string' && entry.startsWith('data:'))) {
    if (!configFile || !readFileSync(configFile, 'utf8').includes('reporters')) return
    configured = (await (await own('vite')).loadConfigFromFile({ mode: 'test', command: 'serve' }, configFile)).config.test?.reporters
  }
  for (const entry of [configured || []].flat()) {
    let [reporter, options = {}] = [entry].flat()
    if (['default', 'basic', 'verbose', 'dot', 'tree'].includes(reporter)) continue
    if (typeof reporter === 'string') {
      const builtIn = (await own('vitest/node')).ReportersMap || (await own('vitest/reporters')).ReportersMap
      const load = () => (vitest.import ? vitest.import(reporter) : vitest.runner.executeId(reporter))
      reporter = new (builtIn[reporter] || (await load()).default)(options)
    }
    vitest.reporters.push(reporter)
    await reporter.onInit?.(vitest)
  }
}

export default class {
  /** @param {any} vitest */
  async onInit(vitest) {
    this.vitest = vitest
    this.run = begin('vitest')
    if (!hasReporter) await restoreReporters(vitest).catch((error) => console.error(`cordon: a reporter of the configuration was left out: ${error}`))
  }

  /**
   * @param {any} task a file, a suite or a test
   * @param {any} file
   * @param {string[]} names
   * @param {boolean} stopped says that a hook above it has failed, after which Vitest calls it skipped
   */
  list(task, file, names, stopped) {
    const { state, errors = [] } = task.result || {}
    const name = names.join(' > ')
    const failure = () => {
      const place = (errors[0]?.stacks || []).find((/** @type {any} */ frame) => frame.file === file.filepath)
      return { title: [file.name, ...names].join(' > '), message: describe(errors[0]), line: place?.line || lineIn(errors[0]?.stack, file.filepath) }
    }
    if (task.tasks) {
      const broke = state === 'fail' && errors.length > 0
      if (broke) this.run.test({ file: file.filepath, name: name || file.filepath, status: 'unloaded', ...failure() })
      for (const child of task.tasks) this.list(child, file, [...names, child.name], stopped || broke)
    } else if (statuses[state]) {
      this.run.test({ file: file.filepath, name, status: statuses[state], ...(state === 'fail' && failure()) })
    } else if (stopped) {
      this.run.test({ counts: 'skipped' })
    } else if ([task.mode, state].some((word) => word === 'skip' || word === 'todo')) {
      this.run.test({ file: file.filepath, name, status: 'skipped' })
    } else {
      this.run.cut(file.filepath)
    }
  }

  // Vitest calls this from version 3, and onFinished until version 4.
  onTestRunEnd() {
    if (!this.run) return
    const files = this.vitest.state.getFiles()
    for (const file of files) this.list(file, file, [], false)
    for (const error of this.vitest.config.dangerouslyIgnoreUnhandledErrors ? [] : this.vitest.state.getUnhandledErrors()) {
      const file = error?.VITEST_TEST_PATH
      this.run.test({ file, name: error?.type || 'Unhandled Error', status: 'failed', counts: 'none', message: describe(error), line: lineIn(error?.stack, file) })
    }
    this.run.end(files.length)
    this.run = undefined
  }

  onFinished() {
    this.onTestRunEnd()
  }
}
