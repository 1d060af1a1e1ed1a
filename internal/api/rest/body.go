package rest

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"cordon/internal/api"
	"cordon/internal/api/input"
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

// readJSON hands huma a body that it can take.
func readJSON(request reflect.Type, call huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(call)
	text, err := input.Read(w, r)
	if err == nil {
		text, err = api.Prepare(request, text)
	}
	if err != nil {
		writeFailure(w, failureOf(err))
		return
	}
	r.Header.Set("Content-Type", "application/json")
	r.Body = io.NopCloser(bytes.NewReader(text))
	next(call)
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
