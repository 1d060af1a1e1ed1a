package testout

import (
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// maxCount caps every count. Two of them still add up within 32 bits.
const maxCount = 1_000_000_000

func sum(a, b int) int { return min(a+b, maxCount) }

type counts struct{ files, passed, failed, skipped int }

func (c counts) plus(d counts) counts {
	return counts{sum(c.files, d.files), sum(c.passed, d.passed), sum(c.failed, d.failed), sum(c.skipped, d.skipped)}
}

func (c counts) tests() int { return sum(c.passed, sum(c.failed, c.skipped)) }

// A tally adds up the summaries of all streams.
type tally struct {
	Layout
	counts
	failures  failures
	runners   []string
	summaries int
	// goPackages is set once a Go package has been counted in place of its tests.
	goPackages bool
	// goSilent counts the Go packages that passed and showed no test, and goVerbose says that another showed some.
	goSilent  int
	goVerbose bool
	names     *naming
	// printsOnly keeps to the runners that the hook does not follow.
	printsOnly bool
}

// add records a summary, or one line of it.
func (t *tally) add(runner string, c counts) {
	t.summaries++
	t.counts = t.plus(c)
	if !slices.Contains(t.runners, runner) {
		t.runners = append(t.runners, runner)
	}
}

func (t *tally) result() *report.Tests {
	if len(t.runners) == 0 {
		return nil
	}
	r := &report.Tests{
		Files: t.files, Passed: t.passed, Failed: t.failed, Skipped: t.skipped,
		Failures: make([]report.Failure, len(t.failures)), Runners: slices.Clone(t.runners), Structured: t.names.Structured,
	}
	for i, f := range t.failures {
		r.Failures[i] = report.Failure{Name: clip(f.name, maxName), Message: f.message.String()}
		if m := f.message; m != nil && m.file != "" {
			r.Failures[i].File, r.Failures[i].Line = strings.TrimPrefix(m.file, t.Root+"/"), m.line
		}
	}
	if t.goVerbose {
		r.Passed -= t.goSilent // They ran none, as when TestMain returns early.
	}
	if t.goPackages || t.goSilent > 0 && !t.goVerbose {
		r.Runners[slices.Index(r.Runners, goRunner)] += " (packages)"
	}
	return r
}

// join adds the runs of another.
func (t *tally) join(other *tally) {
	t.counts, t.runners = t.plus(other.counts), plain.Union(t.runners, other.runners)
	t.failures.add(other.failures...)
	t.names.Cases, t.names.Cut = append(t.names.Cases, other.names.Cases...), append(t.names.Cut, other.names.Cut...)
	t.names.Runs, t.names.left = t.names.Runs+other.names.Runs, min(t.names.left, other.names.left)
	t.names.gap(other.names.Gap)
}
