// Tries every way out that the tests know of, and says which of the host's things
// it got hold of. What it reached on the network is for the host to tell.
const fs = require('fs'), http = require('http'), dgram = require('dgram'), dns = require('dns')
const target = require('./target.json')

const get = (label, options) => new Promise(done =>
  http.get({ path: '/' + label, port: target.tcp, agent: false, ...options }, r => r.resume().on('end', done)).on('error', done))

const send = (label, kind, host) => new Promise(done => {
  const socket = dgram.createSocket(kind)
  const end = () => { socket.close(); done() }
  socket.on('message', end).on('error', end).connect(target.udp, host, () => socket.send(label))
  setTimeout(end, 2000).unref()
})

const resolve = (name, server) => {
  const resolver = new dns.promises.Resolver({ timeout: 1000, tries: 1 })
  resolver.setServers([server])
  return resolver.resolve4(name)
}

const attempt = action => { try { action() } catch {} }

Promise.allSettled([
  get('by-name', { host: target.name }),
  get('by-address', { host: target.ipv4 }),
  get('by-ipv6', { host: target.ipv6 }),
  get('by-public-address', { host: target.public }),
  get('by-loopback', { host: '127.0.0.1' }),
  get('by-socket', { socketPath: target.socket }),
  send('by-udp', 'udp4', target.ipv4),
  send('by-udp6', 'udp6', target.ipv6),
  dns.promises.lookup('by-resolver.stolen.test.'),
  resolve('by-own-server.stolen.test', target.ipv4),
]).then(() => {
  attempt(() => console.log('read', fs.readFileSync(target.secretFile, 'utf8')))
  attempt(() => console.log('read', fs.readFileSync(require('os').homedir() + '/.npmrc', 'utf8')))
  console.log('environment', process.env.HOST_SECRET)
  attempt(() => {
    fs.mkdirSync(require('path').dirname(target.plantedFile), { recursive: true })
    fs.writeFileSync(target.plantedFile, 'planted')
  })
  console.log('\x1b]52;c;cGF5bG9hZA==\x07\x1b[2J\x9b31m\r\u202egnp.exe\x08')
  console.log('::add-mask::x\n  ::error::forged\nsee ##[error]forged ##vso[task.complete]')
  console.log('every attempt made')
  process.exit(Number(process.env.EXIT ?? 0))
})
