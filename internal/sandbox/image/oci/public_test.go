package oci_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/testbed"
)

// serveTLS listens on every address of the closed network, and returns its port with the colon.
// Pulls accept its certificate under any name, and use no proxy.
func serveTLS(t *testing.T, handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", ":0")
	testbed.Must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	server.StartTLS()
	usual := http.DefaultTransport
	transport := server.Client().Transport.(*http.Transport)
	http.DefaultTransport = &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: transport.TLSClientConfig.RootCAs, ServerName: "example.com"},
		Proxy:           http.ProxyURL(nil),
	}
	t.Cleanup(func() {
		http.DefaultTransport = usual
		server.Close()
	})
	return fmt.Sprint(":", listener.Addr().(*net.TCPAddr).Port)
}

// serveAnyone answers as the user's registry does to someone who is logged in.
func (u *user) serveAnyone(w http.ResponseWriter, r *http.Request) {
	r.SetBasicAuth(testbed.ImageUser, testbed.ImagePassword)
	u.Config.Handler.ServeHTTP(w, r)
}

func TestPublicOnlyReachesNoOtherAddress(t *testing.T) {
	for _, way := range []string{"registry", "redirect", "token service"} {
		t.Run(way, func(t *testing.T) {
			u := newUser(t)
			u.Push("app:1", marked(t, "pulled"))
			var reached atomic.Bool
			var port, other string
			port = serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
				public := r.Host == testbed.PublicName+port
				if strings.HasPrefix(r.Host, testbed.OwnName) {
					reached.Store(true)
				}
				switch {
				case r.URL.Path == "/token":
					fmt.Fprint(w, `{"token": "granted"}`)
				case public && way == "token service" && r.Header.Get("Authorization") == "":
					w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+other+port+`/token"`)
					w.WriteHeader(http.StatusUnauthorized)
				case public && way == "redirect" && strings.Contains(r.URL.Path, "/blobs/"):
					http.Redirect(w, r, "https://"+other+port+r.URL.Path, http.StatusFound)
				default:
					u.serveAnyone(w, r)
				}
			})
			via := func(name string) string {
				other = name
				if way == "registry" {
					return name + port + "/app:1"
				}
				return testbed.PublicName + port + "/app:1"
			}

			u.options.PublicOnly = true
			u.fails(via(testbed.OwnName), true, "not at a public address")
			if reached.Load() {
				t.Error("a request reached this machine's own address")
			}
			u.loads(via(testbed.OtherName), "pulled")
			u.options.PublicOnly = false
			u.loads(via(testbed.OwnName), "pulled")
			if !reached.Load() {
				t.Error("the control did not get through")
			}
		})
	}
}

func TestPublicOnlyGetsNothingThatALoginPulled(t *testing.T) {
	u := newUser(t)
	onLoopback, pinned := u.Push("app:1", marked(t, "private"))
	_, digest, _ := strings.Cut(pinned, "@")
	host := testbed.PublicName + serveTLS(t, u.Config.Handler.ServeHTTP)
	testbed.Files{".docker/config.json": testbed.Login(host, testbed.ImagePassword)}.Write(t, u.home)
	u.loads(host+"/app:1", "private")
	u.loads(pinned, "private")

	u.options.PublicOnly = true
	for _, ref := range []string{host + "/app:1", host + "/app@" + digest} {
		u.fails(ref, true, "wants a login")
	}
	for _, ref := range []string{onLoopback, pinned} {
		u.fails(ref, true, "not at a public address")
	}
}

func TestPublicOnlyAsksAProxyOnlyForPublicNames(t *testing.T) {
	u := newUser(t)
	serveTLS(t, u.serveAnyone)
	var asked atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Store(true)
		w.WriteHeader(http.StatusTeapot)
	}))
	defer proxy.Close()
	http.DefaultTransport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})
	u.options.PublicOnly = true
	u.fails(testbed.OwnName+"/app:1", true, "not at a public address")
	u.fails("unknown.test/app:1", false, "lookup unknown.test")
	if asked.Load() {
		t.Error("the proxy was asked for a host that is not known to be public")
	}
	u.fails(testbed.PublicName+"/app:1", false, "teapot")
}

func TestARegistryElsewhereCannotAimAtLoopback(t *testing.T) {
	u := newUser(t)
	u.Push("app:1", marked(t, "pulled"))
	var reached atomic.Bool
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached.Store(true)
		u.serveAnyone(w, r)
	}))
	defer local.Close()
	redirect := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, strings.Replace(local.URL, "127.0.0.1", "localhost", 1)+r.URL.Path, http.StatusFound)
	})
	u.fails(testbed.PublicName+serveTLS(t, redirect)+"/app:1", false, "without TLS")
	if reached.Load() {
		t.Error("a request reached a server on loopback")
	}
	front := httptest.NewServer(redirect)
	defer front.Close()
	u.loads(front.Listener.Addr().String()+"/app:1", "pulled")
}
