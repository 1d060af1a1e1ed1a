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
	"cordon/internal/check/settings"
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
	changes            compare.Changes
	newTests, oldTests *extra
	// same says that the commits have the same files, so that the head's run is the base's too.
	same, reused bool
	// absent says that the base has no such job.
	absent bool
	// cacheFile is where the base's result is kept, or is empty.
	cacheFile string
	// key is the base's ResultKey, or is empty. It may be read once keyed has happened.
	key   string
	keyed event
}

// runAndCompare runs the head, with the base and the mixtures beside it. The lists are as yet neither counted nor bounded.
func (c *checker) runAndCompare(ctx context.Context, t *task, options job.Options) (runs verdict.Job, compared *report.Compare) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mixing, stopMixtures := context.WithCancelCause(ctx)
	x := &comparison{
		checker: c, head: t.plan, headCached: newEvent(), keyed: newEvent(), base: newExtra("the base"),
		slots: make(chan struct{}, max(2, runtime.NumCPU()/2)), stopMixtures: stopMixtures,
	}
	x.working.Go(func() {
		x.base.end(x.runBase(ctx, mixing))
		x.keyed.set()
		if x.base.err != nil {
			stopMixtures(x.base.err)
		} else if x.base.tests != nil {
			t.baseServed <- x.base.tests.Served
		}
	})
	options.Cached, options.Retry, options.StartsFrom = x.headCached.set, x.failsAnew, x.baseKey
	if c.repo.Base != nil && c.alone() && c.commit == c.repo.Head {
		options.Fills = x.baseKey()
	}
	runs.Head = c.run(ctx, x.head, options)
	x.headCached.set()
	if again := runs.Head.Retry; again != nil {
		x.rerun = newExtra("the head's tests once more")
		x.rerun.run = c.evidence(ctx, x.head, again)
		x.rerun.end(x.rerun.assess())
		runs.Retry = &x.rerun.run
	}
	ran := runs.Head.Started() && !verdict.OfRun(runs.Head).Breach && len(c.missing) == 0
	if !ran {
		cancel()
	} else if runs.Head.Names == nil {
		stopMixtures(errors.New("the head's tests did not run to their end"))
	}
	x.await(ctx, runs.Head)
	base := &verdict.Base{Compared: report.NewCompare(report.Unavailable, "the head could not be run")}
	if ran {
		base = x.conclude(ctx, runs.Head)
		if !c.alone() {
			runs.Base = base
		}
	}
	if earlier := c.diff().earlier; ran && earlier != nil {
		base.Compared.Base, base.Compared.BaseReused = earlier.ID, x.reused
	}
	for _, e := range []*extra{x.base, x.newTests, x.oldTests, x.rerun, x.baseAlone} {
		if e != nil && e.run.Result != nil {
			runs.Others = append(runs.Others, verdict.Other{Title: e.title, Result: e.run.Result})
		}
	}
	return runs, base.Compared
}

func (x *comparison) baseKey() string {
	<-x.keyed.happened
	return x.key
}

// await waits for the other runs, as a stage of its own if there is a pull request.
func (x *comparison) await(ctx context.Context, head verdict.Run) {
	stage := report.Stage{Name: report.CompareStage, Status: report.StageOK}
	if !x.alone() {
		x.Observer.Started(x.head.Name, stage.Name)
		defer job.Finish(x.Observer, x.head.Name, &stage, time.Now())
	}
	x.working.Wait()
	x.refreshBase(ctx, head)
	x.keepFailingBase(ctx)
	if x.base.err != nil {
		stage.Status = report.StageSkipped
	}
}

// freshFor is how long a kept result can show a pull request to be at fault. A test may depend on the date.
const freshFor = time.Hour

// refreshBase runs the base again before an old result of it is held against the head.
func (x *comparison) refreshBase(ctx context.Context, head verdict.Run) {
	if !x.reused || time.Since(x.base.tests.Made) < freshFor || verdict.OfRun(head).Verdict != report.Failed {
		return
	}
	x.reused = false
	x.base.end(x.runAndKeep(ctx))
}

func (x *comparison) runAndKeep(ctx context.Context) (*compare.Result, error) {
	tests, err := x.runExtra(ctx, x.base, job.Options{Afresh: true, Fills: x.key})
	if err == nil && !tests.Failed {
		x.keep(ctx, x.base.run, tests)
	}
	return tests, err
}

