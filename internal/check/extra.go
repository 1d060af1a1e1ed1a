package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"cordon/internal/check/compare"
	"cordon/internal/check/job"
	"cordon/internal/check/source"
	"cordon/internal/check/verdict"
	"cordon/internal/report"
)

// An event is something that runs wait for. It may be set more than once.
type event struct {
	happened chan struct{}
	set      func()
}

func newEvent() event {
	happened := make(chan struct{})
	return event{happened, sync.OnceFunc(func() { close(happened) })}
}

// extra is a run that a comparison adds. It has the head's settings and isolation, and nobody sees its output.
type extra struct {
	title string
	// mixed says that its commit is a mixture.
	mixed bool
	// cached happens once the run has kept whatever install it will. The rest may be read once done has.
	cached, done event
	plan         *job.Plan
	// run has no result if nothing was run.
	run verdict.Run
	// Either tests or err is set.
	tests *compare.Result
	err   error
}

func newExtra(title string) *extra { return &extra{title: title, cached: newEvent(), done: newEvent()} }

func (e *extra) end(tests *compare.Result, err error) {
	e.tests, e.err = tests, err
	e.cached.set()
	e.done.set()
}

// planExtra plans a commit that nothing else uses as the head was planned.
func (c *checker) planExtra(ctx context.Context, j job.Job, commit *source.Commit) (*job.Plan, error) {
	fetching, cancel := source.WithTimeout(ctx, j.Settings.StageTime())
	defer cancel()
	missing, err := c.repo.Complete(fetching, commit, c.extras)
	if err != nil {
		return nil, err
	} else if len(missing) > 0 {
		return nil, fmt.Errorf("%s is missing: %s", missing[0].Path, missing[0].Reason)
	}
	return j.Plan(ctx, commit, c.repo.Base)
}

// assess sums the run up, if its tests can be compared.
func (e *extra) assess() (*compare.Result, error) {
	if breach := (verdict.Other{Title: e.title, Result: e.run.Result}).Breach(); breach.Breach {
		return nil, errors.New(breach.Reason)
	}
	outcome, names := verdict.OfRun(e.run), e.run.Names
	// A failure with no test to show for it, or a doubt, says nothing of the tests.
	if names == nil || e.mixed && outcome.Verdict == report.Failed && e.run.Tests == nil && len(names.Cases) == 0 ||
		outcome.Verdict == report.Inconclusive && !outcome.NoTests {
		return nil, errors.New(cmp.Or(outcome.Reason, "no test ran"))
	}
	return verdict.Summarize(e.run), nil
}
