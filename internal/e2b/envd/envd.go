// Package envd serves, on the host, the protocol that E2B's SDK speaks to the agent
// in a sandbox: commands, terminals and files. It trusts whoever holds a sandbox's
// token with that sandbox alone, and nothing that a guest says.
package envd

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"cordon/internal/service"
)

const (
	// Port is where the SDK believes envd to listen.
	Port = "49983"
	// Version is that of E2B's envd whose features are all served.
	Version = "0.6.4"
)

// Options describes a Server.
type Options struct {
	Sandboxes *service.Sandboxes
	// Token gives a sandbox's access token. An empty one admits nobody.
	Token func(id string) string
	// Wake resumes a paused sandbox that asked for that, and otherwise does nothing.
	Wake func(ctx context.Context, id string) error
	Log  *slog.Logger
}

// Server is the handler of envd's routes, for every sandbox.
type Server struct {
	Options
	mux *http.ServeMux
}

// New serves the sandboxes.
func New(options Options) *Server { return &Server{options, http.NewServeMux()} }

// Takes reports whether a request is for envd, and not for a guest's port or another face.
func (s *Server) Takes(r *http.Request) bool {
	if port := r.Header.Get("E2b-Sandbox-Port"); port != "" {
		return port == Port
	}
	path := r.URL.Path
	return path == "/files" || path == "/health" || strings.HasPrefix(path, "/process.Process/") || strings.HasPrefix(path, "/filesystem.Filesystem/")
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }
