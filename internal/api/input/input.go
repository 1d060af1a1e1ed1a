// Package input reads and checks the JSON of a request, for every protocol that the service speaks.
// Its errors name fields and leave out their values, which may be secret.
package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"cordon/internal/api"
	"cordon/internal/plain"
)

const (
	// MaxBody bounds a JSON body.
	MaxBody = 4 << 20
	// Timeout bounds the wait for one.
	Timeout = time.Minute
)

// Read takes a body as people send it: under any type, with a byte-order mark, or not at all.
func Read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(Timeout))
	raw, err := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	text := bytes.TrimSpace(plain.Decode(raw))
	switch {
	case err != nil:
		return nil, api.Errorf(api.Invalid, "body: it did not arrive whole within %v", Timeout)
	case len(raw) > MaxBody:
		// A client that is still sending would take an early answer for a broken connection.
		_, _ = io.CopyN(io.Discard, r.Body, 16*MaxBody)
		return nil, api.Errorf(api.TooLarge, "%s: the body is larger than %d MiB", brokenField(text), MaxBody>>20)
	case len(text) == 0:
		text = []byte("{}")
	case !json.Valid(text):
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(any)))
		return nil, api.Errorf(api.Invalid, "%s: the body is not JSON from byte %d on", brokenField(text), syntax.Offset)
	}
	_ = control.SetReadDeadline(time.Time{})
	return text, nil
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

// Validate holds decoded JSON to a schema.
func Validate(types huma.Registry, schema *huma.Schema, value any) error {
	var result huma.ValidateResult
	huma.Validate(types, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result)
	if len(result.Errors) > 0 {
		return api.Errorf(api.Invalid, "%s", Faults(result.Errors))
	}
	return nil
}

// Faults words the first few of huma's errors.
func Faults(errs []error) string {
	var faults []string
	for _, err := range errs[:min(len(errs), 5)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
			field := detail.Location
			for _, place := range []string{"body.", "query.", "path."} {
				field = strings.TrimPrefix(field, place)
			}
			field, _, _ = strings.Cut(field, "=") // NAME=VALUE, given as a name.
			faults = append(faults, strings.TrimPrefix(plain.Line(field, 200)+": "+detail.Message, ": "))
		} else if err != nil {
			faults = append(faults, err.Error())
		}
	}
	return strings.Join(faults, "; ")
}
