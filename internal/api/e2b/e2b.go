// Package e2b serves E2B's protocol over the service's sandboxes: the control plane,
// and the way to envd and to a guest's ports. It trusts whoever holds the key, though
// not to send sound requests, the holder of a token with what that token is for, and
// nothing that a guest says. What cordon cannot honour is refused, never ignored.
package e2b

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/sync/singleflight"

	"cordon/internal/api"
	"cordon/internal/api/e2b/envd"
	"cordon/internal/service/keys"
	"cordon/internal/service/sandboxes"
)

// Options describes a Server.
type Options struct {
	// A request to the control plane must bear Key, or one of Keys that is for sandboxes.
	Key  string
	Keys *keys.Ring
	// Secret is what tokens are derived from, so that none has to be stored.
	Secret string
	// Domain follows PORT-ID in the host name of a guest's port.
	Domain    string
	Sandboxes *sandboxes.Sandboxes
	Log       *slog.Logger
}

// Server finds the handler for each request that is E2B's.
type Server struct {
	Options
	mux     *http.ServeMux
	schemas huma.Registry
	envd    *envd.Server
	visits  visits
	builds  builds
	// interpreting joins the requests that start one sandbox's code interpreter.
	interpreting singleflight.Group
}

// New serves the sandboxes.
func New(options Options) *Server {
	s := &Server{Options: options, mux: http.NewServeMux(), schemas: huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)}
	s.envd = envd.New(envd.Options{Sandboxes: s.Sandboxes, Log: s.Log, Wake: s.wake, Holds: func(ctx context.Context, id string, proves func(string) bool) bool {
		return s.holds(ctx, forEnvd, id, proves)
	}})
	s.serveSandboxes()
	s.serveSnapshots()
	s.serveVolumes()
	s.serveTemplates()
	s.refuse("/secrets", "cordon stores no secrets; give a sandbox its own, as headers in network.rules")
	for _, path := range []string{"/sandboxes", "/v2/sandboxes", "/snapshots", "/volumes", "/templates", "/v2/templates", "/v3/templates"} {
		s.refuse(path, "cordon does not serve this part of E2B's API")
	}
	return s
}

// refuse answers for whatever no route takes, at a path and beneath it.
func (s *Server) refuse(path, why string) {
	for _, pattern := range []string{path, path + "/"} {
		s.keyed(pattern, func(_ http.ResponseWriter, r *http.Request) error {
			return &failure{http.StatusNotImplemented, r.Method + " " + r.URL.Path + ": " + why}
		})
	}
}

const (
	idHeader   = "E2b-Sandbox-Id"
	portHeader = "E2b-Sandbox-Port"
)

// guestHost matches a port of a sandbox by its ID under any domain, and namedHost by its name under the service's.
var (
	guestHost = regexp.MustCompile(`^([0-9]{1,5})-(sbx[a-z2-7]{17})\.`)
	namedHost = regexp.MustCompile(`^([0-9]{1,5})-([A-Za-z0-9][\w.-]*)$`)
)

// guestOf returns nil unless a host is a guest's origin.
func (s *Server) guestOf(host string) []string {
	if named := guestHost.FindStringSubmatch(strings.ToLower(host)); named != nil {
		return named
	}
	host = (&url.URL{Host: host}).Hostname()
	for _, domain := range []string{"localhost", (&url.URL{Host: s.Domain}).Hostname()} {
		if at := len(host) - len(domain) - 1; at > 0 && strings.EqualFold(host[at:], "."+domain) {
			return namedHost.FindStringSubmatch(host[:at])
		}
	}
	return nil
}

// Route returns a handler that checks its own credentials, or nil for a request that
// is not E2B's. The name is the route's, and has nothing in it that a caller chose.
func (s *Server) Route(r *http.Request) (name string, _ http.Handler) {
	// The host decides first, and whatever its domain, so that nothing but the guest ever answers on a guest's origin.
	if named := s.guestOf(r.Host); named != nil {
		r.Header.Set(portHeader, named[1])
		r.Header.Set(idHeader, named[2])
	}
	if s.envd.Takes(r) {
		return "envd", s.envd
	} else if r.Header.Get(portHeader) != "" {
		return "port", s.answer(s.visit)
	} else if _, pattern := s.mux.Handler(r); pattern != "" {
		return pattern, s.mux
	}
	return "", nil
}

// What a token is for.
const (
	forEnvd    = "envd"
	forTraffic = "traffic"
	forVolume  = "volume"
	forFiles   = "files"
)

// tokenPrefix lets any token be known for one, and kept from a guest.
const tokenPrefix = "cordon_token_"

// token depends on the main key and on the key that asked, so that a new main key withdraws
// all that was given out, and revoking another key withdraws what that one got.
func (s *Server) token(key *keys.Key, purpose, id string) string {
	if s.Key == "" || s.Secret == "" || !key.Has(api.ScopeSandboxes) {
		return ""
	} else if key != keys.Main {
		purpose = key.ID + "/" + purpose
	}
	mac := hmac.New(sha256.New, []byte(s.Secret+s.Key))
	mac.Write([]byte(purpose + ":" + id))
	return tokenPrefix + hex.EncodeToString(mac.Sum(nil)[:24])
}

// holds reports whether a request proves to have any key's token, and admits it with that key.
func (s *Server) holds(ctx context.Context, purpose, id string, proves func(token string) bool) bool {
	for _, key := range append([]*keys.Key{keys.Main}, s.Keys.All()...) {
		if token := s.token(key, purpose, id); token != "" && proves(token) {
			keys.Admit(ctx, key)
			return true
		}
	}
	return false
}

// is takes the same time wherever a token differs from the one given.
func is(given string) func(token string) bool {
	return func(token string) bool { return hmac.Equal([]byte(given), []byte(token)) }
}

// keyed adds a route that needs a key for sandboxes.
func (s *Server) keyed(pattern string, serve handler) {
	s.mux.Handle(pattern, s.answer(func(w http.ResponseWriter, r *http.Request) error {
		key := s.Keys.Bearer(r.Header.Get("X-Api-Key"), s.Key)
		if key == nil {
			return api.Errorf(api.Unauthorized, "the key is wrong or missing, or was revoked; set E2B_API_KEY to a key of the service")
		}
		keys.Admit(r.Context(), key)
		if err := key.Need(api.ScopeSandboxes); err != nil {
			return err
		}
		return serve(w, r)
	}))
}
