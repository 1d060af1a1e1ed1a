package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"cordon/internal/forge"
	"cordon/internal/host/hostnet"
)

// stall is how long a server may stay silent.
const stall = 2 * time.Minute

var errPrivate = errors.New("the server pointed to an address that is neither public nor its own")

// A web makes cordon's own HTTP requests along a route, with git's proxy and certificates. It connects only to the
// route's addresses and to public ones.
type web struct {
	*route
	config    map[string]string // git's http.* for the route
	proxy     func(*url.URL) (*url.URL, error)
	transport *http.Transport
}

func (to *route) open(ctx context.Context) (*web, error) {
	out, err := to.git.output(ctx, "", "config", "-z", "--get-urlmatch", "http", to.String())
	if err != nil && !exited(err, 1) {
		return nil, err
	}
	w := &web{route: to, config: map[string]string{}}
	for _, s := range parseConfig(out) {
		w.config[s.key] = s.value
	}
	proxies := httpproxy.FromEnvironment()
	if proxy, ok := w.config["http.proxy"]; ok {
		proxies.HTTPProxy, proxies.HTTPSProxy = proxy, proxy
	}
	w.proxy = proxies.ProxyFunc()
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if file := cmp.Or(os.Getenv("GIT_SSL_CAINFO"), w.config["http.sslcainfo"]); file != "" {
		certificates, err := os.ReadFile(expandHome(file))
		if err != nil {
			return nil, fmt.Errorf("reading git's http.sslCAInfo: %w", err)
		}
		roots.AppendCertsFromPEM(certificates)
	}
	w.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DialContext: dialVetted, MaxIdleConnsPerHost: lfsParallel,
		Proxy: func(r *http.Request) (*url.URL, error) { return w.proxy(r.URL) }}
	return w, nil
}

// vetted is the context key of the addresses that a request may dial.
type vetted struct{}

// RoundTrip decides anew, for a first request and for each redirect, where it may go.
func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	proxy, err := w.proxy(r.URL)
	if err != nil {
		return nil, err
	}
	addrs := w.addrs
	if !strings.EqualFold(r.URL.Hostname(), w.host) {
		addrs, err = w.vet(ctx, r.URL.Hostname())
		if err != nil {
			return nil, err
		}
	}
	server, _ := parseLocation(forge.Origin(r.URL.String()) + "/")
	if err := w.admit(server, addrs); err != nil {
		return nil, err
	}
	if proxy != nil {
		addrs, err = (hostnet.System{}).Resolve(ctx, proxy.Hostname())
		if err != nil {
			return nil, err
		}
	}
	return w.transport.RoundTrip(r.WithContext(context.WithValue(ctx, vetted{}, addrs)))
}

// vet resolves a host that the server pointed to.
func (w *web) vet(ctx context.Context, host string) ([]netip.Addr, error) {
	addrs, err := hostnet.System{}.Resolve(ctx, host)
	others := slices.DeleteFunc(slices.Clone(addrs), func(a netip.Addr) bool { return slices.Contains(w.addrs, a) })
	if err == nil && !allPublic(others) {
		return nil, errPrivate
	}
	return addrs, err
}

func dialVetted(ctx context.Context, _, address string) (net.Conn, error) {
	port, err := strconv.ParseUint(address[strings.LastIndexByte(address, ':')+1:], 10, 16)
	if err != nil {
		return nil, err
	}
	addrs, _ := ctx.Value(vetted{}).([]netip.Addr)
	conn, err := hostnet.DialFirst(ctx, hostnet.System{}, addrs, uint16(port))
	if err != nil {
		return nil, err
	}
	return impatient{conn}, nil
}

type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stall))
	return c.Conn.Read(p)
}

// do sends a request and follows redirects. The headers that an LFS server gave for a download stay with its origin,
// and those of a POST, which are cordon's own, go no further than the first request.
func (w *web) do(r *http.Request) (*http.Response, error) {
	client := http.Client{Transport: w, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 10 {
			return errors.New("the server redirected more than 10 times")
		}
		if r.Method == http.MethodPost || forge.Origin(next.URL.String()) != forge.Origin(r.URL.String()) {
			next.Header = http.Header{"Accept": r.Header["Accept"], "Content-Type": r.Header["Content-Type"]}
		}
		return nil
	}}
	answer, err := client.Do(r)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the link, whose query is often a credential
	}
	return answer, err
}

// movedTo asks where a repository has gone. Git follows redirects to any host or to none, so cordon follows those
// that stay on the server, as for a renamed repository or a URL without ".git".
func (to *route) movedTo(ctx context.Context) (location, error) {
	w, err := to.open(ctx)
	if err != nil {
		return location{}, err
	}
	defer w.transport.CloseIdleConnections()
	const refs = "/info/refs?service=git-upload-pack"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(to.String(), "/")+refs, nil)
	if err != nil {
		return location{}, err
	}
	request.Header.Set("User-Agent", "git/cordon")
	answer, err := w.RoundTrip(request)
	if err != nil {
		return location{}, fmt.Errorf("asking where %s has moved: %w", to, err)
	}
	defer answer.Body.Close()
	if next, err := answer.Location(); err == nil {
		l, err := parseLocation(strings.TrimSuffix(next.String(), refs))
		if err == nil && l.isWeb() && l.host == to.host && (l.origin() == to.origin() || l.scheme == "https") {
			return l, nil
		}
	}
	return location{}, fmt.Errorf("%s redirects to another server, which cordon does not follow; name the repository by its new URL", to)
}
