package node

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/treetest"
)

type tree = treetest.Tree

var treeOf = treetest.Of

// isolate gives a test a home of its own, and none of the machine's settings.
// The home's name has a UUID, as those of CI jobs do, which npm will not print.
func isolate(t *testing.T) (home string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if lower := strings.ToLower(name); strings.HasPrefix(lower, envPrefix) || strings.HasPrefix(lower, "yarn_") || strings.HasSuffix(lower, "_proxy") || name == "NODE_EXTRA_CA_CERTS" {
			t.Setenv(name, "")
		}
	}
	home = filepath.Join(t.TempDir(), "123e4567-e89b-12d3-a456-426614174000")
	if err := os.Mkdir(home, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	t.Setenv("npm_config_globalconfig", filepath.Join(home, "global"))
	write(t, filepath.Join(home, "global"), "registry=http://127.0.0.1:1/")
	return home
}

func needNpm(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// server is a registry, and a network on which every name and address leads to it.
type server struct {
	*httptest.Server
	mu sync.Mutex
	// seen holds the address and the credential of each request.
	seen []string
}

func newServer(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, strings.TrimSpace(r.Host+r.RequestURI+" "+r.Header.Get("Authorization")))
		s.mu.Unlock()
		handler(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

func (s *server) Own() ([]netip.Addr, error) { return nil, nil }

func (s *server) Resolve(context.Context, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
}

func (s *server) Dial(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", s.Listener.Addr().String())
}

func (s *server) drain() (seen []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, s.seen = s.seen, nil
	return seen
}

const gzipMagic = "\x1f\x8b"

// archive answers with a tarball that says where it was found.
func archive(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, gzipMagic+r.URL.Path) }

// guest asks the mirror as a sandbox would.
type guest struct {
	*mirror.Mirror
	handler http.Handler
}

// newGuest takes the host's settings as text, which spares running npm.
func newGuest(t *testing.T, s *server, settings string, locked map[string]Package, trusted ...string) guest {
	m := mirror.New(s, func(pkg string) bool { return slices.Contains(trusted, pkg) })
	t.Cleanup(m.Close)
	g := &registry{mirror: m, locked: locked, slots: make(chan struct{}, 1), upstream: sync.OnceValues(parseNpmrc([]byte(settings)).upstream)}
	return guest{m, mirror.ReadOnly(g.serve)}
}

func (g guest) get(target string) (status int, body string) {
	w := httptest.NewRecorder()
	g.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w.Code, w.Body.String()
}

func (g guest) problems() string { return strings.Join(g.Problems(), "\n") }

func recipeFor(t *testing.T, head, base ecosystem.Tree, headLock []Locked, read ReadLock) *ecosystem.Recipe {
	t.Helper()
	project := ecosystem.Project{Head: head, Base: base, BaseChoosesRegistry: true, Dir: ".", Prefixes: map[string]string{"node": "/node"}}
	recipe, err := NewRecipe(t.Context(), project, ".", headLock, read)
	if err != nil {
		t.Fatal(err)
	}
	return recipe
}

func lockOf(entries ...Locked) ReadLock {
	return func(context.Context, ecosystem.Tree) ([]Locked, error) { return entries, nil }
}

func from(host, name string) Locked {
	pkg := Package{name, "1.0.0"}
	return Locked{Package: pkg, Source: "https://" + host + "/" + pkg.tarballPath()}
}
