package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"cordon/internal/api"
	"cordon/internal/plain"
)

const (
	maxBody     = 4 << 20
	bodyTimeout = time.Minute
)

// withBody says how the operation's input takes a body: as JSON, as an Upload, or not at all.
func withBody[I any](op huma.Operation) huma.Operation {
	if body, has := reflect.TypeFor[I]().FieldByName("Body"); has {
		op.MaxBodyBytes, op.BodyReadTimeout = -1, -1
		op.Middlewares = append(op.Middlewares, func(call huma.Context, next func(huma.Context)) { readJSON(body.Type, call, next) })
	} else if _, has := reflect.TypeFor[I]().FieldByName("Upload"); has {
		op.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{exactBytes: {}}}
	}
	return op
}

// readJSON takes a body as people send it: under curl's default type, with a
// byte-order mark, or not at all.
func readJSON(request reflect.Type, call huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(call)
	_ = call.SetReadDeadline(time.Now().Add(bodyTimeout))
	raw, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	text := bytes.TrimSpace(plain.Decode(raw))
	if len(text) == 0 {
		text = []byte("{}")
	}
	switch {
	case err != nil:
		err = api.Errorf(api.Invalid, "body: it did not arrive whole within %v", bodyTimeout)
	case len(raw) > maxBody:
		// A client that is still sending would take an early answer for a broken connection.
		_, _ = io.CopyN(io.Discard, r.Body, 16*maxBody)
		err = api.Errorf(api.TooLarge, "%s: the body is larger than %d MiB", brokenField(text), maxBody>>20)
	case !json.Valid(text):
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(any)))
		err = api.Errorf(api.Invalid, "%s: the body is not JSON from byte %d on", brokenField(text), syntax.Offset)
	default:
		text, err = api.Prepare(request, text)
	}
	if err != nil {
		writeFailure(w, failureOf(err))
		return
	}
	_ = call.SetReadDeadline(time.Time{})
	r.Header.Set("Content-Type", "application/json")
	r.Body = io.NopCloser(bytes.NewReader(text))
	next(call)
}

// brokenField names the field in which a JSON object stops being one.
func brokenField(text []byte) string {
	fields := json.NewDecoder(bytes.NewReader(text))
	if open, _ := fields.Token(); open == json.Delim('{') {
		for {
			key, _ := fields.Token()
			name, isName := key.(string)
			if !isName {
				break
			} else if fields.Decode(new(json.RawMessage)) != nil {
				return plain.Line(name, 100)
			}
		}
	}
	return "body"
}

// Upload is a body of exact bytes, which is read as it comes.
type Upload struct {
	call huma.Context
}

// Resolve implements huma.Resolver.
func (u *Upload) Resolve(call huma.Context) []error {
	u.call = call
	return nil
}

func (u *Upload) Read(p []byte) (int, error) {
	if u.call.Context().Err() != nil { // A client that keeps sending meets no deadline.
		return 0, api.Errorf(api.Invalid, "body: the request was ended before it had all arrived")
	}
	n, err := u.call.BodyReader().Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = api.Errorf(api.Invalid, "body: it did not arrive whole: %v", err)
	}
	return n, err
}

// until fails a read that still waits when done closes. The caller calls stop before it returns.
func (u *Upload) until(done <-chan struct{}) (stop func()) {
	// A connection whose deadline has passed is of no use to the next request.
	u.call.SetHeader("Connection", "close")
	stopped := make(chan struct{})
	go func() {
		select {
		case <-done:
			_ = u.call.SetReadDeadline(time.Now())
			<-stopped
		case <-stopped:
		}
	}()
	return func() { stopped <- struct{}{} }
}
