// Uses E2B's SDK as a hosting platform does. e2b_test.go runs it once for each PHASE.
const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const http = require('node:http')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { ALL_TRAFFIC, Sandbox, SandboxNotFoundError, Template, Volume } = require('e2b')

const { ALLOWED = '', OTHER = '', ADDRESS = '', E2B_API_URL: API = '', E2B_API_KEY: KEY = '', PHASE } = process.env
const BYTES = Uint8Array.from({ length: 70_000 }, (_, i) => i * 7)

/** @typedef {Record<string, string>} Strings */

/** @type {(box: Sandbox, line: string) => Promise<string>} */
const sh = async (box, line) => (await box.commands.run(line)).stdout.trim()

/** @param {() => Promise<boolean>} holds */
async function until(holds) {
  for (const late = Date.now() + 60_000; !(await holds()); await sleep(50)) assert(Date.now() < late, `never: ${holds}`)
}

/** Which of the allowed name, the other name and the raw address answer curl in the sandbox.
 * @param {Sandbox} box */
const reach = (box) => sh(box, `for h in ${ALLOWED} ${OTHER} ${ADDRESS}; do curl -sm 20 http://$h/ || printf refused; printf ' '; done`)

/** Unlike fetch, it can send any Host.
 * @param {string} route
 * @param {Strings} headers
 * @returns {Promise<{status?: number, headers: http.IncomingHttpHeaders, body: any}>} */
async function send(route, headers, body = '') {
  const [method, path] = route.split(' ')
  const [answer] = await once(http.request(API + path, { method, headers, agent: false }).end(body), 'response')
  const text = Buffer.concat(await answer.toArray()).toString()
  return { status: answer.statusCode, headers: answer.headers, body: text && JSON.parse(text) }
}

/** @type {(route: string, body: unknown) => ReturnType<typeof send>} */
const rest = (route, body) => send(route, { authorization: `Bearer ${KEY}` }, JSON.stringify(body))

/** @type {(id: string) => Promise<string>} */
const tokenOf = async (id) => (await send(`POST /v2/sandboxes/${id}/connect`, { 'x-api-key': KEY })).body.envdAccessToken

// On loopback alone. It counts its visits, tells what it was sent, and echoes after an upgrade.
const SERVER = `
import http.server, json, ssl, threading
visits = 0
class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        global visits
        if self.headers["Upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 OK\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n")
            for line in self.rfile: self.wfile.write(line.upper())
            return
        visits += 1
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nSet-Cookie: a=b\\r\\n\\r\\n" + json.dumps(
            {"visits": visits, "path": self.path, "size": len(body), "headers": {k.lower(): v for k, v in self.headers.items()}}).encode())
    do_POST = do_GET
http.server.ThreadingHTTPServer.request_queue_size = 256
secure = http.server.ThreadingHTTPServer(("127.0.0.1", 8443), Site)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("tls.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever).start()
http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Site).serve_forever()
`

