// Package envd serves, on the host, the protocol that E2B's SDK speaks to the agent
// in a sandbox: commands, terminals and files. It trusts whoever holds a sandbox's
// token with that sandbox alone, and nothing that a guest says.
package envd

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/sandboxes"
)

const (
	// Port is where the SDK believes envd to listen.
	Port = "49983"
	// Version is that of E2B's envd whose features are all served.
	Version = "0.6.4"
)

// Options describes a Server.
type Options struct {
	Sandboxes *sandboxes.Sandboxes
	// Holds reports whether a request proves to have any of a sandbox's access tokens.
	Holds func(ctx context.Context, id string, proves func(token string) bool) bool
	// Wake resumes a paused sandbox that asked for that, and otherwise does nothing.
	Wake func(ctx context.Context, id string) error
	Log  *slog.Logger
}

// Server is the handler of envd's routes, for every sandbox.
type Server struct {
	Options
	routes map[string]func(*call) error
	// patience is how long a client may neither read nor send while it is waited for. Then it is cut off.
	patience time.Duration
	queues   queues
	// watchers go by their sandbox's ID and their own.
	watchers sync.Map
}

// New serves the sandboxes.
func New(options Options) *Server {
	const process, filesystem = "POST /process.Process/", "POST /filesystem.Filesystem/"
	s := &Server{Options: options, patience: time.Minute, queues: queues{all: map[any]*queue{}}}
	s.routes = map[string]func(*call) error{
		"GET /files": queued(download), "POST /files": queued(upload),

		process + "Start": streaming(start), process + "Connect": streaming(connect), process + "List": unary(list),
		process + "SendInput": unary(sendInput), process + "CloseStdin": unary(closeStdin),
		process + "SendSignal": unary(sendSignal), process + "Update": unary(update),

		filesystem + "Stat": queued(unary(stat)), filesystem + "MakeDir": queued(unary(makeDir)), filesystem + "Move": queued(unary(move)),
		filesystem + "ListDir": queued(unary(listDir)), filesystem + "Remove": queued(unary(remove)),
		filesystem + "WatchDir": streaming(watchDir), filesystem + "CreateWatcher": unary(createWatcher),
		filesystem + "GetWatcherEvents": unary(watcherEvents), filesystem + "RemoveWatcher": unary(removeWatcher),
	}
	return s
}

// Takes reports whether a request is for envd, and not for a guest's port or another face.
func (s *Server) Takes(r *http.Request) bool {
	if port := r.Header.Get("E2b-Sandbox-Port"); port != "" {
		return port == Port
	}
	return r.URL.Path == "/files" || r.URL.Path == "/health" || isRPC(r)
}

func isRPC(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/process.Process/") || strings.HasPrefix(r.URL.Path, "/filesystem.Filesystem/")
}

// call is one request. Its Read and Write are those of the body and the answer, with the server's patience.
type call struct {
	*Server
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// sandbox and user are set once the request is admitted.
	sandbox api.Sandbox
	user    string
	// answering is set once the status has gone.
	answering bool
}

// ServeHTTP implements http.Handler. It cuts off an answer that it cannot finish, by a panic with http.ErrAbortHandler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// What a sandbox wrote must never be taken for a page of this origin.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
	w.Header().Set("Cache-Control", "no-store")
	c := &call{Server: s, w: w, r: r, ctx: r.Context()}
	if err := c.serve(); err != nil && c.answering {
		panic(http.ErrAbortHandler)
	} else if err != nil {
		c.refuse(c.failureOf(err))
	}
}

func (c *call) serve() error {
	route := c.r.Method + " " + c.r.URL.Path
	if route == "GET /health" {
		// It wakes nothing, since the SDK asks whenever a pause has cut a stream.
		if info, err := c.find(c.r.Header.Get(idHeader)); err != nil || info.Status != api.Running {
			return errNotRunning
		}
		c.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if err := c.admit(); err != nil {
		return err
	} else if c.routes[route] == nil {
		return failf(unimplemented, "cordon does not serve %.100q of envd", route)
	}
	return c.routes[route](c)
}

func (c *call) tree() sandboxes.Tree { return c.Sandboxes.Files.Tree(c.sandbox.ID, c.user) }

func (c *call) Read(p []byte) (int, error) {
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(c.patience))
	if err := c.r.Context().Err(); err != nil { // The new deadline has undone that of a revoked key.
		return 0, err
	}
	n, err := c.r.Body.Read(p)
	if err == nil || err == io.EOF {
		_ = control.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (c *call) Write(p []byte) (int, error) {
	c.answering = true
	// The server lifts the deadline when the request ends.
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(c.patience))
	if err := c.r.Context().Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}
