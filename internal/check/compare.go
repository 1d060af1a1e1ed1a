package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/check/compare"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem/node"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// comparing is one job's comparison with the base.
type comparing struct {
	head *job
	// slots bounds the extra runs at one time, so that they do not starve the head's.
	slots   chan struct{}
	working sync.WaitGroup
	// stopMixtures ends newTests and oldTests early.
	stopMixtures context.CancelCauseFunc
	// rerun and baseAlone are nil unless they were needed.
	base, rerun, baseAlone *extra

	// The rest may be read once the base is done. A mixture that could show nothing is nil.
	before             *source.Commit
	changes            compare.Changes
	newTests, oldTests *extra
	// same says that the commits have the same files, so that the head's run is the base's too.
	same, reused, baseFails bool
	// file is where the base's result is kept, or is empty.
	file string
}

// executeAndCompare is execute, with the base and the mixtures beside it. Only a breach in one of those changes the outcome.
func (j *job) executeAndCompare(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &comparing{head: j, slots: make(chan struct{}, max(2, runtime.NumCPU()/2)), base: j.newExtra("the base")}
	var mixing context.Context
	mixing, c.stopMixtures = context.WithCancelCause(ctx)
	j.trial = newTrial("names")
	j.trial.ended = func(x *execution, outcome error) { c.runAgain(ctx, x, outcome) }
	c.working.Go(func() { c.base.end(c.runBase(ctx, mixing)) })

	outcome := j.execute(ctx, j.plan)
	j.trial.markInstalled()
	ran := slices.ContainsFunc(j.report.Stages, func(s report.Stage) bool { return s.ExitCode != nil || s.Limit != "" })
	if ran = ran && !j.report.Canary.Found && openStage(j.report) == nil && len(j.missing) == 0; !ran {
		cancel()
	} else if j.trial.names == nil {
		c.stopMixtures(errors.New("the head's tests did not run to their end"))
	}
	stage, began := report.Stage{Name: report.CompareStage, Status: report.StageOK}, time.Now()
	j.Observer.Started(j.job, stage.Name)
	c.working.Wait()
	c.keepFailingBase(ctx)
	if j.report.Compare = report.NewCompare(report.Unavailable, "the head could not be run"); ran {
		j.report.Compare = c.conclude(ctx, outcome)
	}
	if j.report.Compare.State == report.Unavailable {
		stage.Status = report.StageSkipped
	}
	j.finish(&stage, began)

	for _, e := range []*extra{c.base, c.newTests, c.oldTests, c.rerun, c.baseAlone} {
		if e == nil {
			continue
		}
		if j.report.SandboxDeleted = j.report.SandboxDeleted && e.report.SandboxDeleted; e.report.Canary.Found {
			_ = j.searched("report", e.report.Canary.Where)
		}
		if isBreach(e.err) {
			outcome = e.err
		}
	}
	return outcome
}

// runBase starts the mixtures, and finds or makes the base's result.
func (c *comparing) runBase(ctx, mixing context.Context) (_ *compare.Result, err error) {
	defer func() {
		if err != nil {
			c.stopMixtures(err)
		}
	}()
	head, base := c.head, c.base
	fetching, cancel := withFetchTimeout(ctx, time.Duration(head.plan.settings.Timeout))
	defer cancel()
	if c.before, err = base.before(fetching); err != nil {
		return nil, err
	} else if c.before == nil && head.repo.Base == nil {
		return nil, errors.New("there is none; name one with --base")
	} else if c.before == nil {
		return nil, errors.New("it shares no history with the head; deepen a shallow clone")
	}
	if err := base.prepare(ctx, c.before.Copy(), head.plan); err != nil {
		return nil, err
	}
	changes := head.commit.ChangesSince(c.before)
	c.changes, c.same = compare.Sort(changes, base.commit.Files(), head.plan.settings.Workdir), len(changes) == 0
	if c.changes.NeedsNewTests() {
		c.newTests = c.startMixture(mixing, "the base's code with the head's tests", c.before, head.commit, base.trial)
	}
	if c.changes.NeedsOldTests() {
		c.oldTests = c.startMixture(mixing, "the head's code with the base's tests", head.commit, c.before, head.trial)
	}
	if c.file = base.resultFile(ctx); c.same {
		return nil, nil
	} else if kept := compare.Find(c.file); kept != nil {
		c.reused = true
		return kept, nil
	}
	base.trial.afresh = true
	outcome := c.execute(ctx, base, head.trial)
	result, err := base.assess(outcome)
	if c.baseFails = err == nil && isBlame(outcome); outcome == nil {
		c.keep(ctx, base.trial, result, outcome)
	}
	return result, err
}

// keepFailingBase runs the base again, now that the pull request's code has ended, and keeps that result.
// By starving the machine, a stranger could otherwise make a test "already failing" for everyone.
func (c *comparing) keepFailingBase(ctx context.Context) {
	if !c.baseFails || c.file == "" {
		return
	}
	e := c.head.newExtra(c.base.title)
	e.trial.afresh = true
	outcome := e.prepare(ctx, c.before.Copy(), c.head.plan)
	if outcome == nil {
		outcome = c.execute(ctx, e)
	}
	e.end(e.assess(outcome))
	c.baseAlone = e
	c.keep(ctx, e.trial, e.result, outcome)
}