async function first() {
  const volume = await Volume.create('shared')
  const box = await Sandbox.create({
    timeoutMs: 120_000,
    lifecycle: { onTimeout: 'pause', autoResume: true },
    metadata: { 'a b': 'c&d+%' },
    envs: { SECRET: 'hush-hush' },
    network: { allowOut: [ALLOWED], denyOut: [ALL_TRAFFIC], httpsPorts: [8443], allowPublicTraffic: true },
  })
  const id = box.sandboxId
  const host = box.getHost(8000)

  await test('commands and bytes', async () => {
    assert.equal(await sh(box, 'echo $(id -un) $PWD $SECRET'), 'user /home/user hush-hush')
    await box.files.write('data.bin', BYTES.buffer)
    assert.deepEqual(await box.files.read('/home/user/data.bin', { format: 'bytes' }), BYTES)
  })

  await test('keeping alive moves the deadline, and connecting never brings it nearer', async () => {
    const { endAt } = await box.getInfo()
    await box.setTimeout(900_000)
    const later = (await box.getInfo()).endAt
    assert(later > endAt)
    await Sandbox.connect(id, { timeoutMs: 10_000 })
    assert.deepEqual((await box.getInfo()).endAt, later)
  })

  await test('network rules hold from inside', async () => {
    assert.equal(await reach(box), 'reached refused refused')
    for (const [rules, want] of /** @type {[import('e2b').SandboxNetworkUpdate, string][]} */ ([
      [{}, 'reached reached reached'],
      [{ allowInternetAccess: false }, 'refused refused refused'],
      [{ allowOut: [ADDRESS], denyOut: [ALL_TRAFFIC] }, 'refused refused reached'],
      [{ allowOut: [ADDRESS], denyOut: ['128.0.0.0/1'] }, 'reached reached reached'],
      [{ denyOut: ['128.0.0.0/1'] }, 'refused refused refused'],
    ])) {
      await box.updateNetwork(rules)
      assert.equal(await reach(box), want, JSON.stringify(rules))
      assert.deepEqual((await box.getInfo()).network?.denyOut, rules.denyOut)
    }
    assert.equal((await rest(`POST /v1/sandboxes/${id}/egress/verify`, {})).body.state, 'open')

    await rest(`POST /v1/sandboxes/${id}/egress`, { mode: 'allowlist', allow: [ALLOWED, OTHER], lock: true })
    assert.deepEqual((await box.getInfo()).network?.allowOut, [ALLOWED, OTHER])
    await assert.rejects(box.updateNetwork({}), /409.*locked/)
    await box.updateNetwork({ allowOut: [ALLOWED], denyOut: [ALL_TRAFFIC] })
  })

  await test('a port is reached by host name, and sees nothing of the service', async () => {
    assert.match((await send('GET /', { host })).body.message, /port 8000 is not open/)
    await box.files.write('app.py', SERVER)
    await sh(box, 'openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout tls.pem >>tls.pem')
    await box.commands.run('python3 app.py', { background: true, timeoutMs: 0 })
    await until(async () => (await send('GET /', { host })).status === 200)

    const secrets = { authorization: `Bearer ${KEY}`, 'x-api-key': KEY, 'x-access-token': await tokenOf(id) }
    const page = await send('POST /v1/sandboxes?a=hush-hush;b', { host, ...secrets }, 'x'.repeat(3e6))
    assert.deepEqual([page.body.path, page.body.size, page.body.headers.host], ['/v1/sandboxes?a=hush-hush;b', 3e6, host])
    assert.deepEqual(Object.keys(secrets).filter((name) => name in page.body.headers), [])
    assert.deepEqual([page.headers['set-cookie'], page.headers['content-security-policy']], [['a=b'], undefined])
    assert.equal((await send('GET /files', { host, authorization: 'Bearer own' })).body.headers.authorization, 'Bearer own')
    assert.equal((await send('GET /', { host: box.getHost(8443) })).status, 200)

    const onAPI = await send('GET /', { 'e2b-sandbox-id': id, 'e2b-sandbox-port': '8000' })
    assert.deepEqual([onAPI.status, onAPI.headers['set-cookie']], [200, undefined])
    assert.match(String(onAPI.headers['content-security-policy']), /^sandbox;/)
  })

  await test('WebSockets are carried, up to a bound', async () => {
    const sockets = []
    while (sockets.length < 128) {
      const headers = { host, connection: 'Upgrade', upgrade: 'websocket' }
      sockets.push((await once(http.get(API, { headers, agent: false }), 'upgrade', { signal: AbortSignal.timeout(60_000) }))[1])
    }
    sockets[0].write('ping\n')
    assert.equal(String(await once(sockets[0], 'data')), 'PING\n')
    assert.equal((await send('GET /', { host })).status, 429)
    assert.equal(await sh(box, 'echo still'), 'still')
    sockets.forEach((socket) => socket.destroy())
    await until(async () => (await send('GET /', { host })).status === 200)
  })

  await test('metrics follow the guest', async () => {
    const [before] = await box.getMetrics()
    await sh(box, 'head -c 20M /dev/zero >big')
    const hog = await box.commands.run(`exec python3 -c 'a = b"x" * (60 << 20)\nwhile 1: pass'`, { background: true })
    await until(async () => {
      const [now] = await box.getMetrics()
      return now.cpuUsedPct > 0 && now.diskUsed - before.diskUsed >= 19 << 20 && now.memUsed - before.memUsed >= 40 << 20 && now.memUsed < now.memTotal
    })
    await hog.kill()
    await box.files.remove('big')
    assert.deepEqual(await box.getMetrics({ end: new Date(1e12) }), [])
  })

  await test('the deadline pauses it, and traffic wakes it with its processes', async () => {
    const { visits } = (await send('GET /', { host })).body
    await box.setTimeout(1)
    await until(async () => (await box.getInfo()).state === 'paused')
    assert.equal(await box.pause(), false)
    const pages = await Promise.all([send('GET /', { host }), send('GET /', { host })])
    assert.equal(Math.max(...pages.map((page) => page.body.visits)), visits + 2)
  })

  await test('a snapshot is a template, with rules and tokens of its own', async () => {
    const { snapshotId } = await box.createSnapshot({ name: 'warm' })
    assert.deepEqual((await box.listSnapshots().nextItems()).map((s) => s.snapshotId), [snapshotId])
    const copy = await Sandbox.create(snapshotId, { allowInternetAccess: false, network: { allowPublicTraffic: false, maskRequestHost: 'inner:${PORT}' } })
    assert.deepEqual(await copy.files.read('data.bin', { format: 'bytes' }), BYTES)
    assert.equal(await reach(copy), 'refused refused refused')

    /** @param {string} token */
    const visit = (token) => send('GET /', { host: copy.getHost(8000), 'e2b-traffic-access-token': token })
    const [own, other] = [await tokenOf(copy.sandboxId), await tokenOf(id)]
    assert.deepEqual([(await visit('')).status, (await visit(own)).status], [403, 403])
    const { headers } = (await visit(copy.trafficAccessToken ?? '')).body
    assert.deepEqual([headers.host, headers['e2b-traffic-access-token']], ['inner:8000', undefined])
    for (const [token, status] of /** @type {const} */ ([[other, 401], [copy.trafficAccessToken ?? '', 401], [own, 200]])) {
      const call = { host: copy.getHost(49983), 'x-access-token': token, 'content-type': 'application/json' }
      assert.equal((await send('POST /process.Process/List', call, '{}')).status, status)
    }

    const pages = Sandbox.list({ limit: 1 })
    const ids = [await pages.nextItems(), await pages.nextItems()].flat().map((s) => s.sandboxId)
    assert.deepEqual([ids, pages.hasNext], [[copy.sandboxId, id], false])
    for (const [query, want] of /** @type {const} */ ([[{ metadata: { 'a b': 'c&d+%' } }, id], [{ template: snapshotId }, copy.sandboxId]])) {
      assert.deepEqual((await Sandbox.list({ query }).nextItems()).map((s) => s.sandboxId), [want])
    }
    assert.deepEqual([await copy.kill(), await copy.kill(), await copy.isRunning()], [true, false, false])
    await assert.rejects(copy.connect(), SandboxNotFoundError)
    const heir = await Sandbox.create(snapshotId)
    assert.equal(await reach(heir), 'reached refused refused')
    await assert.rejects(heir.updateNetwork({}), /409.*locked/)
    assert.equal((await send('GET /', { host: heir.getHost(8000) })).status, 403)
    assert.equal((await send('GET /', { host: heir.getHost(8000), 'e2b-traffic-access-token': heir.trafficAccessToken ?? '' })).status, 200)
    await heir.kill()
    assert.deepEqual([await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot(snapshotId)], [true, false])
    await assert.rejects(Sandbox.create(snapshotId), /404.*no snapshot/)
  })

  await test('a fork keeps the processes, the policy and the lock', async () => {
    const [fork] = await box.fork({ timeoutMs: 120_000 })
    assert(fork instanceof Sandbox)
    assert((await send('GET /', { host: fork.getHost(8000) })).body.visits > 1)
    assert.equal(await reach(fork), 'reached refused refused')
    await assert.rejects(fork.updateNetwork({}), /locked/)
    await fork.kill()
  })

  await test('a volume is shared by its routes and its mounts', async () => {
    await volume.makeDir('/in', { mode: 0o750 })
    assert.equal((await volume.writeFile('/in/data.bin', BYTES.buffer)).size, BYTES.length)
    const user = await Sandbox.create({ volumeMounts: { '/data': volume } })
    assert.equal(await sh(user, 'cp /data/in/data.bin /data/out.bin && stat -c %a /data/in'), '750')
    assert.deepEqual((await user.getInfo()).volumeMounts, [{ name: 'shared', path: '/data' }])
    await assert.rejects(Sandbox.create({ volumeMounts: { '/data': volume } }), /409.*one writer/)
    await assert.rejects(volume.writeFile('/out.bin', 'undone'), /one writer/)
    const reader = await Sandbox.create({ volumeMounts: { '/data': 'shared:ro' } })
    assert.match(await sh(reader, 'ls /data; ! touch /data/mine 2>&1'), /out.bin[^]*Read-only/)
    await Promise.all([user.kill(), reader.kill()])
    assert.deepEqual(await volume.readFile('/out.bin', { format: 'bytes' }), BYTES)
    assert.equal((await volume.updateMetadata('/out.bin', { mode: 0o600 })).mode, 0o600)
    assert.deepEqual((await volume.list('/')).map((e) => [e.name, e.type]), [['in', 'directory'], ['out.bin', 'file']])
    await volume.remove('/in')
    assert.equal(await volume.exists('/in'), false)
    const other = await Volume.create('other')
    await assert.rejects(volume.list('/', { token: other.token }), /token is wrong/)
    assert.deepEqual([await Volume.destroy(other.volumeId), await Volume.destroy(other.volumeId)], [true, false])
  })

  await test('what cordon cannot honour is refused by name', async () => {
    for (const [options, name] of /** @type {[import('e2b').SandboxOpts, RegExp][]} */ ([
      [{ network: { rules: { [ALLOWED]: [{ transform: { headers: { a: 'hush-hush\nb' } } }] } } }, /400: secrets/],
      [{ network: { egressProxy: { address: '127.0.0.1:1' } } }, /400: egressProxy/],
      [{ network: { maskRequestHost: 'a\r\nb' } }, /400: maskRequestHost/],
      [{ iam: { tokens: { a: { audience: 'a', tokenType: 'JWT-SVID' } } } }, /400: iam/],
      [{ mcp: {} }, /400: mcp/],
    ])) {
      await assert.rejects(Sandbox.create('base', options), name)
    }
    await assert.rejects(Template.build(Template().fromBaseImage(), 'mine:v1'), /no tags/)
    await assert.rejects(Template.build(Template().fromBaseImage().runCmd('exit 3'), 'mine'), /step 1 .*code 3/)
    for (const [route, body, status, text] of /** @type {const} */ ([
      ['POST /sandboxes', '{"network": {"denyIn": []}}', 400, /network.denyIn/],
      ['POST /sandboxes', '{"timeout": -1}', 400, /^timeout/],
      ['POST /sandboxes', '['.repeat(1e6), 400, /not JSON/],
      ['POST /sandboxes', ' '.repeat(5e6), 413, /4 MiB/],
      [`POST /sandboxes/${id}/fork`, '{"count": 0}', 400, /^count/],
      ['GET /v2/sandboxes?nextToken=x', '', 400, /^nextToken/],
    ])) {
      const answer = await send(route, { 'x-api-key': KEY }, body)
      assert.deepEqual([answer.status, answer.body.code], [status, status])
      assert.match(answer.body.message, text)
    }
    assert.equal((await Sandbox.list().nextItems()).length, 1)
  })

  await test('each face takes only its own credential', async () => {
    await assert.rejects(Sandbox.getInfo(id, { apiKey: 'wrong' }), { name: 'AuthenticationError' })
    for (const path of ['/v1/sandboxes', '/metrics', '/mcp', '/nowhere']) {
      assert.equal((await send(`GET ${path}`, { 'x-api-key': KEY })).status, 401, path)
    }
    for (const path of ['/nowhere', '/templates/a/b', '/volumes', '/volumecontent/a/b']) {
      assert.equal((await send(`GET ${path}`, {})).status, 401, path)
    }
    const made = (await rest('POST /v1/sandboxes', {})).body
    assert.equal((await send('GET /', { host: host.replace(id, made.id) })).status, 403)
  })

  fs.writeFileSync('kept.json', JSON.stringify({ id, token: await tokenOf(id) }))
}

async function restarted() {
  await test('a sandbox and its token outlive the service', async () => {
    const { id, token } = JSON.parse(fs.readFileSync('kept.json', 'utf8'))
    const { state, lifecycle } = await Sandbox.getInfo(id)
    assert.deepEqual([state, lifecycle], ['paused', { onTimeout: 'pause', autoResume: true }])
    const box = await Sandbox.connect(id)
    assert.equal(await tokenOf(id), token)
    assert((await send('GET /', { host: box.getHost(8000) })).body.visits > 1)
    assert.equal(await reach(box), 'reached refused refused')

    await box.pause({ keepMemory: false })
    await box.connect()
    assert.deepEqual(await box.files.read('data.bin', { format: 'bytes' }), BYTES)
    assert.equal((await send('GET /', { host: box.getHost(8000) })).status, 502)
    await box.kill()
  })
}

PHASE === 'first' ? first() : restarted()
