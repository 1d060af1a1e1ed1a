#!/usr/bin/env node
// Writes down what a package manager would run, so that later checks need not start the manager.
//
//   record.js MANAGER NAME COMMAND   runs COMMAND with this file as its shell for scripts, and writes NAME.sh
//   record.js -c SCRIPT              is how the manager then calls it, once for each script
//
// No script runs here. If anything is unusual there is no NAME.sh, and the manager does its own work.
const { execSync } = require('child_process')
const fs = require('fs')
const path = require('path')

const log = path.join(__dirname, 'recorded.jsonl')
/** @typedef {{cwd: string, env: Record<string, string>, script: string}} Call */

/** @param {string} word */
const quote = (word) => `'${word.replace(/'/g, `'\\''`)}'`

/** @type {Record<string, string>} */
const recording = { npm_config_script_shell: __filename, pnpm_config_script_shell: __filename, YARN_SCRIPT_SHELL: __filename }

/**
 * The variables that the manager sets, and none of the user's own.
 * @param {Record<string, string>} env
 */
function variables(env) {
  const own = `:${process.env.PATH}`
  if (!env.PATH.endsWith(own) || env.NODE_OPTIONS !== process.env.NODE_OPTIONS) throw new Error('a variable was rewritten')
  const added = Object.keys(env).filter((name) => env[name] !== process.env[name] && !(name in recording) && !/^(PATH|_|SHLVL|PWD|OLDPWD)$/.test(name))
  return [...added.map((name) => quote(`${name}=${env[name]}`)), `PATH=${quote(env.PATH.slice(0, -own.length))}:"$PATH"`].join(' ')
}

/** @param {Call} call */
function line({ cwd, env, script }) {
  // A manager links programs between these scripts, or removes an optional package whose script fails.
  const interleaved = cwd.includes('/node_modules/') ? env.npm_package_optional || env.npm_lifecycle_event === 'preinstall' : cwd !== process.cwd()
  if (interleaved) throw new Error('the manager has work of its own here')
  const title = quote(`> ${env.npm_package_name || ''} ${env.npm_lifecycle_event}: ${script}`)
  return `printf '%s\\n' ${title}\n(cd ${quote(cwd)} && exec env ${variables(env)} sh -c ${quote(script)}) || exit\n`
}

// The file is YAML or, from pnpm 10, JSON.
const onlyTheRootPending = /pendingBuilds"?:(\s*\[\s*("\."\s*)?\]|\n +- \.\n(?! +-))/

/** @param {string} manager @param {string} name @param {string} command */
function record(manager, name, command) {
  // pnpm notes that the scripts have run, and would not run them when it is asked again.
  const notes = ['node_modules/.modules.yaml'].filter((file) => fs.existsSync(file)).map((file) => ({ file, text: fs.readFileSync(file) }))
  // pnpm ignores the setting for the shell in a dependency's scripts, and would really run them.
  if (manager === 'pnpm' && name === 'build' && !notes.some(({ text }) => onlyTheRootPending.test(text.toString()))) return
  try {
    fs.writeFileSync(log, '')
    execSync(command, { shell: '/bin/sh', stdio: 'ignore', env: { ...process.env, ...recording } })
    const calls = fs.readFileSync(log, 'utf8').split('\n').filter(Boolean).map((text) => JSON.parse(text))
    if (name === 'test' && !calls.length) return
    // An earlier script may rewrite the manifest, which the manager would then obey.
    const sum = 'cat package.json .npmrc .yarnrc pnpm-workspace.yaml 2>/dev/null | cksum'
    const guard = `test "$(${sum})" = ${quote(execSync(sum, { encoding: 'utf8' }).trim())} || exec sh -c ${quote(command)}\n`
    fs.writeFileSync(path.join(__dirname, `${name}.sh`), guard + calls.map(line).join(''))
  } finally {
    fs.unlinkSync(log)
    for (const { file, text } of notes) fs.writeFileSync(file, text)
  }
}

const [first, ...rest] = process.argv.slice(2)
if (first === '-c') fs.appendFileSync(log, JSON.stringify({ cwd: process.cwd(), env: process.env, script: rest[rest.length - 1] }) + '\n')
else record(first, rest[0], rest[1])
