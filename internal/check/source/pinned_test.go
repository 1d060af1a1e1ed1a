package source

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

var errNotAllowed = errors.New("add it to allow")

// A gate is a Permit that allows only the servers that a test started, all on loopback.
type gate struct {
	open  []string // as host:port
	mu    sync.Mutex
	asked []string
}

func allow(urls ...string) *gate {
	g := &gate{}
	for _, u := range urls {
		g.open = append(g.open, strings.Split(u, "/")[2])
	}
	return g
}

func (g *gate) permit(_ context.Context, host string, port uint16) ([]netip.Addr, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	server := fmt.Sprintf("%s:%d", host, port)
	if g.asked = append(g.asked, server); !slices.Contains(g.open, server) {
		return nil, errNotAllowed
	}
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func emptyCheck(t *testing.T) *Repo {
	t.Helper()
	d := newRepo(t)
	d.commit(t)
	return fetch(t, Request{Target: string(d)})
}

func holds(t *testing.T, c *Commit, path, want string) {
	t.Helper()
	if got, err := c.ReadFile(t.Context(), path, 1<<20); err != nil || string(got) != want {
		t.Errorf("%s: got %.80q, %v; want %.80q", path, got, err, want)
	}
}

func fails(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
	noSecrets(t, "the error", fmt.Sprint(err))
}

func TestLocations(t *testing.T) {
	for text, want := range map[string]string{
		"git+https://u:p@Host.test:443/o/r.git": "https://host.test/o/r.git",
		"git+ssh://git@host.test/o/r.git":       "https://host.test/o/r.git",
		"git+ssh://git@host.test:o/r.git":       "https://host.test/o/r.git",
		"ssh://git@host.test:2222/o/r":          "https://host.test/o/r",
		"git@host.test:o/r.git":                 "https://host.test/o/r.git",
		"git://host.test/r":                     "https://host.test/r",
		"http://[::1]:8/a%20b":                  "http://[::1]:8/a%20b",
	} {
		if l, err := parseLocation(text); err != nil || l.web().String() != want {
			t.Errorf("%s: got %v, %v; want %s", text, l.web(), err, want)
		}
	}
	for _, text := range []string{"", "/srv/r", "../r", "o/r", "file:///srv/r", "file:r", "ext::true", "-u:r", "ssh://-o/r", "ssh://-o@host.test/r",
		"host.test:-r", "ftp://host.test/r", "https://host.test:0/r", "https://host.test:99999/r", "https://host.test/a/%2e%2e/r",
		"https://host.test/r%0a", "https://host.test/r?a", `https://host.test\@other.test/r`, "ssh://host.test/r@[other.test]/r"} {
		_, err := parseLocation(text)
		isInputError(t, err, "is not an https")
	}
	remote, err := parseLocation("git@host.test:o/r.git")
	must(t, err)
	if l, err := remote.resolve("../lib.git"); err != nil || l.String() != "git@host.test:o/lib.git" {
		t.Errorf("got %v, %v", l, err)
	}
	_, err = remote.resolve("../../../other.test/r")
	isInputError(t, err)
}

func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"git+ssh://git@h:o/r", "https://u:p@h:1/r", "h:r", "git://[::1]/r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := parseLocation(text)
		if err != nil {
			return
		}
		again, err := parseLocation(l.String())
		if len(l.String()) <= limits.pathLength && (err != nil || again.String() != l.String() || again.host != l.host || again.port != l.port) {
			t.Errorf("%q became %q, then %q, %v", text, l, again, err)
		}
	})
}

