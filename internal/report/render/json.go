// Package render turns a report into each of its outputs. It reads the report
// and nothing else, and treats every string in it as the pull request's.
package render

import (
	"bytes"
	"encoding/json"
	"io"
)

// JSON writes a report or a plan.
func JSON(w io.Writer, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}