// keep stores the result of a run of the base, if it was conclusive. One that ran over
// the install of the base's tip is not the commit's own, since that tip may be a stranger's.
func (c *comparing) keep(ctx context.Context, ran *trial, result *compare.Result, outcome error) {
	if result == nil || len(ran.layers) > 1 || c.file == "" || ctx.Err() != nil || outcome != nil && !isBlame(outcome) {
		return
	}
	// A failure or a gap may be an accident, and what no lockfile settles may be another download tomorrow.
	if p := c.base.plan; outcome != nil || result.Names.Gap != "" || p.recipe.Reuse == nil || p.settings.Install != nil || len(p.settings.AllowBuild) > 0 {
		result.Expires = time.Now().Add(24 * time.Hour)
	}
	_ = compare.Keep(c.file, result) // Or the next check runs the base again.
}

func (c *comparing) startMixture(ctx context.Context, title string, code, tests *source.Commit, installer *trial) *extra {
	e := c.head.newExtra(title)
	c.working.Go(func() {
		commit, err := e.repo.Mix(ctx, code, tests, c.changes.Tests)
		if err == nil {
			err = e.prepare(ctx, commit, c.head.plan)
		}
		if err == nil {
			if script, _ := e.plan.recipe.Expand(ctx, e.plan.steps[2].Command); strings.Contains(script, "vitest") {
				e.trial.only = c.changes.Narrow(ctx, commit)
			}
			err = c.execute(ctx, e, c.head.trial, installer)
		}
		e.end(e.assess(cmp.Or(context.Cause(ctx), err)))
	})
	return e
}

// execute runs an extra, once those whose installs it may reuse have made them.
func (c *comparing) execute(ctx context.Context, e *extra, installers ...*trial) error {
	for _, t := range installers {
		if !e.NoCache {
			<-t.installed
		}
	}
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return e.execute(ctx, e.plan)
}

// runAgain repeats the head's test command in its sandbox, if it fails in a way that the base's does not.
func (c *comparing) runAgain(ctx context.Context, x *execution, outcome error) {
	if !isBlame(outcome) || x.trial.names == nil {
		return
	}
	<-c.base.done
	base := c.base.result
	if base == nil || base.Failed && len(compare.New(base, x.result(x.plan, outcome), c.changes).NewlyFailing) == 0 {
		return
	}
	e := x.newExtra("the head's tests once more")
	e.plan, e.trial, c.rerun = x.plan, newTrial("names-again"), e
	again, step := &execution{run: e.run, plan: x.plan, sandbox: x.sandbox, mirror: x.mirror}, x.steps[len(x.steps)-1]
	e.end(e.assess(again.attemptNaming(ctx, again.begin(step), step)))
}

// conclude puts the results together. The lists are as yet neither counted nor bounded.
func (c *comparing) conclude(ctx context.Context, outcome error) (compared *report.Compare) {
	defer func() {
		if c.before != nil {
			compared.Base, compared.BaseReused = c.before.ID, c.reused
		}
	}()
	if c.base.err != nil {
		return report.NewCompare(report.Unavailable, "the base could not be tested: "+c.base.err.Error())
	}
	head := c.head.result(c.head.plan, outcome)
	if c.same {
		return c.concludeSame(ctx, head, outcome)
	}
	sum := compare.New(c.base.result, head, c.changes)
	sum.Rerun.Reason = "no test newly fails"
	for _, question := range []struct {
		*extra
		part *report.ComparePart
		read func(*compare.Result)
	}{{c.rerun, &sum.Rerun, sum.ReadRerun}, {c.newTests, &sum.NewTests, sum.ReadNewTests}, {c.oldTests, &sum.OldTests, sum.ReadOldTests}} {
		if e := question.extra; e != nil && e.err == nil {
			question.read(e.result)
		} else if e != nil {
			*question.part = report.ComparePart{State: report.CouldNotTell, Reason: fmt.Sprintf("%s gave no result: %v", e.title, e.err)}
		}
	}
	if c.rerun == nil && c.head.trial.names == nil {
		sum.Rerun = sum.Tests
	}
	sum.SettleMixtures()
	sum.ChangedTestSetup = c.changedSetup(ctx)
	for i := range sum.Destinations {
		sum.Destinations[i].Job = c.head.job
	}
	return sum.Compare
}

// concludeSame is for a head that changes nothing. If it is the base, later pull requests can use its result.
func (c *comparing) concludeSame(ctx context.Context, head *compare.Result, outcome error) *report.Compare {
	if c.before.ID == c.head.commit.ID && len(head.Names.Cases) > 0 && !c.head.namesCanary() {
		c.keep(ctx, c.head.trial, head, outcome)
	}
	compared := report.NewCompare(report.NotNeeded, "the head does not differ from the base")
	compared.AlreadyFailing = compare.New(head, head, c.changes).AlreadyFailing
	return compared
}

// changedSetup names what the head has changed of how its tests are run. What cannot be compared counts as changed.
func (c *comparing) changedSetup(ctx context.Context) []string {
	x, changed := &execution{run: c.head.run, plan: c.head.plan}, c.changes.Configs()
	if differs, err := x.testChanged(ctx, c.before, x.steps[len(x.steps)-1].Command); differs || err != nil {
		changed = append(changed, "the test script")
	}
	for _, key := range node.RunnerKeysChanged(ctx, x.commit, c.before, x.settings.Workdir) {
		changed = append(changed, key+" in "+path.Join(x.settings.Workdir, "package.json"))
	}
	return changed
}

// finishComparison makes the report's comparison, if it has one, fit to be shown.
func (r *run) finishComparison() {
	if c := r.report.Compare; c != nil {
		for _, part := range c.Parts() {
			part.Reason = plain.Line(part.Reason, maxSentence)
		}
		compare.Finish(c)
	}
}
