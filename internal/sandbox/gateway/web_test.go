package gateway

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/sandbox/policy"
)

func describe(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, " ", r.RequestURI) }

func TestEveryRequestMustNameTheHost(t *testing.T) {
	r := newRig(t, nil, "a.example", "b.example")
	var arrived atomic.Int32
	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		arrived.Add(1)
		describe(w, req)
	})
	const elsewhere = "tcp b.example:80 x1 it was asked of the address of a.example"
	for _, c := range []struct{ line, host, logged string }{
		{"GET /", "b.example", elsewhere},
		{"GET http://b.example/", "a.example", elsewhere},
		{"GET /", "", "tcp a.example:80 x1 it named no host"},
		{"GET x:http://b.example/", "a.example", "tcp a.example:80 x1 it asked for something other than a path"},
		{"CONNECT a.example:80", "a.example", "tcp a.example:80 x1 it asked for something other than a path"},
	} {
		conn := r.open("a.example:80")
		same(t, c.line, []string{ask(conn, "GET /%2f?a;b", "a.example"), ask(conn, "GET /", "A.example.:80"), ask(conn, c.line, c.host)},
			"200 a.example /%2f?a;b", "200 A.example.:80 /", "closed")
		if n := arrived.Swap(0); n != 2 {
			t.Errorf("%s: %d requests arrived, want 2", c.line, n)
		}
		must(t, conn.Close())
		r.awaitIdle()
		same(t, "log", r.logged(), "tcp a.example:80 x1", c.logged)
	}
}

// The host has resolved the name by then, and a look-up can carry data.
func TestAConnectionWithNoRequestIsLogged(t *testing.T) {
	r := newRig(t, nil, "*.example")
	must(t, r.open("data.example:80").Close())
	r.awaitIdle()
	same(t, "log", r.logged(), "tcp data.example:80 x1")
}

// After any other upgrade, such as h2c, requests would pass with their host unread.
func TestOnlyWebSocketsUpgrade(t *testing.T) {
	r := newRig(t, nil, "a.example")
	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		if protocol := req.Header.Get("Upgrade"); protocol != "" {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprintf(conn, "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", protocol)
			echo(conn)
		}
	})
	conn := r.open("a.example:80")
	upgrade := func(to string) string { return ask(conn, "GET /", "a.example", "Connection: Upgrade", "Upgrade: "+to) }
	same(t, "answers", []string{upgrade("h2c"), upgrade("websocket")}, "200", "101")
	if !echoes(conn) {
		t.Error("the WebSocket carries nothing")
	}
	r.set(policy.Deny)
	r.awaitIdle()
}

func TestBulkBodiesStreamBothWays(t *testing.T) {
	r, data := newRig(t, nil, "a.example"), bulk()
	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		_, _ = io.Copy(w, req.Body)
	})
	conn := r.open("a.example:80")
	go func() {
		request, _ := http.NewRequest(http.MethodPut, "http://a.example/", io.MultiReader(bytes.NewReader(data)))
		_ = request.Write(conn)
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	if got, err := io.ReadAll(response.Body); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d of %d bytes: %v", len(got), len(data), err)
	}
}

func TestHeadersAreBoundedBothWays(t *testing.T) {
	r := newRig(t, nil, "a.example")
	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Pad", strings.Repeat("x", len(req.URL.Path)<<15))
	})
	conn := r.open("a.example:80")
	same(t, "answers", []string{ask(conn, "GET /", "a.example"), ask(conn, "GET /large", "a.example")}, "200", "502")
	if got := ask(conn, "GET /", "a.example", "Pad: "+strings.Repeat("x", 100<<10)); !strings.HasPrefix(got, "431") {
		t.Errorf("a large request got %s", got)
	}
}

func TestARedialKeepsTheCheckedAddress(t *testing.T) {
	r := newRig(t, nil, "*.example")
	r.serveWeb(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	conn := r.open("a.example:80")
	same(t, "answers", []string{ask(conn, "GET /", "a.example"), ask(conn, "GET /", "a.example")}, "200", "200")
	resolved, dialled := r.hosts.asked()
	same(t, "resolved", resolved, "a.example")
	same(t, "dialled", dialled, "192.0.2.1:80", "192.0.2.1:80")
}

func TestTLSMustNameTheHost(t *testing.T) {
	r := newRig(t, nil, "a.example", "b.example")
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	r.serve(func(conn net.Conn) { echo(tls.Server(conn, certified.TLS)) }, "192.0.2.1:443")
	for name, logged := range map[string]string{
		"a.example": "tcp a.example:443 x1",
		"A.EXAMPLE": "tcp a.example:443 x1",
		"b.example": "tcp b.example:443 x1 it was asked of the address of a.example",
		"":          "tcp a.example:443 x1 it named no host",
	} {
		conn := r.open("a.example:443")
		got := echoes(tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}))
		if _, dialled := r.hosts.asked(); got != strings.EqualFold(name, "a.example") || got != (len(dialled) > 0) {
			t.Errorf("%q: reached is %v, and %v was dialled", name, got, dialled)
		}
		must(t, conn.Close())
		r.awaitIdle()
		same(t, "log", r.logged(), logged)
	}
	same(t, "plain HTTP", []string{ask(r.open("a.example:443"), "GET /", "a.example")}, "closed")
	_, dialled := r.hosts.asked()
	same(t, "dialled", dialled)
}

func TestServices(t *testing.T) {
	const name = "npm" + policy.InternalDomain
	r := newRig(t, map[string]http.Handler{name: http.HandlerFunc(describe)})
	r.set(policy.Public)
	if _, err := r.dial(name + ":80"); err == nil {
		t.Error("a service is open without an entry")
	}
	r.set(policy.Allowlist, name)
	if _, err := r.dial(name + ":443"); err == nil {
		t.Error("a service is open on port 443")
	}
	first, second := r.open(name+":80"), r.open(name+":80")
	same(t, "answers", []string{ask(first, "GET /x", name), ask(first, "GET /x", "a.example"), ask(second, "GET /y", name)},
		"200 "+name+" /x", "closed", "200 "+name+" /y")
	r.set(policy.Public)
	same(t, "once forbidden", []string{ask(second, "GET /y", name)}, "closed")
	resolved, dialled := r.hosts.asked()
	same(t, "asked of the host", append(resolved, dialled...))
}
