package check

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"cordon/internal/check/compare"
	"cordon/internal/check/job"
	"cordon/internal/check/source"
	"cordon/internal/check/verdict"
	"cordon/internal/report"
)

// comparison is one job's comparison with the base.
type comparison struct {
	*checker
	head *job.Plan
	// headCached happens once the head's run has kept whatever install it will.
	headCached event
	// slots bounds the extra runs at one time, so that they do not starve the head's.
	slots   chan struct{}
	working sync.WaitGroup
	// stopMixtures ends newTests and oldTests early.
	stopMixtures context.CancelCauseFunc
	// rerun and baseAlone are nil unless they were needed.
	base, rerun, baseAlone *extra

	// The rest may be read once the base is done. A mixture that could show nothing is nil.
	earlier            *source.Commit
	changes            compare.Changes
	newTests, oldTests *extra
	// same says that the commits have the same files, so that the head's run is the base's too.
	same, reused bool
	// cacheFile is where the base's result is kept, or is empty.
	cacheFile string
}

// runAndCompare runs the head, with the base and the mixtures beside it. The lists are as yet neither counted nor bounded.
func (c *checker) runAndCompare(ctx context.Context, head *job.Plan, options job.Options) (runs verdict.Job, compared *report.Compare) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mixing, stopMixtures := context.WithCancelCause(ctx)
	x := &comparison{
		checker: c, head: head, headCached: newEvent(), base: newExtra("the base"),
		slots: make(chan struct{}, max(2, runtime.NumCPU()/2)), stopMixtures: stopMixtures,
	}
	x.working.Go(func() {
		x.base.end(x.runBase(ctx, mixing))
		if x.base.err != nil {
			stopMixtures(x.base.err)
		}
	})
	options.Cached, options.Retry = x.headCached.set, x.failsAnew
	runs.Head = c.run(ctx, head, options)
	x.headCached.set()
	if again := runs.Head.Retry; again != nil {
		x.rerun = newExtra("the head's tests once more")
		x.rerun.run = c.evidence(ctx, head, again)
		x.rerun.end(x.rerun.assess())
	}
	ran := runs.Head.Started() && !verdict.OfRun(runs.Head).Breach && len(c.missing) == 0
	if !ran {
		cancel()
	} else if runs.Head.Names == nil {
		stopMixtures(errors.New("the head's tests did not run to their end"))
	}

	stage, began := report.Stage{Name: report.CompareStage, Status: report.StageOK}, time.Now()
	c.Observer.Started(head.Name, stage.Name)
	x.working.Wait()
	x.keepFailingBase(ctx)
	compared = report.NewCompare(report.Unavailable, "the head could not be run")
	if ran {
		compared = x.conclude(ctx, runs.Head)
	}
	if ran && x.earlier != nil {
		compared.Base, compared.BaseReused = x.earlier.ID, x.reused
	}
	if compared.State == report.Unavailable {
		stage.Status = report.StageSkipped
	}
	job.Finish(c.Observer, head.Name, &stage, began)

	for _, e := range []*extra{x.base, x.newTests, x.oldTests, x.rerun, x.baseAlone} {
		if e != nil && e.run.Result != nil {
			runs.Others = append(runs.Others, verdict.Other{Title: e.title, Result: e.run.Result})
		}
	}
	return runs, compared
}

// runBase starts the mixtures, and finds or makes the base's result.
func (x *comparison) runBase(ctx, mixing context.Context) (_ *compare.Result, err error) {
	head, base := x.head, x.base
	fetching, cancel := source.WithTimeout(ctx, head.Settings.StageTime())
	defer cancel()
	x.earlier, err = x.before(fetching)
	if err != nil {
		return nil, err
	}
	if x.earlier == nil && x.repo.Base == nil {
		return nil, errors.New("there is none; name one with --base")
	} else if x.earlier == nil {
		return nil, errors.New("it shares no history with the head; deepen a shallow clone")
	}
	base.plan, err = x.planExtra(ctx, head.Job, x.earlier.Copy())
	if err != nil {
		return nil, err
	}
	changes := head.Commit.ChangesSince(x.earlier)
	x.changes, x.same = compare.Sort(changes, base.plan.Commit.Files(), head.Settings.Workdir), len(changes) == 0
	if x.changes.NeedsNewTests() {
		x.newTests = x.startMixture(mixing, "the base's code with the head's tests", x.earlier, head.Commit, base.cached)
	}
	if x.changes.NeedsOldTests() {
		x.oldTests = x.startMixture(mixing, "the head's code with the base's tests", head.Commit, x.earlier)
	}
	if key, err := x.runner().ResultKey(ctx, base.plan); err == nil && !x.NoCache {
		x.cacheFile = x.Store.BaseResult(key)
	}
	if x.same {
		return nil, nil
	} else if kept := compare.Find(x.cacheFile); kept != nil {
		x.reused = true
		return kept, nil
	}
	tests, err := x.runExtra(ctx, base, job.Options{Afresh: true})
	if err == nil && !tests.Failed {
		x.keep(ctx, base.run, tests)
	}
	return tests, err
}

// keepFailingBase runs the base again, now that the pull request's code has ended, and keeps that result.
// By starving the machine, a stranger could otherwise make a test "already failing" for everyone.
func (x *comparison) keepFailingBase(ctx context.Context) {
	if base := x.base; x.cacheFile == "" || base.err != nil || base.run.Result == nil || verdict.OfRun(base.run).Verdict != report.Failed {
		return
	}
	x.baseAlone = newExtra(x.base.title)
	x.baseAlone.plan = x.base.plan
	if tests, err := x.runExtra(ctx, x.baseAlone, job.Options{Afresh: true}); err == nil {
		x.keep(ctx, x.baseAlone.run, tests)
	}
}

