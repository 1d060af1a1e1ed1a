package sandboxes

import (
	"io"
	"slices"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/testbed"
)

func TestOutputShowsNoPartOfAValue(t *testing.T) {
	b := &box{info: api.Sandbox{Status: api.Running}}
	s := &Commands{index: &index{held: map[string]*box{"a": b}}}
	mask := masker(map[string]string{"A": "s3cret-value", "SHORT": "true"})
	write := func(from *source, parts ...string) {
		for _, part := range parts {
			_, _ = io.WriteString(b.output.writer(from), part)
		}
	}
	want := func(want ...string) {
		t.Helper()
		var got []string
		testbed.Must(t, s.Output(t.Context(), "a", false, func(line api.Output) { got = append(got, line.Text[:min(30, len(line.Text))]) }, nil))
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	const dropped = "earlier output was dropped"
	filler := strings.Repeat("x", 30)
	stdout, stderr := &source{mask: mask}, &source{mask: mask}

	write(stdout, "s3cr", "et-value true\r\n\n", "s3")
	want("*** true", "", "s3")
	write(stderr, strings.Repeat("x", keptOutput)) // One write that is larger than all that is kept.
	want(dropped, filler)
	write(stderr, "x\nwhole\n")
	write(stdout, "cret", "-value\nnext\n", strings.Repeat("x", maxLine+1), "rest\n")
	want(dropped, "whole", "next", filler, "rest")
}
