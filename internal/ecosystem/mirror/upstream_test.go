package mirror

import (
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"testing"
)

func TestRedirects(t *testing.T) {
	for name, c := range map[string]struct {
		host, addr string
		followed   bool
	}{
		"public name":              {storageHost, publicAddr, true},
		"public address":           {publicAddr, publicAddr, true},
		"registry's other port":    {registryHost, registryAddr, true},
		"registry's address":       {registryAddr, registryAddr, true},
		"other name for it":        {storageHost, registryAddr, true},
		"private name":             {storageHost, "10.0.0.2", false},
		"private address":          {"192.168.7.7", "192.168.7.7", false},
		"loopback":                 {storageHost, "127.0.0.2", false},
		"shared":                   {storageHost, "100.64.0.7", false},
		"link-local":               {storageHost, "fe80::7", false},
		"private, wrapped in IPv6": {"[::ffff:10.0.0.2]", "::ffff:10.0.0.2", false},
		"this machine":             {storageHost, ownAddr, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			target := net.JoinHostPort(c.addr, "8080")
			w.name(storageHost, c.addr)
			w.serve(registryAddr+":80", redirect("http://"+c.host+":8080/file?sig=SECRET"))
			w.serve(target, content)
			if c.followed {
				w.expect(w.request("http", "trusted"), 200, "")
			} else {
				w.expect(w.request("http", "trusted"), 502, "private address")
			}
			if arrived := len(w.requests(target)) > 0; arrived != c.followed {
				t.Errorf("arrived is %v", arrived)
			}
		})
	}
}

func TestOnlyThePublicAddressOfAMixedNameIsDialled(t *testing.T) {
	w := newWorld(t)
	w.name(storageHost, "10.0.0.2", publicAddr)
	w.serve(registryAddr+":80", redirect("http://"+storageHost))
	w.serve("10.0.0.2:80", answer(400))
	w.serve(publicAddr+":80", content)
	w.expect(w.request("http", "trusted"), 200, "")
}

func TestWhereTheCredentialFollowsARedirect(t *testing.T) {
	for name, c := range map[string]struct{ scheme, to, target, want string }{
		"up to TLS":            {"http", "https://" + registryHost + "/a", registryAddr + ":443", token},
		"down from TLS":        {"https", "http://" + registryHost + "/a", registryAddr + ":80", ""},
		"other port, in clear": {"http", "http://" + registryHost + ":81/a", registryAddr + ":81", ""},
		"other host":           {"https", "https://" + storageHost + "/a", publicAddr + ":443", ""},
		"not the package's":    {"http", "https://" + registryHost + "/other", registryAddr + ":443", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.name(storageHost, publicAddr)
			w.serve(registryAddr+map[string]string{"http": ":80", "https": ":443"}[c.scheme], redirect(c.to))
			w.serve(c.target, content)
			req := w.request(c.scheme, "trusted")
			req.Owns = func(address *url.URL) bool { return address.Path != "/other" }
			w.expect(req, 200, "")
			if seen := w.requests(c.target); len(seen) != 1 || seen[0].Header.Get("Authorization") != c.want || seen[0].Referer() != "" {
				t.Errorf("the target saw %+v", seen)
			}
		})
	}
}

func TestAnUnknownAuthorityIsRefused(t *testing.T) {
	w := newWorld(t)
	w.serve(registryAddr+":443", content)
	w.expect(w.request("https", "trusted"), 200, "")
	req := w.request("https", "trusted")
	req.Access = &Access{Roots: x509.NewCertPool(), Proxy: w.access.Proxy, Authorization: w.access.Authorization}
	w.expect(req, 502, "certificate is not trusted")
}

const proxyAddr = "10.0.0.9:3128"

func (w *world) useProxy(handler http.HandlerFunc) {
	w.serve(proxyAddr, handler)
	w.access.Proxy = func(*url.URL) (*url.URL, error) { return url.Parse("http://user:SECRET@" + proxyAddr) }
}

func TestTLSThroughAProxy(t *testing.T) {
	w := newWorld(t)
	delete(w.names, registryHost)
	w.serve(registryAddr+":443", content)
	w.useProxy(func(rw http.ResponseWriter, r *http.Request) {
		far, err := w.Dial(r.Context(), netip.MustParseAddrPort(registryAddr+":443"))
		if err != nil {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(rw).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	})
	w.expect(w.request("https", "trusted"), 200, "")
	proxy, registry := w.requests(proxyAddr)[0], w.requests(registryAddr + ":443")[0]
	if proxy.Host != registryHost+":443" || proxy.Header.Get("Proxy-Authorization") == "" || proxy.Header.Get("Authorization") != "" {
		t.Errorf("the proxy saw %+v", proxy)
	}
	if registry.Header.Get("Authorization") != token || registry.Header.Get("Proxy-Authorization") != "" {
		t.Errorf("the registry saw %v", registry.Header)
	}
}

func TestAProxysRefusal(t *testing.T) {
	w := newWorld(t)
	w.useProxy(raw("HTTP/1.1 407 SECRET\r\n\r\n"))
	w.expect(w.request("https", "trusted"), 502, "the proxy refused")
}

func TestRedirectsThroughAProxy(t *testing.T) {
	for host, followed := range map[string]bool{
		storageHost: true, "known-to-the-proxy.test": true, registryAddr: true,
		"private.test": false, "mixed.test": false, "10.0.0.2": false, "167772162": false, "0xa.2": false, "0x0a000002": false,
	} {
		t.Run(host, func(t *testing.T) {
			w := newWorld(t)
			w.name(storageHost, publicAddr)
			w.name("private.test", "10.0.0.2")
			w.name("mixed.test", publicAddr, "10.0.0.2")
			w.useProxy(func(rw http.ResponseWriter, r *http.Request) {
				if r.Host == registryHost {
					redirect("http://"+host+"/file")(rw, r)
				} else {
					content(rw, r)
				}
			})
			if followed {
				w.expect(w.request("http", "trusted"), 200, "")
			} else {
				w.expect(w.request("http", "trusted"), 502, "private address")
			}
		})
	}
}