// runBase starts the mixtures, and finds or makes the base's result.
func (x *comparison) runBase(ctx, mixing context.Context) (_ *compare.Result, err error) {
	head, base, d := x.head, x.base, x.diff()
	if d.err != nil {
		return nil, d.err
	}
	x.changes, x.same = d.changesOf(head), len(d.changes) == 0
	base.plan, err = x.planExtra(ctx, head.Job, d.earlier.Copy())
	if errors.Is(err, job.ErrNoTests) {
		x.absent = true
		return new(compare.Result), nil
	} else if err != nil {
		return nil, err
	}
	if x.mixes() && x.changes.NeedsNewTests() {
		x.newTests = x.startMixture(mixing, "the base's code with the head's tests", d.earlier, head.Commit, base.cached)
	}
	if x.mixes() && x.changes.NeedsOldTests() {
		x.oldTests = x.startMixture(mixing, "the head's code with the base's tests", head.Commit, d.earlier)
	}
	if key, err := x.runner().ResultKey(ctx, base.plan); err == nil && !x.NoCache {
		x.key, x.cacheFile = key, x.Store.BaseResult(key)
	}
	x.keyed.set()
	if x.same {
		return nil, nil
	} else if x.cacheFile != "" && compare.Find(x.cacheFile) == nil {
		<-x.headCached.happened // First, or one slow install would hold up the other checks.
		endTurn, _ := x.Store.Turn(ctx, x.cacheFile)
		defer endTurn()
	}
	if kept := compare.Find(x.cacheFile); kept != nil {
		x.reused = true
		return kept, nil
	}
	return x.runAndKeep(ctx)
}

func (x *comparison) mixes() bool {
	return !x.NoCompare && x.file.Override(x.Settings).WantsMixtures() || settings.FailsOn(x.FailOn, report.KindBrokenByChange)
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
	tests.Made = time.Now()
	// A failure or a gap may be an accident, and what no lockfile fixes may be another download tomorrow.
	if p := x.base.plan; tests.Failed || tests.Names.Gap != "" || p.Recipe.Reuse == nil || run.Unpinned || p.Settings.Install != nil || len(p.Settings.AllowBuild) > 0 {
		tests.Expires = time.Now().Add(24 * time.Hour)
	}
	_ = compare.Keep(x.cacheFile, tests) // Or the next check runs the base again.
}

func (x *comparison) startMixture(ctx context.Context, title string, code, tests *source.Commit, after ...event) *extra {
	e := newExtra(title)
	e.mixed = true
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
	options := job.Options{StartsFrom: x.baseKey}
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
	return base != nil && (!base.Failed || head.WorseThan(base) || len(compare.New(base, verdict.Summarize(head), x.changes).NewlyFailing) > 0)
}

// conclude puts the results together.
func (x *comparison) conclude(ctx context.Context, head verdict.Run) *verdict.Base {
	base := &verdict.Base{Result: x.base.tests, Err: x.base.err, Absent: x.absent}
	if base.Err != nil {
		if run := x.base.run; run.Result != nil {
			base.Result, base.Excused = verdict.Summarize(run), verdict.OfRun(run).Verdict != report.Failed
		}
		base.Compared = report.NewCompare(report.Unavailable, "the base could not be tested: "+base.Err.Error())
		return base
	} else if x.same {
		base.Result, base.Compared = verdict.Summarize(head), x.concludeSame(ctx, head)
		return base
	}
	sum := compare.New(x.base.tests, verdict.Summarize(head), x.changes)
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
	if x.mixes() && !x.absent {
		sum.CompleteMixtures()
	} else {
		sum.NewTests.Reason, sum.OldTests.Reason = noMixtures, noMixtures
	}
	for i := range sum.Destinations {
		sum.Destinations[i].Job = x.head.Name
	}
	base.Compared, base.Lost = sum.Compare, sum.Lost(func(file string) string {
		text, _ := x.diff().earlier.ReadFile(ctx, file, maxTestFile) // Without it, its tests count as silently stopped.
		return string(text)
	})
	return base
}

const noMixtures = "the mixtures are run only with --compare, and for a job that the base has"

// concludeSame is for a head that changes nothing. If it is the base, later pull requests can use its result.
func (x *comparison) concludeSame(ctx context.Context, head verdict.Run) *report.Compare {
	tests := verdict.Summarize(head)
	if x.diff().earlier.ID == x.head.Commit.ID && head.Names != nil {
		x.keep(ctx, head, tests)
	}
	compared := report.NewCompare(report.NotNeeded, "the head does not differ from the base")
	compared.AlreadyFailing = compare.New(tests, tests, x.changes).AlreadyFailing
	return compared
}
