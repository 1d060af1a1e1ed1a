package oci

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"cordon/internal/host/hostnet"
	"cordon/internal/sandbox/policy"
)

var errNotPublic = unusable("its registry, or a server that the registry names, is not at a public address; that takes a key with the scope private-network")

// router decides where each request of a pull may go, be it to the registry, to
// its token service or along a redirect.
type router struct {
	// local says that the registry is on loopback.
	local, publicOnly bool
	direct, proxied   *http.Transport
}

func newRouter(registry string, publicOnly bool) router {
	r := router{local: isLoopback(&url.URL{Host: registry}), publicOnly: publicOnly}
	dialer := net.Dialer{Timeout: 10 * time.Second}
	r.proxied = newTransport(dialer)
	if publicOnly {
		// This sees the very address that is dialled, whatever the name resolved to before.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			to, _ := netip.ParseAddrPort(address) // The zero address is not public.
			return requirePublic(to.Addr())
		}
	}
	r.direct = newTransport(dialer)
	r.direct.Proxy = nil
	return r
}

func newTransport(dialer net.Dialer) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return hostnet.WithIdleTimeout(conn, patience), nil
	}
	return t
}

func (r router) RoundTrip(req *http.Request) (*http.Response, error) {
	// The library would fall back to plain HTTP for any private address, and send the
	// login along. And a registry elsewhere must not aim requests at this machine's servers.
	if req.URL.Scheme != "https" && (!r.local || !isLoopback(req.URL)) {
		return nil, errors.New("only a registry on loopback may do without TLS")
	}
	proxy, err := r.proxied.Proxy(req)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return r.direct.RoundTrip(req)
	}
	if r.publicOnly {
		// The proxy does the dialling, and could pick any of the name's addresses.
		addrs, err := hostnet.System{}.Resolve(req.Context(), req.URL.Hostname())
		if err := errors.Join(err, requirePublic(addrs...)); err != nil {
			return nil, err
		}
	}
	return r.proxied.RoundTrip(req)
}

func isLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || addr.IsLoopback()
}

func requirePublic(addrs ...netip.Addr) error {
	own, err := hostnet.System{}.Own()
	for _, addr := range addrs {
		if policy.Classify(addr, own) != policy.PublicAddr {
			return errNotPublic
		}
	}
	return err
}
