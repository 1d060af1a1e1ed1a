// Runs in the sandbox: unpacks a package manager from the mirror, and links its commands.
'use strict'
const { execFileSync } = require('child_process')
const crypto = require('crypto'), fs = require('fs'), http = require('http'), path = require('path')
const [mirror, name, wanted, hash] = process.argv.slice(2)
const home = path.join(__dirname, 'manager'), bin = path.join(__dirname, 'bin')

/**
 * A pin that is wrong is the project's mistake. Anything else is not.
 * @param {string} message
 * @returns {never}
 */
function badPin(message) {
  console.error(`package.json pins ${name}@${wanted}, but ${message}`)
  process.exit(1)
}

/** @type {(address: string) => Promise<Buffer>} */
const get = address => new Promise((resolve, reject) => {
  http.get(mirror + address, { headers: { accept: 'application/vnd.npm.install-v1+json' } }, response => {
    if (response.statusCode !== 200) return reject(Error(response.statusCode === 404 ? 'the registry does not have it' : 'the download failed'))
    /** @type {Buffer[]} */
    const chunks = []
    response.on('data', chunk => chunks.push(chunk)).on('error', reject).on('end', () => resolve(Buffer.concat(chunks)))
  }).on('error', reject)
})

/** @type {(a: string, b: string) => number} */
const order = (a, b) => a.localeCompare(b, 'en', { numeric: true })

/** @param {string} major */
async function newest(major) {
  const versions = Object.keys(JSON.parse(String(await get(name))).versions).filter(v => v.startsWith(major + '.') && !v.includes('-'))
  if (versions.length === 0) throw Error('the registry does not have it')
  return versions.sort(order)[versions.length - 1]
}

/** @param {string} pkg @param {string} version @param {string} dir */
async function unpack(pkg, version, dir) {
  const tarball = await get(`${pkg}/-/${path.basename(pkg)}-${version}.tgz`)
  fs.mkdirSync(dir, { recursive: true })
  execFileSync('tar', ['-xzf', '-', '--strip-components=1', '-C', dir], { input: tarball })
  return tarball
}

/** @param {Buffer} tarball */
function verify(tarball) {
  const [algorithm, digest] = hash.split('.')
  if (!crypto.getHashes().includes(algorithm)) badPin('its hash is of no known kind')
  // Corepack's hash of modern Yarn is that of its one script.
  const candidates = name === '@yarnpkg/cli-dist' ? [tarball, fs.readFileSync(path.join(home, 'bin/yarn.js'))] : [tarball]
  if (!candidates.some(bytes => crypto.createHash(algorithm).update(bytes).digest('hex') === digest)) badPin("the registry's copy has another hash")
}

async function provide() {
  const tarball = await unpack(name, /^\d+$/.test(wanted) ? await newest(wanted) : wanted, home)
  if (hash) verify(tarball)
  const manifest = JSON.parse(fs.readFileSync(path.join(home, 'package.json'), 'utf8'))
  const least = /^>=\s*([\d.]+)$/.exec((manifest.engines || {}).node)
  if (least && order(process.versions.node, least[1]) < 0) {
    throw Error(`it needs Node.js ${least[0]}, and the sandbox has ${process.versions.node}; put a newer node on PATH, or use --image`)
  }
  // From version 12, pnpm is a native program that its install script would move into place.
  const native = `@pnpm/exe.linux-${process.arch}`, nativeVersion = (manifest.optionalDependencies || {})[native]
  if (nativeVersion) {
    await unpack(native, nativeVersion, path.join(home, 'native'))
    fs.renameSync(path.join(home, 'native/pnpm'), path.join(home, 'pnpm'))
  }
  fs.mkdirSync(bin, { recursive: true })
  if (name.startsWith('@oven/')) manifest.bin = { bun: 'bin/bun', bunx: 'bin/bun' } // It goes by the name that it is called by.
  const commands = typeof manifest.bin === 'string' ? { [path.basename(name)]: manifest.bin } : manifest.bin
  for (const [command, file] of Object.entries(commands)) {
    fs.chmodSync(path.join(home, file), 0o755)
    if (!fs.existsSync(path.join(bin, command))) fs.symlinkSync(path.join(home, file), path.join(bin, command))
  }
}

provide().catch(error => {
  console.error(`cordon cannot provide ${name}@${wanted}: ${error.message}`)
  process.exit(1)
})
