package e2b

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strconv"

	"cordon/internal/api"
	"cordon/internal/api/input"
	"cordon/internal/plain"
)

// failure is the body of every error. The SDK reads the status from it.
type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (f *failure) Error() string { return f.Message }

func failureOf(err error) *failure {
	f, ok := errors.AsType[*failure](err)
	if !ok {
		e := api.AsError(err)
		f = &failure{api.Statuses[e.Code], e.Message}
	}
	return &failure{f.Code, plain.Line(f.Message, 2000)}
}

// handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (s *Server) answer(serve handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		if err == nil {
			return
		}
		f := failureOf(s.Sandboxes.Explain(err))
		if f.Code == http.StatusInternalServerError && r.Context().Err() == nil {
			s.Log.Error("a request failed", "error", err)
		} else if f.Code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "5")
		}
		_ = reply(w, f.Code, f)
	})
}

// reply is a handler's last word. A client that has gone is no error.
func reply(w http.ResponseWriter, status int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body)
	}
	return nil
}

// done answers for a call that gives nothing back.
func done(w http.ResponseWriter, err error) error {
	if err != nil {
		return err
	}
	return reply(w, http.StatusNoContent, nil)
}

func withBody[T any](s *Server, serve func(http.ResponseWriter, *http.Request, T) error) handler {
	read := bodyReader[T](s)
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := read(w, r)
		if err != nil {
			return err
		}
		return serve(w, r, body)
	}
}

// bodyReader holds a JSON body to the tags of T. A field that T lacks is refused, since it may be a rule.
func bodyReader[T any](s *Server) func(http.ResponseWriter, *http.Request) (T, error) {
	schema := s.schemas.Schema(reflect.TypeFor[T](), true, "")
	return func(w http.ResponseWriter, r *http.Request) (body T, _ error) {
		text, err := input.Read(w, r)
		if err != nil {
			return body, err
		}
		var value any
		_ = json.Unmarshal(text, &value) // Read has found it to be JSON.
		if err := input.Validate(s.schemas, schema, value); err != nil {
			return body, err
		}
		// From what was checked, since a field that came twice would otherwise be merged.
		text, _ = json.Marshal(value)
		if err := json.Unmarshal(text, &body); err != nil {
			return body, api.Errorf(api.Invalid, "body: %v", err)
		}
		return body, nil
	}
}

// number reads a parameter of the query.
func number(r *http.Request, name string, otherwise, least, most int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, api.Errorf(api.Invalid, "%s: expected a whole number from %d to %d", name, least, most)
	}
	return n, nil
}
