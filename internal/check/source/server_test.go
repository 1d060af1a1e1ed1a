package source

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// A server is git http-backend, serving one repository as /o/r.git, and a forge's API under /api/.
type server struct {
	password  string // of Basic authentication; empty lets anyone in
	api       string // the answer; empty is a 404
	tls       bool
	intercept func(http.ResponseWriter, *http.Request) bool // sees each admitted request, and says if it answered

	url  string
	mu   sync.Mutex
	seen []string // "PATH PASSWORD-OR-BEARER CANARY" of each request
}

func (s *server) start(t *testing.T, repo dir) *server {
	t.Helper()
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Root: "/o/r.git", Stderr: io.Discard,
		Logger:     log.New(io.Discard, "", 0),
		Env:        []string{"GIT_PROJECT_ROOT=" + repo.path(".git"), "GIT_HTTP_EXPORT_ALL=1"},
		InheritEnv: []string{"HOME", "GIT_CONFIG_NOSYSTEM"}}
	ts := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, secret, basic := r.BasicAuth()
		if !basic {
			secret = r.Header.Get("Authorization")
		} else if secret == "" {
			secret = user
		}
		s.mu.Lock()
		s.seen = append(s.seen, fmt.Sprintf("%s %s %s", r.URL.Path, secret, r.Header.Get("X-Cordon-Canary")))
		s.mu.Unlock()
		switch {
		case strings.HasPrefix(r.URL.Path, "/api/") && s.api != "":
			_, _ = fmt.Fprint(w, s.api)
		case !strings.HasPrefix(r.URL.Path, "/o/r.git/"):
			http.NotFound(w, r)
		case s.password != "" && secret != s.password:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "refused "+secret+" \x1b[2J"+r.Header.Get("X-Cordon-Canary"), http.StatusUnauthorized)
		case s.intercept == nil || !s.intercept(w, r):
			backend.ServeHTTP(w, r)
		}
	}))
	ts.Config.ErrorLog = backend.Logger
	t.Cleanup(ts.Close)
	if s.tls {
		ts.StartTLS()
		repo.write(t, ".git/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ts.Certificate().Raw})))
	} else {
		ts.Start()
	}
	s.url = ts.URL
	return s
}

func (s *server) repo() string { return s.url + "/o/r.git" }

// listed is TokenHosts with this server alone.
func (s *server) listed() []string { return []string{s.url} }

// count returns how many requests had text in their record.
func (s *server) count(text string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.seen {
		if strings.Contains(request, text) {
			n++
		}
	}
	return n
}

func gitHubAnswer(branch, head, cloneURL string) string {
	return fmt.Sprintf(`{"head": {"sha": %q}, "base": {"ref": %q, "repo": {"clone_url": %q}}}`, head, branch, cloneURL)
}

func withUser(address, user string) string { return strings.Replace(address, "://", "://"+user+"@", 1) }
