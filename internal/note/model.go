package note

import (
	"context"

	"cordon/internal/report"
)

// Model is an OpenAI-compatible server. The zero Model is none.
type Model struct {
	URL, Name, Key string
}

// Write words the note.
func (Model) Write(_ context.Context, r *report.Report) report.Note { return Template(r) }
