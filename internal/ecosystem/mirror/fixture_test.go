package mirror

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	token = "Bearer SECRET-token"
	// The certificate of httptest's servers covers these names.
	registryHost, storageHost = "registry.example.com", "storage.example.com"
	registryAddr, publicAddr  = "10.0.0.1", "203.0.113.1"
	ownAddr                   = "203.0.113.99"
)

// world is a network whose pretend addresses lead to a test's listeners, and nowhere else.
type world struct {
	t       *testing.T
	names   map[string][]netip.Addr
	servers map[netip.AddrPort]string
	access  *Access
	mirror  *Mirror

	mu   sync.Mutex
	seen map[string][]*http.Request
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, names: map[string][]netip.Addr{}, servers: map[netip.AddrPort]string{}, seen: map[string][]*http.Request{}}
	w.name(registryHost, registryAddr)
	w.access = &Access{
		Roots: x509.NewCertPool(),
		Proxy: func(*url.URL) (*url.URL, error) { return nil, nil },
		Authorization: func(registry, address *url.URL) string {
			return map[string]string{registry.Hostname(): token}[address.Hostname()]
		},
	}
	w.mirror = New(w, func(pkg string) bool { return pkg == "trusted" })
	t.Cleanup(w.mirror.Close)
	return w
}

func (w *world) name(host string, addrs ...string) {
	for _, addr := range addrs {
		w.names[host] = append(w.names[host], netip.MustParseAddr(addr))
	}
}

func (w *world) Own() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ownAddr)}, nil }

func (w *world) Resolve(_ context.Context, name string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{addr}, nil
	} else if w.names[name] == nil {
		return nil, &net.DNSError{Name: name, Err: "no such host"}
	}
	return w.names[name], nil
}

func (w *world) Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	if w.servers[addr] == "" {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, "tcp", w.servers[addr])
}

// serve answers at a pretend address, with TLS if its port is 443.
func (w *world) serve(address string, handler http.HandlerFunc) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.seen[address] = append(w.seen[address], r.Clone(r.Context()))
		w.mu.Unlock()
		handler(rw, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	addr := netip.MustParseAddrPort(address)
	if addr.Port() == 443 {
		server.StartTLS()
		w.access.Roots.AddCert(server.Certificate())
	} else {
		server.Start()
	}
	w.t.Cleanup(server.Close)
	w.servers[addr] = server.Listener.Addr().String()
}

func (w *world) requests(address string) []*http.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.seen[address])
}

func (w *world) request(scheme, pkg string) Request {
	registry := &url.URL{Scheme: scheme, Host: registryHost, Path: "/"}
	return Request{Package: pkg, Registry: registry, URL: registry.JoinPath(pkg), Access: w.access}
}

// download is what a guest gets for a request. A broken transfer has status 0.
func (w *world) download(req Request) (status int, header http.Header, body string) {
	front := httptest.NewServer(ReadOnly(func(rw http.ResponseWriter, r *http.Request) {
		if response, err := w.mirror.Get(r.Context(), req); err != nil {
			w.mirror.Fail(rw, r, req.Package, err)
		} else {
			w.mirror.Relay(rw, r, req.Package, response)
		}
	}))
	defer front.Close()
	response, err := front.Client().Get(front.URL)
	if err != nil {
		return 0, nil, ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, nil, ""
	}
	return response.StatusCode, response.Header, string(text)
}

func content(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "content") }

func answer(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "SECRET body", status) }
}

func redirect(to string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
	}
}

// raw sends bytes as they are, and hangs up.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}
	}
}
