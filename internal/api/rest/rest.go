// Package rest serves the REST routes. It checks each request against the OpenAPI
// document that it makes from the routes' own types, and against its key's scopes, and holds
// no other rule.
package rest

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/felixge/httpsnoop"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/service/keys"
	"cordon/internal/service/sandboxes"
)

// Options describes a server.
type Options struct {
	// A request over the network must bear Key, which has every right, or one of Keys. It cannot bear an empty one.
	Key       string
	Keys      *keys.Ring
	Sandboxes *sandboxes.Sandboxes
	Health    func() api.Health
	// Shutdown begins to stop the service, or says why it will not.
	Shutdown func(ifIdle bool) error
	// Other gets the first look at each request. If it returns a handler, that one checks
	// the credentials, and the route's name is logged in place of the path.
	Other   func(*http.Request) (route string, _ http.Handler)
	Log     *slog.Logger
	Metrics *metrics.Set
}

// Server is the handler of every route.
type Server struct {
	Options
	mux *http.ServeMux
	api huma.API
	// open holds the patterns that ask for no key.
	open map[string]bool
	// inFlight counts the requests being served, and lastEnded is in Unix nanoseconds.
	inFlight, lastEnded atomic.Int64
}

// New serves the sandboxes. Further routes are added before the first request.
func New(options Options) *Server {
	s := &Server{Options: options, mux: http.NewServeMux(), open: map[string]bool{"GET /healthz": true}}
	s.lastEnded.Store(time.Now().UnixNano())
	config := huma.DefaultConfig("cordon", "1")
	config.CreateHooks, config.DocsPath, config.SchemasPath, config.RejectUnknownQueryParameters = nil, "", "", true
	config.Security = []map[string][]string{{"key": {}}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	config.OnAddOperation = append(config.OnAddOperation, stateScopes)
	s.api = humago.New(s.mux, config)
	s.serveItself()
	s.serveKeys()
	s.serveSandboxes()
	s.serveCommands()
	s.serveFiles()
	s.serveSaved()
	s.serveVolumes()
	s.servePorts()
	s.serveTemplates()
	return s
}

// Mount serves another protocol at a path, to the keys that scopesOf names.
func (s *Server) Mount(path string, handler http.Handler) { s.mux.Handle(path, handler) }

// MountOpen serves a pattern such as "POST /hooks/github" to callers with no key. The
// handler checks credentials of its own, or has nothing to protect.
func (s *Server) MountOpen(pattern string, handler http.Handler) {
	s.mux.Handle(pattern, handler)
	s.open[pattern] = true
}

// QuietFor is how long it has been since a request was last being served.
func (s *Server) QuietFor() time.Duration {
	if s.inFlight.Load() > 0 {
		return 0
	}
	return time.Since(time.Unix(0, s.lastEnded.Load()))
}

func (s *Server) serveItself() {
	health := operation("GET /healthz", "health", "Say that the service is ready, or answer 503 while its disk is full")
	health.Security = []map[string][]string{{}}
	handle(s, health, func(ctx context.Context, _ *struct{}) (api.Health, error) {
		state := s.Health()
		// Only what sends a service its work asks over the network. The command line must still get in, to make room.
		if err := s.Sandboxes.CheckDisk(); err != nil && state.Status == "ok" && !isLocal(ctx) {
			return state, api.Errorf(api.Unavailable, "not ready: %v", err)
		}
		return state, nil
	})

	handle(s, operation("POST /v1/shutdown", "shutdown", "Delete every sandbox and stop the service"), func(_ context.Context, in *struct {
		IfIdle bool `query:"if_idle" doc:"Stop only a service that was started on demand and has no work."`
	}) (api.Health, error) {
		err := s.Shutdown(in.IfIdle)
		return s.Health(), err
	})

	stream(s, operation("GET /metrics", "metrics", "Report metrics for Prometheus"), "text/plain; version=0.0.4", nil,
		func(_ context.Context, _ *struct{}, w *streamWriter) error {
			s.Metrics.WritePrometheus(w)
			metrics.WriteProcessMetrics(w)
			metrics.WriteFDMetrics(w)
			return nil
		})
}

// ServeHTTP implements http.Handler. Its log has no query, header or body, where secrets travel.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.inFlight.Add(1)
	defer s.inFlight.Add(-1)
	defer func() { s.lastEnded.Store(time.Now().UnixNano()) }()
	r, done := keys.Watch(w, r)
	defer done()
	_, pattern := s.mux.Handler(r)
	path, other := plain.Line(r.URL.Path, 300), http.Handler(nil)
	if s.Other != nil {
		if route, handler := s.Other(r); handler != nil {
			pattern, path, other = route, route, handler
		}
	}
	// What a sandbox wrote must never be taken for a page of this origin.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	served := httpsnoop.CaptureMetricsFn(w, func(w http.ResponseWriter) {
		if other != nil {
			other.ServeHTTP(w, r)
		} else if s.open[pattern] {
			s.mux.ServeHTTP(w, r)
		} else if err := s.admit(r, pattern); err != nil {
			writeFailure(w, failureOf(err))
		} else if pattern == "" {
			s.refuseRoute(w, r)
		} else {
			s.mux.ServeHTTP(w, r)
		}
	})
	s.Metrics.GetOrCreateCounter(fmt.Sprintf(`cordon_http_requests_total{route=%q,status="%d"}`, pattern, served.Code)).Inc()
	s.Metrics.GetOrCreatePrometheusHistogram(fmt.Sprintf(`cordon_http_request_seconds{route=%q}`, pattern)).Update(served.Duration.Seconds())
	level := slog.LevelInfo
	if pattern == "GET /healthz" || pattern == "GET /metrics" || (strings.HasPrefix(path, workPrefix) && served.Code < http.StatusBadRequest) {
		level = slog.LevelDebug
	}
	facts := []any{"method", plain.Line(r.Method, 20), "path", path, "status", served.Code, "duration_ms", served.Duration.Milliseconds()}
	if key := keys.Of(r.Context()); key != nil {
		facts = append(facts, "key", key.Name)
	}
	s.Log.Log(r.Context(), level, "request", facts...)
}

// refuseRoute answers in JSON where the mux would in plain text.
func (s *Server) refuseRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	refusal := failureOf(api.Errorf(api.NotFound, "there is no route %.20s %.200q; /openapi.json lists them", r.Method, r.URL.Path))
	if len(allowed) > 0 {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		refusal.status = http.StatusMethodNotAllowed
	}
	writeFailure(w, refusal)
}