func TestPinned(t *testing.T) {
	isolate(t)
	p, r := newProject(t), emptyCheck(t)
	s := (&server{}).start(t, p.dir)
	// No resolver knows this name, so only the Permit's address can lead to the server.
	address := strings.Replace(s.repo(), "127.0.0.1", "git.invalid", 1)
	for _, permit := range []Permit{nil, allow().permit} {
		if _, err := r.Pinned(t.Context(), address, p.fork, true, permit); err == nil || s.count("") != 0 {
			t.Fatalf("got %v after %q", err, s.seen)
		}
	}
	permit := allow(address).permit
	c, err := r.Pinned(t.Context(), "git+"+address, p.fork, false, permit)
	must(t, err)
	holds(t, c, "who", "fork")
	if got := unpack(t, c).git(t, "rev-parse", "HEAD"); got != p.fork || s.count(canary) != 0 {
		t.Errorf("got %s; the server saw %q", got, s.seen)
	}
	_, err = r.Pinned(t.Context(), address, strings.Repeat("1", 40), false, permit)
	fails(t, err, "has no commit")
	_, err = r.Pinned(t.Context(), address, "main", false, permit)
	isInputError(t, err, "full ID")

	config, err := r.GitConfig()
	if n := strings.Count(string(config), "bare = true"); err != nil || n != len(r.stores()) || n < 2 {
		t.Errorf("GitConfig has %d repositories, %v", n, err)
	}
	lower(t, &limits.fetchBytes, r.diskUse())
	_, err = r.Pinned(t.Context(), address, p.main, false, permit)
	isInputError(t, err, "over the limit")
}

func TestPinnedOverTheGitProtocol(t *testing.T) {
	isolate(t)
	p := newProject(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			socket, _ := conn.(*net.TCPConn).File()
			defer socket.Close()
			daemon := exec.CommandContext(t.Context(), "git", "daemon", "--inetd", "--log-destination=none", "--export-all", "--base-path="+string(p.dir))
			daemon.Stdin, daemon.Stdout = socket, socket
			_ = daemon.Run()
		}
	}()
	address := fmt.Sprintf("git://git.invalid:%d/.git", listener.Addr().(*net.TCPAddr).Port)
	c, err := emptyCheck(t).Pinned(t.Context(), address, p.main, false, allow(address).permit)
	must(t, err)
	holds(t, c, "who", "main")
}

func TestCredentialsAreSentOnlyForTheBasesURLs(t *testing.T) {
	isolate(t)
	p := newProject(t)
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("u:"+token))
	for _, kind := range []string{"token", "target", "helper", "netrc", "header", "variable", "insteadOf", "cookie"} {
		t.Run(kind, func(t *testing.T) {
			home := dir(isolate(t))
			s := &server{password: token}
			if kind == "cookie" {
				s = &server{intercept: func(w http.ResponseWriter, r *http.Request) bool {
					if r.Header.Get("Cookie") == "" {
						w.WriteHeader(http.StatusForbidden)
					}
					return r.Header.Get("Cookie") == ""
				}}
			}
			req := Request{Target: s.start(t, p.dir).repo(), Trusted: true}
			switch kind {
			case "token":
				req.Token, req.TokenHosts = token, s.listed()
			case "target":
				req.Target = withUser(s.repo(), "u:"+token)
			case "helper":
				home.git(t, "config", "--global", "credential.helper", "store")
				home.write(t, ".git-credentials", withUser(s.url, "u:"+token)+"\n")
			case "netrc":
				home.write(t, ".netrc", "machine 127.0.0.1 login u password "+token+"\n")
			case "header":
				home.git(t, "config", "--global", "http."+s.url+".extraHeader", basic)
			case "variable":
				t.Setenv("GIT_CONFIG_COUNT", "1")
				t.Setenv("GIT_CONFIG_KEY_0", "http.extraHeader")
				t.Setenv("GIT_CONFIG_VALUE_0", basic)
			case "insteadOf":
				home.git(t, "config", "--global", "url."+withUser(s.url, "u:"+token)+".insteadOf", s.url)
			case "cookie":
				home.write(t, "cookies", "127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t"+token+"\n")
				home.git(t, "config", "--global", "http.cookieFile", home.path("cookies"))
			}
			r, permit := fetch(t, req), allow(s.url).permit
			sent, canaries := s.count(token), s.count(canary)
			_, err := r.Pinned(t.Context(), s.repo(), p.main, false, permit)
			if fails(t, err, "only for URLs that the base uses"); s.count(token) != sent || s.count(canary) != canaries {
				t.Errorf("an anonymous fetch carried a secret: %q", s.seen)
			}
			r.req.Trusted = false
			_, err = r.Pinned(t.Context(), s.repo(), p.main, true, permit)
			if fails(t, err, "--trust"); s.count(token) != sent || s.count(canary) != canaries {
				t.Errorf("a base that nobody vouches for got a secret: %q", s.seen)
			}
			r.req.Trusted = true
			c, err := r.Pinned(t.Context(), s.repo(), p.release, true, permit)
			must(t, err)
			// Git sends a header that is set for one URL in place of those that are set for all.
			if holds(t, c, "who", "refs/heads/release"); s.count(canary) == canaries && kind != "header" {
				t.Error("the canary stayed behind")
			}
			noSecretsUnder(t, r.req.Dir)

			if kind == "token" || kind == "target" {
				other := (&server{password: token}).start(t, p.dir)
				if _, err := r.Pinned(t.Context(), other.repo(), p.main, true, allow(other.url).permit); err == nil || other.count(token) != 0 {
					t.Errorf("got %v; another origin saw %q", err, other.seen)
				}
			}
		})
	}
}

