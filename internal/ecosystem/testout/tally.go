package testout

import (
	"slices"

	"cordon/internal/report"
)

// maxCount caps every count. Two of them still add up within 32 bits.
const maxCount = 1_000_000_000

func sum(a, b int) int { return min(a+b, maxCount) }

type counts struct{ files, passed, failed, skipped int }

// A tally adds up the summaries of all streams.
type tally struct {
	counts
	failures  failures
	runners   []string
	summaries int
	// goPackages is set once a Go package has been counted in place of its tests.
	goPackages bool
	// names is nil unless they are wanted.
	names *naming
}

// add records a summary, or one line of it.
func (t *tally) add(runner string, c counts) {
	t.summaries++
	t.names.counted(runner, c)
	t.counts = counts{
		sum(t.files, c.files), sum(t.passed, c.passed), sum(t.failed, c.failed), sum(t.skipped, c.skipped),
	}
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
		Failures: make([]report.Failure, len(t.failures)), Runners: slices.Clone(t.runners),
	}
	for i, f := range t.failures {
		r.Failures[i] = report.Failure{Name: clip(f.name, maxName), Message: f.message.String()}
	}
	if t.goPackages {
		r.Runners[slices.Index(r.Runners, goRunner)] += " (packages)"
	}
	return r
}
