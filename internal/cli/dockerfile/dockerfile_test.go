package dockerfile

import (
	"fmt"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/testbed"
)

const clean = `# A comment
ARG FROM=base
from $FROM
ARG V=1
RUN a \
  # between
  b
ENV OLD some words
COPY --chown=user --chmod=755 a "b c" /to/
EXPOSE 80
CMD ["x", "y"]
`

func TestParse(t *testing.T) {
	want := api.BuildTemplate{From: "base", Steps: []api.TemplateStep{
		{Kind: "ARG", Args: []string{`V=\$2`}},
		{Kind: "RUN", Args: []string{"/bin/sh", "-c", "a   b"}},
		{Kind: "ENV", Args: []string{"OLD=some words"}},
		{Kind: "COPY", Args: []string{"a", `"b c"`, "/to/"}, User: "user", Mode: 0o755},
		{Kind: "CMD", Args: []string{"x", "y"}},
	}}
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.TrimSpace(clean)} {
		got, err := Parse([]byte(text), map[string]string{"V": "$2"})
		testbed.Must(t, err)
		testbed.Equal(t, "steps", got, want)
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "no FROM", "RUN a": "line 1: RUN comes before FROM", "FROM a\n\nFROM b": "line 3: a second FROM", "FROM a\nADD b c": "ADD is not supported",
		"FROM a\nCOPY --from=b c d": "--from=b is not supported", "FROM a\nRUN <<END\nb\nEND": "here-documents", "FROM $A": "--build-arg", "FROM a\nUSER": "lacks an argument",
	} {
		_, err := Parse([]byte(text), nil)
		testbed.Contains(t, fmt.Sprint(err), want)
	}
}