// keep stores the result of a run of the base, if it was conclusive. One that ran over
// the install of the base's tip is not the commit's own, since that tip may be a stranger's.
func (x *comparison) keep(ctx context.Context, run verdict.Run, tests *compare.Result) {
	if run.Updated || x.cacheFile == "" || ctx.Err() != nil || verdict.OfRun(run).Verdict == report.Inconclusive {
		return
	}
	// A failure or a gap may be an accident, and what no lockfile fixes may be another download tomorrow.
	if p := x.base.plan; tests.Failed || tests.Names.Gap != "" || p.Recipe.Reuse == nil || p.Settings.Install != nil || len(p.Settings.AllowBuild) > 0 {
		tests.Expires = time.Now().Add(24 * time.Hour)
	}
	_ = compare.Keep(x.cacheFile, tests) // Or the next check runs the base again.
}

func (x *comparison) startMixture(ctx context.Context, title string, code, tests *source.Commit, after ...event) *extra {
	e := newExtra(title)
	x.working.Go(func() {
		result, err := x.runMixture(ctx, e, code, tests, after)
		if ctx.Err() != nil {
			result, err = nil, context.Cause(ctx)
		}
		e.end(result, err)
	})
	return e
}

func (x *comparison) runMixture(ctx context.Context, e *extra, code, tests *source.Commit, after []event) (*compare.Result, error) {
	commit, err := x.repo.Mix(ctx, code, tests, x.changes.Tests)
	if err == nil {
		e.plan, err = x.planExtra(ctx, x.head.Job, commit)
	}
	if err != nil {
		return nil, err
	}
	var options job.Options
	if selective := e.plan.Recipe.Test.Selective; selective != nil {
		options.Only = x.changes.Narrow(ctx, commit, selective(ctx, e.plan.TestCommand()))
	}
	result, err := x.runExtra(ctx, e, options, after...)
	if err == nil {
		result.Narrowed = options.Only != nil
	}
	return result, err
}

// runExtra runs an extra, once the head and any others whose installs it may reuse have made them.
func (x *comparison) runExtra(ctx context.Context, e *extra, options job.Options, after ...event) (*compare.Result, error) {
	for _, cached := range append(after, x.headCached) {
		if !x.NoCache {
			<-cached.happened
		}
	}
	x.slots <- struct{}{}
	defer func() { <-x.slots }()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	options.SkipRootSearch, options.Cached = true, e.cached.set
	e.run = x.run(ctx, e.plan, options)
	return e.assess()
}

// failsAnew reports whether the head's tests fail in a way that the base's do not.
func (x *comparison) failsAnew(result *job.Result) bool {
	head := verdict.Run{Result: result, Settings: x.head.Settings, Withheld: x.withheld(x.head)}
	if verdict.OfRun(head).Verdict != report.Failed {
		return false
	}
	<-x.base.done.happened
	base := x.base.tests
	return base != nil && (!base.Failed || len(compare.New(base, summarize(head), x.changes).NewlyFailing) > 0)
}

// conclude puts the results together.
func (x *comparison) conclude(ctx context.Context, head verdict.Run) *report.Compare {
	if x.base.err != nil {
		return report.NewCompare(report.Unavailable, "the base could not be tested: "+x.base.err.Error())
	} else if x.same {
		return x.concludeSame(ctx, head)
	}
	sum := compare.New(x.base.tests, summarize(head), x.changes)
	sum.Rerun.Reason = "no test newly fails"
	for _, question := range []struct {
		*extra
		part *report.ComparePart
		read func(*compare.Result)
	}{{x.rerun, &sum.Rerun, sum.ReadRerun}, {x.newTests, &sum.NewTests, sum.ReadNewTests}, {x.oldTests, &sum.OldTests, sum.ReadOldTests}} {
		if e := question.extra; e != nil && e.err == nil {
			question.read(e.tests)
		} else if e != nil {
			*question.part = report.ComparePart{State: report.CouldNotTell, Reason: fmt.Sprintf("%s gave no result: %v", e.title, e.err)}
		}
	}
	if head.Names == nil {
		sum.Rerun = sum.Tests
	}
	sum.CompleteMixtures()
	sum.ChangedTestSetup = x.changedSetup(ctx)
	for i := range sum.Destinations {
		sum.Destinations[i].Job = x.head.Name
	}
	return sum.Compare
}

// concludeSame is for a head that changes nothing. If it is the base, later pull requests can use its result.
func (x *comparison) concludeSame(ctx context.Context, head verdict.Run) *report.Compare {
	tests := summarize(head)
	if x.earlier.ID == x.head.Commit.ID && len(tests.Names.Cases) > 0 {
		x.keep(ctx, head, tests)
	}
	compared := report.NewCompare(report.NotNeeded, "the head does not differ from the base")
	compared.AlreadyFailing = compare.New(tests, tests, x.changes).AlreadyFailing
	return compared
}

// changedSetup names what the head has changed of how its tests are run. What cannot be compared counts as changed.
func (x *comparison) changedSetup(ctx context.Context) []string {
	changed := x.changes.Configs()
	if differs, err := x.head.TestChanged(ctx, x.earlier); differs || err != nil {
		changed = append(changed, "the test script")
	}
	if reconfigured := x.head.Recipe.Test.Reconfigured; reconfigured != nil {
		changed = append(changed, reconfigured(ctx, x.earlier)...)
	}
	return changed
}
