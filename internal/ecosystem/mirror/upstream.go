package mirror

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"cordon/internal/host/hostnet"
	"cordon/internal/host/retry"
	"cordon/internal/sandbox/policy"
)

// stallTimeout is how long a registry may stay silent. A stalled download would
// otherwise run into the stage's time limit, and pass for the pull request's doing.
const stallTimeout = 30 * time.Second

// Access is how the host's package manager is set to reach its registries.
type Access struct {
	// Roots are the trusted certificates; nil means the system's.
	Roots *x509.CertPool
	// Proxy returns the proxy for an address, or nil.
	Proxy func(*url.URL) (*url.URL, error)
	// Authorization returns the header for an address reached on behalf of a
	// registry, or "".
	Authorization func(registry, address *url.URL) string
}

func (m *Mirror) send(ctx context.Context, req Request) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, req.URL.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "cordon")
	if req.Accept != "" {
		request.Header.Set("Accept", req.Accept)
	}
	if req.etag != "" {
		request.Header.Set("If-None-Match", req.etag)
	}
	client := &http.Client{Transport: hop{m, req}, CheckRedirect: limitRedirects}
	tries := 0
	return retry.HTTP{Client: client, Tries: patientTries, Transient: func(response *http.Response, err error) bool {
		tries++
		again := transient(response, err)
		if again && tries == patientTries {
			m.failing.Store(true)
		}
		return again && (tries < quickTries || err == nil && !m.failing.Load())
	}}.Do(request)
}

// A registry that answers that it is busy gets about ten seconds, or as long as it asks for. Once
// that has been in vain, or if it cannot be reached at all, a request gets half a second.
const quickTries, patientTries = 3, 7

func transient(response *http.Response, err error) bool {
	if err != nil {
		return !errors.Is(err, errPrivate)
	}
	return response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests
}

func limitRedirects(_ *http.Request, via []*http.Request) error {
	if len(via) > 10 {
		return errRedirects
	}
	return nil
}

// hop sends the first request and each redirect, deciding anew for each where
// it may go and which credential it carries.
type hop struct {
	*Mirror
	req Request
}

func (h hop) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Del("Referer")
	r.Header.Del("Authorization")
	// A credential travels in the clear only to a registry that is set up that way.
	exposed := r.URL.Scheme != "https" && (h.req.Registry.Scheme == "https" || r.URL.Host != h.req.Registry.Host)
	header := h.req.Access.Authorization(h.req.Registry, r.URL)
	if header != "" && !exposed && h.req.owns(r.URL) && h.Authorize(h.req.Package) {
		r.Header.Set("Authorization", header)
	}
	way := route{access: h.req.Access, registry: h.req.Registry.Hostname()}
	proxy, err := h.req.Access.Proxy(r.URL)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		if err := h.vetForProxy(r.Context(), way.registry, r.URL.Hostname()); err != nil {
			return nil, err
		}
		way.proxy = proxy.String()
	}
	return h.transport(way).RoundTrip(r)
}

// addressLike matches the spellings of an IPv4 address that a proxy may accept
// and Go does not, such as 2130706433 and 0x7f.1.
var addressLike = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[\da-f]*)\.?$`)

// vetForProxy looks first, which is the best that can be done when the proxy
// does the dialling. A name that only the proxy can resolve is left to it.
func (m *Mirror) vetForProxy(ctx context.Context, configured, host string) error {
	if host == configured {
		return nil
	}
	addrs, err := m.network.Resolve(ctx, host)
	if err != nil {
		if addressLike.MatchString(host) {
			return errPrivate
		}
		return nil
	}
	kept, err := m.permitted(ctx, configured, addrs)
	if err == nil && len(kept) < len(addrs) {
		return errPrivate // The proxy could pick any of them.
	}
	return err
}

// route is what the connections of one pool have in common.
type route struct {
	access          *Access
	registry, proxy string
}

func (m *Mirror) transport(way route) *http.Transport {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.transports[way]; t != nil {
		return t
	}
	t := &http.Transport{
		TLSClientConfig:       &tls.Config{RootCAs: way.access.Roots},
		TLSHandshakeTimeout:   stallTimeout,
		ForceAttemptHTTP2:     true,
		MaxIdleConnsPerHost:   16,
		MaxConnsPerHost:       32,
		ResponseHeaderTimeout: stallTimeout,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return m.dial(ctx, way, address)
		},
	}
	if way.proxy != "" {
		t.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(way.proxy) }
		t.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
			if answer.StatusCode != http.StatusOK {
				return errProxy
			}
			return nil
		}
	}
	m.transports[way] = t
	return t
}

func (m *Mirror) dial(ctx context.Context, way route, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	addrs, err := m.network.Resolve(ctx, host)
	// With a proxy, the only host dialled is the proxy.
	if err == nil && way.proxy == "" && host != way.registry {
		addrs, err = m.permitted(ctx, way.registry, addrs)
	}
	if err != nil {
		return nil, err
	}
	conn, err := hostnet.DialFirst(ctx, m.network, addrs, uint16(port))
	if err != nil {
		return nil, err
	}
	return hostnet.WithIdleTimeout(conn, stallTimeout), nil
}

// permitted returns the addresses that are public or the configured host's own.
func (m *Mirror) permitted(ctx context.Context, configured string, addrs []netip.Addr) ([]netip.Addr, error) {
	own, err := m.network.Own()
	if err != nil {
		return nil, err
	}
	// If the registry's name does not resolve, no address is its own.
	registry, _ := m.network.Resolve(ctx, configured)
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool {
		return policy.Classify(addr, own) != policy.PublicAddr && !slices.Contains(registry, addr)
	})
	if len(addrs) == 0 {
		return nil, errPrivate
	}
	return addrs, nil
}
