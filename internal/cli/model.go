package cli

import (
	"github.com/spf13/pflag"

	"cordon/internal/report/note"
)

// addModelFlags is for the commands that run checks on this machine.
func addModelFlags(f *pflag.FlagSet, m *note.Model) {
	f.StringVar(&m.URL, "model-url", "", "the `URL` of an OpenAI-compatible server that words the note, ending in /v1")
	f.StringVar(&m.Name, "model", "", "the model's `NAME`")
	f.StringVar(&m.Key, "model-key", "", "the server's `KEY`; prefer the variable, which other users cannot see")
	f.DurationVar(&m.Timeout, "model-timeout", note.DefaultTimeout, "use the template if the model takes over this `TIME`")
}
