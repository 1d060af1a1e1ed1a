// Loaded into `npm install` after an install with scripts off. It replaces the step that would
// change node_modules with the one that runs the packages' scripts. npm then runs the project's
// own, so every script runs once, and in the order of this npm.
const fs = require('fs')

process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || '').replace(`-r ${__filename}`, '').trim()
if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS

/** @this {any} npm's Arborist */
async function rebuild() {
  const tree = await this.loadActual()
  const nodes = [...tree.inventory.values()].filter((node) => node !== tree)
  await this.rebuild({ nodes, handleOptionalFailure: true })
  // These are the optional packages that did not build.
  for (const folder of this[Symbol.for('trashList')] || []) fs.rmSync(folder, { recursive: true, force: true })
  this.idealTree = tree
  return tree
}

let arborist
try {
  arborist = require.resolve('@npmcli/arborist', { paths: [fs.realpathSync(process.argv[1])] })
} catch {} // npm 6 has none, and its install leaves alone what is there.
if (arborist) require(arborist).prototype.reify = rebuild
else require('child_process').execFileSync(process.execPath, [process.argv[1], 'rebuild'], { stdio: 'inherit' })