func TestSSHIsTriedAsHTTPSFirst(t *testing.T) {
	home := dir(isolate(t))
	p, r := newProject(t), emptyCheck(t)
	// This ssh connects to nothing.
	must(t, os.WriteFile(home.path("ssh"), fmt.Appendf(nil, "#!/bin/sh\ntouch %s\nexec git upload-pack %s\n", home.path("ran"), p.dir), 0o755))
	t.Setenv("GIT_SSH_COMMAND", home.path("ssh"))
	home.git(t, "config", "--global", "url.git@other.invalid:.insteadOf", "https://other.invalid/")

	g := allow("ssh://git.invalid:22", "ssh://other.invalid:22")
	for _, address := range []string{"git@git.invalid:o/r.git", "https://other.invalid/o/r.git"} {
		if _, err := r.Pinned(t.Context(), address, p.main, false, g.permit); !errors.Is(err, errNotAllowed) || exists(home.path("ran")) {
			t.Fatalf("got %v, or ssh ran", err)
		}
	}
	c, err := r.Pinned(t.Context(), "git@git.invalid:o/r.git", p.main, true, g.permit)
	must(t, err)
	holds(t, c, "who", "main")
	if want := []string{"git.invalid:443", "other.invalid:443", "git.invalid:443", "git.invalid:22"}; !slices.Equal(g.asked, want) {
		t.Errorf("the Permit was asked about %q, want %q", g.asked, want)
	}

	// A rule and a CA that hold no credential apply to an anonymous fetch too.
	s := (&server{tls: true}).start(t, p.dir)
	home.git(t, "config", "--global", "url."+s.url+"/.insteadOf", "https://git.invalid/")
	home.git(t, "config", "--global", "http.sslCAInfo", p.path(".git/ca.pem"))
	c, err = r.Pinned(t.Context(), "git+ssh://git@git.invalid/o/r.git", p.fork, false, allow(s.url).permit)
	must(t, err)
	holds(t, c, "who", "fork")
}

func TestPinnedFollowsRedirectsOnlyOnTheServer(t *testing.T) {
	home := dir(isolate(t))
	p, r := newProject(t), emptyCheck(t)
	other := (&server{}).start(t, p.dir)
	s := (&server{intercept: func(w http.ResponseWriter, r *http.Request) bool {
		for prefix, to := range map[string]string{"/o/r.git/renamed": "/o/r.git", "/o/r.git/gone": other.repo()} {
			if rest, ok := strings.CutPrefix(r.RequestURI, prefix); ok {
				http.Redirect(w, r, to+rest, http.StatusMovedPermanently)
				return true
			}
		}
		return false
	}}).start(t, p.dir)
	home.git(t, "config", "--global", "http."+s.url+".followRedirects", "true")
	for _, authorized := range []bool{false, true} {
		c, err := r.Pinned(t.Context(), s.repo()+"/renamed", p.main, authorized, allow(s.url).permit)
		must(t, err)
		holds(t, c, "who", "main")
		_, err = r.Pinned(t.Context(), s.repo()+"/gone", p.main, authorized, allow(s.url, other.url).permit)
		if fails(t, err, "redirects to another server"); other.count("") != 0 {
			t.Errorf("the other server saw %q", other.seen)
		}
	}
}
