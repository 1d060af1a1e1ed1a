package rest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"cordon/internal/api"
	"cordon/internal/report/note"
)

const (
	inferPath   = "/v1/infer/chat/completions"
	eventStream = "text/event-stream"
	// maxCompletion bounds a whole answer, or one line of a stream.
	maxCompletion = 32 << 20
)

// chatRequest keeps each value as it was written, so that no number is rounded.
type chatRequest map[string]json.RawMessage

// Schema implements huma.SchemaProvider.
func (chatRequest) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeObject, AdditionalProperties: true, Description: "OpenAI's request. Every field but model passes through untouched.",
		Properties: map[string]*huma.Schema{
			"model":    {Type: huma.TypeString, Description: "A name that starts with b3os/ means CORDON_MODEL."},
			"messages": {Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeObject}},
			"stream":   {Type: huma.TypeBoolean},
		},
	}
}

// relay passes chat completions between a caller and the model server. No header
// crosses it in either direction, so neither side learns the other's key.
type relay struct {
	note.Model
	// key matches the model's key, or is nil if there is none.
	key *regexp.Regexp
}

// ServeInfer adds the route that asks the model server.
func (s *Server) ServeInfer(model note.Model) {
	op := operation("POST "+inferPath, "chatCompletions", "Ask the model server for a chat completion")
	op.SkipValidateBody = true // That is for the model server.
	stream(s, op, eventStream, nil, relay{model, spellings(strings.TrimSpace(model.Key))}.serve)
	answers, object := s.api.OpenAPI().Paths[inferPath].Post.Responses, &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeObject}}
	answers["200"].Content["application/json"] = object
	answers["default"] = &huma.Response{Description: "The model server's own error, or else a Failure", Content: map[string]*huma.MediaType{"application/json": object}}
}

// spellings matches text however JSON or a URL may escape its characters.
func spellings(text string) *regexp.Regexp {
	if text == "" {
		return nil
	}
	var pattern strings.Builder
	for _, r := range text {
		fmt.Fprintf(&pattern, `(?:%s|(?i:\\+u%04x|%%%02x)`, regexp.QuoteMeta(string(r)), r, r)
		if strings.ContainsRune(`/"\`, r) {
			pattern.WriteString(`|\\+` + regexp.QuoteMeta(string(r)))
		}
		pattern.WriteString(")")
	}
	return regexp.MustCompile(pattern.String())
}

// hide takes the key out. A short one is a placeholder such as "none", which a
// model may well say, and so is hidden only in errors.
func (r relay) hide(text []byte, isError bool) []byte {
	if r.key == nil || (!isError && len(strings.TrimSpace(r.Key)) < 8) {
		return text
	}
	return r.key.ReplaceAllLiteral(text, []byte("***"))
}

func (r relay) serve(ctx context.Context, in *struct{ Body chatRequest }, w *streamWriter) error {
	resp, err := r.ask(ctx, in.Body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	status := resp.StatusCode
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		// As it is, it would say that the caller's key was wrong, and quote part of the model's.
		return api.Errorf(api.Upstream, "the model server answered HTTP %d; check CORDON_MODEL_KEY", status)
	case status != http.StatusOK && status < http.StatusBadRequest:
		return api.Errorf(api.Upstream, "the model server answered HTTP %d; no redirect is followed, so set CORDON_MODEL_URL to the final address", status)
	case status == http.StatusOK && strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), eventStream):
		return r.passEvents(resp.Body, w)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxCompletion))
	body = bytes.TrimSpace(r.hide(body, status != http.StatusOK))
	if err != nil || !bytes.HasPrefix(body, []byte("{")) || !json.Valid(body) {
		if status == http.StatusTooManyRequests {
			return api.Errorf(api.Full, "the model server answered HTTP 429; try again later")
		}
		return api.Errorf(api.Upstream, "the model server answered HTTP %d, with no whole JSON object; check that CORDON_MODEL_URL ends in /v1", status)
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
		w.Header().Set("Retry-After", fmt.Sprint(seconds))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, err = w.Write(body)
	return err
}

func (r relay) ask(ctx context.Context, fields chatRequest) (*http.Response, error) {
	if err := r.Validate(); err != nil {
		return nil, api.Errorf(api.Unavailable, "%v", err)
	}
	var name string
	if json.Unmarshal(fields["model"], &name) == nil && strings.HasPrefix(name, "b3os/") {
		if r.Name == "" {
			return nil, api.Errorf(api.Unavailable, "model: b3os/ means the service's own model, and it has none; set CORDON_MODEL")
		}
		fields["model"], _ = json.Marshal(r.Name) // A string cannot fail.
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return nil, err
	}
	resp, err := r.Post(ctx, &body)
	// Its outer part has the address, which may hold a credential.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, api.Errorf(api.Upstream, "the server at CORDON_MODEL_URL did not answer: %s", r.hide([]byte(failed.Err.Error()), true))
	}
	return resp, err
}

// passEvents goes by the line, which delays no event and never splits the key.
func (r relay) passEvents(events io.Reader, w *streamWriter) error {
	w.Header().Set("Cache-Control", "no-cache")
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, maxCompletion)
	for lines.Scan() && lines.Err() == nil {
		if _, err := fmt.Fprintf(w, "%s\n", r.hide(lines.Bytes(), false)); err != nil {
			return err
		}
		_ = w.flush() // If the caller has gone, the next read fails.
	}
	if lines.Err() != nil || !w.begun {
		return api.Errorf(api.Upstream, "the model server's stream was empty, or broke off")
	}
	return nil
}
