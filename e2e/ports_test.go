package e2e

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/testbed"
)

// The guest answers a connection's end with all that it read, and a request with a page.
const portServers = `require('net').createServer({allowHalfOpen: true}, s => { let all = ''; s.on('data', d => all += d).on('end', () => s.end('got ' + all)) }).listen(7000, 'localhost')
require('http').createServer((q, a) => a.end('the page')).on('upgrade', (q, s) => { s.write('HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n'); s.pipe(s) }).listen(3000)`

func TestPublishedPorts(t *testing.T) {
	w := world(t)
	d := startDaemon(w, http.DefaultTransport)
	w.Env = append(w.Env, "CORDON_URL="+d.url, "CORDON_API_KEY="+d.key)
	said := w.Call("run", "-d", "-n", "web", "--no-net", "-p", "0:7000", "-p", "0.0.0.0:0:3000", "--", "node", "-e", portServers).Want(0).Stderr
	at := regexp.MustCompile(`(?s)7000 is at (127.0.0.1:\d+).*3000 is at 0.0.0.0(:\d+)`).FindStringSubmatch(said)
	if at == nil {
		t.Fatal(said)
	}
	exchange := func(address, text string) string {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return "closed"
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, text)
		_ = conn.(*net.TCPConn).CloseWrite()
		answer, _ := io.ReadAll(conn)
		return string(answer)
	}
	long := strings.Repeat("0123456789", 100_000)
	waitUntil(t, "it listens", func() bool { return exchange(at[1], long) == "got "+long })
	testbed.Contains(t, exchange(testbed.PublicIPv4+at[2], "GET / HTTP/1.0\r\n\r\n"), "the page")
	equal(t, "the other port, beyond the loopback", exchange(strings.Replace(at[1], "127.0.0.1", testbed.PublicIPv4, 1), ""), "closed")
	testbed.Contains(t, exchange(at[2], "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"), "101 OK")
	w.Call("create", "-n", "late", "-p", at[1]+":1").Want(1, "cannot publish port 1")
	w.Call("exec", "late", "--", "true").Want(125, "deleted")

	// By its name, a port opens only to a key.
	byName := func(key string) string {
		return w.Output(w.Command("curl", "-s", "-H", "Host: 3000-web.localhost", "-H", "Authorization: Bearer "+key, d.url)).Stdout
	}
	testbed.Contains(t, byName(d.newKey("reader", api.ScopeRead)), "cordon port NAME 3000")
	equal(t, "with a key", byName(d.key), "the page")

	w.Call("pause", "web").Want(0)
	w.Call("resume", "web").Want(0)
	equal(t, "after a pause", exchange(at[1], "more"), "got more")
	w.Call("exec", "-d", "web", "--", "sh", "-c", "echo begun; sleep 600").Want(0)
	w.Call("logs", "web").Want(0, "begun")
	w.Call("rm", "-f", "web").Want(0)
	waitUntil(t, "the port closes", func() bool { return exchange(at[1], "") == "closed" })
}
