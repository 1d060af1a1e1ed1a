// Package testout gathers what test runners say of themselves: their counts, the
// first few failures and the name of every test. It takes that from a runner's
// structured report where there is one, and otherwise from the text of its summary.
//
// It trusts nobody. The pull request's code runs in the runner and can forge any
// report, so the result is a claim, and its strings are not safe to print as
// they are. What holds for any input is that memory is bounded, time is linear
// and no count is negative.
package testout

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"cordon/internal/report"
)

// maxLine is how much of a line is read. The rest is dropped.
const maxLine = 4096

// Reader is written a test command's stdout and stderr, merged, in chunks that
// may split anywhere. It is not safe for concurrent use.
type Reader struct {
	Layout
	root     string
	partial  []byte
	reported reported
	// junit is the run of all the files of results, if there is one.
	junit *run
	// printed reads the text of every runner, and unhooked that of those that give nothing else.
	printed, unhooked *streams
	// printsOnly says that such a runner was seen to start.
	printsOnly bool
}

// Layout is what is known of the project whose tests are read.
type Layout struct {
	// Root is the folder of the repository in paths.
	Root string
	// Modules maps the paths of Go's modules to their folders.
	Modules map[string]string
	// MayShedHook says that a script sets the variable that loads the hook, so a runner may print and not report.
	MayShedHook bool
}

// New returns a Reader that has seen no output.
func New(layout Layout) *Reader {
	r := &Reader{Layout: layout, root: layout.Root + "/", reported: reported{left: maxNameBytes}}
	text := func(printsOnly bool) *streams {
		return newStreams(&tally{Layout: layout, names: &naming{root: r.root, left: maxNameBytes}, printsOnly: printsOnly})
	}
	r.printed, r.unhooked = text(false), text(true)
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

// End ends the output of a command, which may have succeeded. The counts are nil if no runner gave
// any. A runner that found no tests gives zero counts and no failures. A file that did not load is
// in Failures even when Failed is 0.
func (r *Reader) End(succeeded bool) (*report.Tests, Names) {
	r.endLine()
	r.printed.close()
	r.unhooked.close()
	total := r.choose(succeeded)
	switch n := total.names; {
	case n.left < 0:
		n.Gap = fmt.Sprintf("the names of the tests are past the limit of %d MiB", maxNameBytes>>20)
	case len(total.runners) == 0:
		n.gap("the test command printed no names that cordon can read")
	}
	return total.result(), total.names.Names
}

// choose prefers what the runners reported to what was printed.
func (r *Reader) choose(succeeded bool) *tally {
	printed := r.printed.out
	if len(r.reported.runs) == 0 {
		return printed
	}
	total := r.reported.sum(r.reported.retried())
	if !succeeded && len(total.failures) == 0 {
		total = r.reported.sum(nil) // The later runs were no second tries, then.
	}
	total.Layout = r.Layout
	if r.printsOnly {
		total.join(r.unhooked.out)
	}
	if printed.tests() > total.tests() && len(total.failures) == 0 && (r.MayShedHook || !succeeded && total.names.Unfinished != "") {
		printed.names.Unfinished = total.names.Unfinished
		return printed
	}
	return total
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
		r.printed.read(s)
		r.unhooked.read(s)
	}
}
