package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"cordon/internal/check/compare"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

// Base is the control experiment: what the same job does without the pull request.
type Base struct {
	// Result is nil if no run began. Err, if set, says why its tests cannot be compared with the head's.
	*compare.Result
	Err error
	// Excused says that the run ended through no fault of the commit.
	Excused bool
	// Absent says that the base has no such job, so that its Result is empty.
	Absent bool
	// Compared has the lists at their full length. It is never nil.
	Compared *report.Compare
	Lost     []compare.Lost
}

// Summarize takes from a run what a comparison needs.
func Summarize(run Run) *compare.Result {
	outcome := OfRun(run)
	empty := outcome.NoTests && run.FailedStage() == nil
	result := &compare.Result{Failed: outcome.Verdict != report.Passed && !empty, Destinations: run.Destinations, Dropped: run.NetworkDropped > 0}
	result.Decoys, result.Reason = run.Decoys, outcome.Reason
	for _, stage := range run.Stages {
		if stage.Status != report.StageSkipped {
			result.Stage, result.Limit = stage.Name, stage.Limit
		}
	}
	if t := run.Tests; t != nil {
		result.Counts = &report.Tests{Passed: t.Passed, Failed: t.Failed, Skipped: t.Skipped}
	}
	result.Served = run.Downloads
	result.Names.Gap = fmt.Sprintf("the tests did not run to their end (%s)", outcome.Reason)
	if run.Names != nil {
		result.Names = *run.Names
	}
	return result
}

var stages = []string{report.Install, report.Build, report.Test}

// reached reports whether the base began a stage.
func (b *Base) reached(stage string) bool {
	return b.Absent || b.Result != nil && slices.Index(stages, b.Stage) >= slices.Index(stages, stage)
}

// blame takes the failure of the head's run, and leaves it standing only if it is the pull request's doing.
func (j Job) blame(failure Outcome) Outcome {
	b, stage := j.Base, cmp.Or(j.Head.FailedStage(), j.Head.Stage(report.Test))
	outcome := failure
	switch {
	case b == nil:
		outcome = j.Head.unlessOffline(failure)
	case b.Result == nil || b.Excused:
		outcome = unknown("%s, and cordon cannot tell whether the base fails too: %v", failure.Reason, b.Err)
	case !b.reached(stage.Name):
		outcome = unknown("%s, and the base does not get that far: %s", failure.Reason, b.Reason)
	case stage.Name == report.Test:
		outcome = j.blameTests(failure, stage)
	case b.Failed && b.Stage == stage.Name && b.Reason == failure.Reason:
		outcome = nothingNew(failure)
	case b.Failed && b.Stage == stage.Name:
		outcome = unknown("%s, and the base fails there too: %s", failure.Reason, b.Reason)
	}
	if gap := j.Head.Gap; gap != "" && !j.passesOnBase() {
		return unknown("%s; %s", outcome.Reason, gap)
	}
	if b == nil && outcome.Verdict == report.Failed || b != nil && b.Result != nil && b.Failed && !b.Excused && outcome.Verdict == report.Inconclusive {
		outcome.Next = j.nextStep()
	}
	return outcome
}

func nothingNew(failure Outcome) Outcome {
	outcome := unknown("nothing new fails: %s, and the base fails in the same way in this sandbox", failure.Reason)
	outcome.Shared = true
	return outcome
}

func (j Job) blameTests(failure Outcome, stage *report.Stage) Outcome {
	b, c := j.Base, j.Base.Compared
	lasting := without(c.NewlyFailing, c.Flaky)
	switch {
	case len(lasting) > 0:
		return failed("%s; newly failing: %s", failure.Reason, quoted(lasting))
	case len(c.Flaky) > 0:
		return unknown("%s failed and then passed on a second try: %s", report.Count(len(c.Flaky), "flaky test", "flaky tests"), quoted(c.Flaky))
	case j.passedAgain():
		return unknown("the tests are flaky: %s, and the command passed on a second try", failure.Reason)
	case !b.Failed || j.Head.WorseThan(b.Result):
		return failure
	case c.Tests.State == report.Told || b.Reason == failure.Reason && b.Limit == stage.Limit:
		return nothingNew(failure)
	}
	return unknown("%s, and the base fails too, so cordon cannot tell whether anything new fails: %s", failure.Reason, b.Reason)
}

func (j Job) passedAgain() bool { return j.Retry != nil && OfRun(*j.Retry).Verdict == report.Passed }

// WorseThan reports whether the tests fail more than those of a base that fails too, in a way that names no test.
func (r Run) WorseThan(base *compare.Result) bool {
	switch {
	case r.Stage(report.Test).Limit != "":
		return base.Limit == ""
	case base.Counts == nil:
		return false
	case r.Tests == nil:
		return true
	}
	return len(base.Names.Cases) == 0 && r.Tests.Failed > base.Counts.Failed
}

// passesOnBase reports whether the base, in the same sandbox, passes a test that fails on the head.
func (j Job) passesOnBase() bool {
	if j.Base == nil || j.Base.Result == nil || j.Base.Absent {
		return false
	}
	if j.Head.Names == nil || len(j.Head.Names.Cases) == 0 {
		return !j.Base.Failed
	}
	passed := map[testout.Case]bool{}
	for _, c := range j.Base.Names.Cases {
		passed[c] = c.Status == testout.Passed
	}
	return slices.ContainsFunc(j.Head.Names.Cases, func(c testout.Case) bool {
		return c.Status == testout.Failed && passed[testout.Case{File: c.File, Name: c.Name}]
	})
}

// without takes one of all away for each of some.
func without(all, some []string) (rest []string) {
	left := map[string]int{}
	for _, name := range some {
		left[name]++
	}
	for _, name := range all {
		left[name]--
		if left[name] < 0 {
			rest = append(rest, name)
		}
	}
	return rest
}

// quoted lists the first few names, in order.
func quoted(names []string) string {
	names = slices.Sorted(slices.Values(names))
	for i := range min(len(names), report.MaxListed) {
		names[i] = report.Quote(names[i])
	}
	return report.List(names)
}
