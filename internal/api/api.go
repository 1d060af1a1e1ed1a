// Package api holds the requests and answers of the service. The tags on their
// fields are the source of the OpenAPI document, and of the checks that every
// request must pass.
package api

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
)

// Code is the kind of an Error.
type Code string

// The codes.
const (
	Invalid      Code = "invalid"
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	NotFound     Code = "not_found"
	Conflict     Code = "conflict"
	TooLarge     Code = "too_large"
	// Full means that the same request may succeed later.
	Full     Code = "full"
	DiskFull Code = "disk_full"
	Internal Code = "internal"
	// Upstream means that a server which cordon asked has failed.
	Upstream    Code = "upstream"
	Unavailable Code = "unavailable"
)

// Statuses gives each code its HTTP status.
var Statuses = map[Code]int{
	Invalid: http.StatusBadRequest, Unauthorized: http.StatusUnauthorized, NotFound: http.StatusNotFound,
	Conflict: http.StatusConflict, TooLarge: http.StatusRequestEntityTooLarge, Full: http.StatusTooManyRequests,
	DiskFull: http.StatusInsufficientStorage, Internal: http.StatusInternalServerError,
	Upstream: http.StatusBadGateway, Unavailable: http.StatusServiceUnavailable, Forbidden: http.StatusForbidden,
}

// Error is why the service refused a request, or failed at it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the Error within err, or calls err DiskFull or Internal.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	} else if noRoom.MatchString(err.Error()) {
		return &Error{Code: DiskFull, Message: "the host's disk is full: " + err.Error()}
	}
	return &Error{Code: Internal, Message: err.Error()}
}

// noRoom goes by the words, which are all that SQLite, git and the engines give.
var noRoom = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded|database or disk is full`)

// Is reports whether err is an Error with the code.
func Is(err error, code Code) bool { return err != nil && AsError(err).Code == code }

// ErrOpen is why a service does not start when its own proof reads open.
var ErrOpen = errors.New("refusing to serve, because egress is open")

// Failure is the body of every answer whose status is 400 or more.
type Failure struct {
	Error Error `json:"error"`
}

// List is the body of every answer that lists.
type List[T any] struct {
	Items []T `json:"items" nullable:"false"`
	// Dropped counts what the list had no room for.
	Dropped int `json:"dropped,omitempty"`
}

// Health is the answer of a service that takes requests.
type Health struct {
	Status  string `json:"status" enum:"ok,stopping"`
	Version string `json:"version"`
	Egress  string `json:"egress" enum:"filtered,inconclusive" doc:"The proof that the service took when it started."`
	// Settings stays off the network, since a service that has it opens no port.
	Settings map[string]string `json:"settings,omitempty" doc:"Only from a service that was started on demand: a digest of each variable that its checks obey."`
}
