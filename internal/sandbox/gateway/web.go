package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/sandbox/policy"
)

// Many sites share one address, so on the web's ports the name that the guest
// presents must be the name that was allowed.

const (
	greetingTimeout = 30 * time.Second
	maxHeaderBytes  = 64 << 10
)

var silent = log.New(io.Discard, "", 0)

// presents reports whether the guest presented the flow's name, and logs it if not.
func (g *Gateway) presents(f *flow, presented string, outcome decision) bool {
	if name, _ := policy.Normalize(presented); f.name != "" && name == f.name || f.name == "" && presented == outcome.host {
		return true
	}
	outcome.reason = "it named no host"
	if presented != "" {
		outcome.host, outcome.reason = presented, "it was asked of the address of "+outcome.host
	}
	g.record(outcome)
	return false
}

// serveTLS checks the server name, and passes the bytes on undecrypted.
func (g *Gateway) serveTLS(f *flow, guest net.Conn, outcome decision) {
	defer guest.Close()
	var greeting bytes.Buffer
	var presented string
	_ = guest.SetReadDeadline(time.Now().Add(greetingTimeout))
	_ = tls.Server(eavesdrop{guest, io.TeeReader(guest, &greeting)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			presented = hello.ServerName
			return nil, errors.ErrUnsupported
		},
	}).Handshake()
	_ = guest.SetReadDeadline(time.Time{})
	if !g.presents(f, presented, outcome) {
		return
	}
	g.record(outcome)
	host, err := g.dial(f)
	if err != nil {
		return
	}
	defer host.Close()
	if _, err := greeting.WriteTo(host); err == nil {
		f.splice(guest, host)
	}
}

// eavesdrop lets crypto/tls read a greeting without answering it.
type eavesdrop struct {
	net.Conn
	from io.Reader
}

func (e eavesdrop) Read(p []byte) (int, error) { return e.from.Read(p) }
func (e eavesdrop) Write([]byte) (int, error)  { return 0, io.ErrClosedPipe }

func (g *Gateway) serveHTTP(f *flow, guest net.Conn, outcome decision) {
	handler := f.handler
	if handler == nil {
		transport := g.transport(f)
		defer transport.CloseIdleConnections()
		handler = proxy("http", f.name, transport)
	}
	g.serveRequests(f, guest, outcome, handler)
}

func (g *Gateway) transport(f *flow) *http.Transport {
	return &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return g.dial(f) },
		MaxConnsPerHost:        1, // A flow has one host end.
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
	}
}

// serveRequests checks the host of every request on the connection, not only the first.
func (g *Gateway) serveRequests(f *flow, guest net.Conn, outcome decision, handler http.Handler) {
	var asked atomic.Bool
	recordOnce := sync.OnceFunc(func() { g.record(outcome) })
	server := &http.Server{
		ReadHeaderTimeout: greetingTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          silent,
		BaseContext:       func(net.Listener) context.Context { return f.ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked.Store(true)
			if !g.presents(f, (&url.URL{Host: r.Host}).Hostname(), outcome) || !g.asksForPath(r, outcome) {
				panic(http.ErrAbortHandler)
			}
			recordOnce()
			handler.ServeHTTP(w, r)
		}),
	}
	listener := listenOnce(guest)
	// A handler keeps its slot for as long as it runs, but cannot hold up Close.
	defer context.AfterFunc(g.ctx, func() { _ = listener.Close() })()
	_ = server.Serve(listener)
	if !asked.Load() {
		recordOnce() // The host has resolved the name all the same.
	}
}

// asksForPath reports whether the request's target is a path, and logs it if not.
// An opaque target, such as x:http://other/, would go upstream as it is and
// override the Host header there.
func (g *Gateway) asksForPath(r *http.Request, outcome decision) bool {
	if r.Method != http.MethodConnect && r.URL.Opaque == "" {
		return true
	}
	outcome.reason = "it asked for something other than a path"
	g.record(outcome)
	return false
}

func proxy(scheme, name string, transport http.RoundTripper) http.Handler {
	reverse := &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, ErrorLog: silent, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = scheme, name, r.In.URL.RawQuery
		// After an upgrade such as h2c, requests would pass with their host unread.
		if !strings.EqualFold(r.Out.Header.Get("Upgrade"), "websocket") || r.In.ContentLength != 0 {
			r.Out.Header.Del("Upgrade")
			r.Out.Header.Del("Connection")
		}
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the server discards some of the request's body once the answer begins.
		_ = http.NewResponseController(w).EnableFullDuplex()
		reverse.ServeHTTP(w, r)
	})
}

// single is a listener that yields one connection, and fails once that is closed.
type single struct {
	net.Conn
	next  chan net.Conn
	ended func()
}

func listenOnce(conn net.Conn) net.Listener {
	s := &single{Conn: conn, next: make(chan net.Conn, 1)}
	s.ended = sync.OnceFunc(func() { close(s.next) })
	s.next <- s
	return s
}

func (s *single) Accept() (net.Conn, error) {
	if conn, ok := <-s.next; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (s *single) Addr() net.Addr { return s.LocalAddr() }

func (s *single) Close() error {
	s.ended()
	return s.Conn.Close()
}
