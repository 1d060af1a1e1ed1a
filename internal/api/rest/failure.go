package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"cordon/internal/api"
	"cordon/internal/api/input"
	"cordon/internal/plain"
)

// failure is an api.Failure as huma takes an error.
type failure struct {
	api.Failure
	status int
}

func (f *failure) Error() string  { return f.Failure.Error.Message }
func (f *failure) GetStatus() int { return f.status }

// GetHeaders implements huma.HeadersError.
func (f *failure) GetHeaders() http.Header {
	switch f.status {
	case http.StatusTooManyRequests:
		return http.Header{"Retry-After": {"5"}}
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	}
	return nil
}

func failureOf(err error) *failure {
	e := api.AsError(err)
	return &failure{api.Failure{Error: api.Error{Code: e.Code, Message: plain.Line(e.Message, 2000)}}, api.Statuses[e.Code]}
}

func writeFailure(w http.ResponseWriter, f *failure) {
	for name, values := range f.GetHeaders() {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	_ = json.NewEncoder(w).Encode(f)
}

// huma has no other way to be given these. With loose casing, a field that came
// in two spellings would be checked in one and taken in the other.
func init() { huma.NewError, huma.ValidateStrictCasing = refusal, true }

// refusal names the fields that huma found fault with, and leaves out their
// values, which may be secret.
func refusal(status int, message string, errs ...error) huma.StatusError {
	message = cmp.Or(input.Faults(errs), message)
	if status >= http.StatusInternalServerError {
		return failureOf(errors.New(message))
	}
	return failureOf(api.Errorf(api.Invalid, "%s", message))
}
