// Package testout reads the output of a test command and extracts what the
// test runners say of themselves: their counts, the first few failures and, if
// asked, the name of every test.
//
// It trusts nobody. The pull request's code writes the output and can forge any
// summary, so the result is a claim, and its strings are not safe to print as
// they are. What holds for any input is that memory is bounded, time is linear
// and no count is negative.
package testout

import (
	"bytes"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"cordon/internal/report"
)

// maxLine is how much of a line is read. The rest is dropped.
const maxLine = 4096

// Reader is written a test command's stdout and stderr, merged, in chunks that
// may split anywhere. It is not safe for concurrent use.
type Reader struct {
	partial []byte
	streams *streams
	tally   tally
}

// New returns a Reader that has seen no output.
func New() *Reader {
	r := new(Reader)
	r.streams = newStreams(&r.tally)
	return r
}

// Write reads p. It never fails.
func (r *Reader) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		head, tail, ended := bytes.Cut(rest, []byte{'\n'})
		r.partial = append(r.partial, head[:min(len(head), maxLine-len(r.partial))]...)
		if ended {
			r.endLine()
		}
		rest = tail
	}
	return len(p), nil
}

// Result ends the output and returns the sum of all the summaries in it, or nil
// if there was none. A runner that found no tests gives zero counts and no
// failures. A file that did not load is in Failures even when Failed is 0.
func (r *Reader) Result() *report.Tests {
	r.endLine()
	r.streams.close()
	return r.tally.result()
}

func (r *Reader) endLine() {
	s := string(r.partial)
	r.partial = r.partial[:0]
	if strings.IndexByte(s, ansi.ESC) >= 0 {
		s = ansi.Strip(s)
	}
	s = strings.TrimRight(s, " \r")
	// A progress line is overwritten by what follows its carriage return.
	if strings.IndexByte(s, '\r') >= 0 {
		s = s[strings.LastIndexByte(s, '\r')+1:]
	}
	// pnpm drops blank lines, so no parser may depend on them.
	if s != "" {
		r.streams.read(s)
	}
}
