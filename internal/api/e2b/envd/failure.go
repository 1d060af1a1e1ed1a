package envd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"cordon/internal/api"
	"cordon/internal/plain"
)

// code is a kind of failure: its name in the Connect protocol, and its HTTP status.
type code struct {
	name   string
	status int
}

var (
	invalid         = code{"invalid_argument", http.StatusBadRequest}
	unauthenticated = code{"unauthenticated", http.StatusUnauthorized}
	forbidden       = code{"permission_denied", http.StatusForbidden}
	notFound        = code{"not_found", http.StatusNotFound}
	exists          = code{"already_exists", http.StatusConflict}
	unready         = code{"failed_precondition", http.StatusBadRequest}
	tooLarge        = code{"invalid_argument", http.StatusRequestEntityTooLarge}
	wrongType       = code{"invalid_argument", http.StatusUnsupportedMediaType}
	exhausted       = code{"resource_exhausted", http.StatusTooManyRequests}
	// The SDK would take resource_exhausted for a rate limit.
	diskFull      = code{"internal", http.StatusInsufficientStorage}
	internal      = code{"internal", http.StatusInternalServerError}
	unimplemented = code{"unimplemented", http.StatusNotImplemented}
	unavailable   = code{"unavailable", http.StatusBadGateway}
	overdue       = code{"deadline_exceeded", http.StatusGatewayTimeout}
	canceled      = code{"canceled", 499}
)

var codes = map[api.Code]code{
	api.Invalid: invalid, api.NotFound: notFound, api.Conflict: unavailable, api.TooLarge: tooLarge,
	api.Full: exhausted, api.DiskFull: diskFull, api.Unavailable: unavailable, api.Forbidden: forbidden,
}

type failure struct {
	code
	message string
}

func (f *failure) Error() string { return f.message }

// MarshalJSON gives the Connect protocol's form.
func (f *failure) MarshalJSON() ([]byte, error) {
	return json.Marshal(object{"code": f.name, "message": f.message})
}

func failf(c code, format string, args ...any) *failure {
	return &failure{c, plain.Line(fmt.Sprintf(format, args...), 2000)}
}

var errNotRunning = failf(unavailable, "the sandbox is not running: it is paused, was killed, or never existed")

// running tells a sandbox that has gone from a file or a process that has.
func (c *call) running() bool {
	info, err := c.find(c.sandbox.ID)
	return err == nil && info.Status == api.Running
}

func (c *call) failureOf(err error) *failure {
	f, ours := errors.AsType[*failure](err)
	kind, known := codes[api.AsError(c.Sandboxes.Explain(err)).Code]
	switch {
	case ours:
		return f
	case errors.Is(err, context.DeadlineExceeded):
		return failf(overdue, "the call's time is up")
	case c.r.Context().Err() != nil:
		return failf(canceled, "the client has gone")
	case !c.running():
		return errNotRunning
	case !known:
		kind = internal
		c.Log.Warn("an envd call failed", "path", c.r.URL.Path, "sandbox", c.sandbox.ID, "error", plain.Line(err.Error(), 500))
	}
	return failf(kind, "%v", err)
}

// refuse gives the code as a name on an RPC, and as a number elsewhere, as the SDK reads them.
func (c *call) refuse(f *failure) {
	var body any = object{"code": f.status, "message": f.message}
	if isRPC(c.r) && f.code != unavailable {
		body = f
	}
	c.w.Header().Del("Content-Disposition")
	_ = c.reply(f.status, body)
}

func (c *call) reply(status int, body any) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	return json.NewEncoder(c).Encode(body)
}
