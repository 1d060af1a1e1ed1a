package rest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"cordon/internal/api"
)

// operation takes a route such as "GET /healthz".
func operation(route, id, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, DefaultStatus: http.StatusOK}
}

func created(op huma.Operation) huma.Operation {
	op.DefaultStatus = http.StatusCreated
	return op
}

// handle adds a route that answers with one JSON value. I is an input as huma takes it.
func handle[I, O any](s *Server, op huma.Operation, serve func(context.Context, *I) (O, error)) {
	huma.Register(s.api, withBody[I](op), func(ctx context.Context, in *I) (*struct{ Body O }, error) {
		if err := s.vet(ctx, in); err != nil {
			return nil, failureOf(err)
		}
		out, err := serve(ctx, in)
		if err != nil {
			return nil, s.report(ctx, err)
		}
		return &struct{ Body O }{out}, nil
	})
}

func (s *Server) report(ctx context.Context, err error) *failure {
	err = s.Sandboxes.Explain(err)
	if api.Is(err, api.Internal) && ctx.Err() == nil {
		s.Log.Error("a request failed", "error", err)
	}
	return failureOf(err)
}

// The kinds of stream.
const (
	jsonLines  = "application/x-ndjson"
	exactBytes = "application/octet-stream"
)

// stream adds a route that answers as it goes. line is a value of the type on
// each line, or nil for bytes. An error after the first write breaks the
// connection, so that a part never passes for the whole.
func stream[I any](s *Server, op huma.Operation, kind string, line any, serve func(context.Context, *I, *streamWriter) error) {
	schemas := s.api.OpenAPI().Components.Schemas
	content := &huma.MediaType{}
	if line != nil {
		content.Schema = schemas.Schema(reflect.TypeOf(line), true, "")
	}
	op.Responses = map[string]*huma.Response{
		"200": {Description: "OK", Content: map[string]*huma.MediaType{kind: content}},
	}
	huma.Register(s.api, withBody[I](op), func(ctx context.Context, in *I) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(call huma.Context) {
			_, raw := humago.Unwrap(call)
			raw.Header().Set("Content-Type", kind)
			w := &streamWriter{ResponseWriter: raw}
			if err := serve(ctx, in, w); err != nil && w.begun {
				panic(http.ErrAbortHandler)
			} else if err != nil {
				writeFailure(raw, s.report(ctx, err))
			}
		}}, nil
	})
}

type streamWriter struct {
	http.ResponseWriter
	begun bool
}

func (w *streamWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.ResponseWriter.Write(p)
}

func (w *streamWriter) flush() error {
	w.begun = true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// send writes one line at once.
func (w *streamWriter) send(line any) error {
	if err := json.NewEncoder(w).Encode(line); err != nil {
		return err
	}
	return w.flush()
}

// sendFile takes the results of a call that opens a file.
func (w *streamWriter) sendFile(f io.ReadCloser, err error) error {
	if err == nil {
		defer f.Close()
		_, err = io.Copy(w, f)
	}
	return err
}
