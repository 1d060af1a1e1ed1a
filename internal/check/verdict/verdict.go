// Package verdict judges a check. It is the only place that assigns blame, and it is
// pure: it reads values, and touches no sandbox, file or network. It believes what the
// host observed, and takes a test's own word only against the pull request or with an exit code.
package verdict

import (
	"cmp"
	"fmt"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/check/scan"
	"cordon/internal/report"
)

// Evidence is all that a check has learnt.
type Evidence struct {
	// Err is why no job was run, if none was.
	Err  error
	Jobs []Job
	// Missing says what of the commit could not be fetched.
	Missing []string
	// FailOn and Accept are the settings of those names.
	FailOn, Accept []string
	Audit          Audit
	Scan           scan.Result
	// Alone says that there is no pull request: the head is the base, or there is NoBase.
	Alone, NoBase bool
	// Behind says that the base has commits that the head lacks, and BehindBy how many, if that is known.
	Behind   bool
	BehindBy int
}

// Audit is what was learnt of the dependencies, over all jobs.
type Audit struct {
	Dependencies []report.Dependency
	// Gaps say why dependencies may be missing from the list.
	Gaps []string
	// Unread names the projects whose dependencies cordon cannot list, though nothing shows that they changed.
	Unread []string
	// Off says that no look-up was asked for.
	Off bool
}

// Job is the runs of one job.
type Job struct {
	Name string
	Head Run
	// Retry is the second try of the head's tests, or is nil.
	Retry *Run
	// Base is nil if there is none to compare with, or it was not to be run.
	Base *Base
	Diff Diff
	// Dropped says what the head has removed that the base's job needs, or is nil.
	Dropped error
	// Others are those that a comparison added.
	Others []Other
}

// Diff is what the files of the two commits show of a job.
type Diff struct {
	Setup []Setup
	// Untested lists the source files that changed while no test did.
	Untested []string
	// EditsTests says that a test file of the base was edited or deleted.
	EditsTests bool
}

// Setup is a test script or a runner's setting that changed. File may be empty.
type Setup struct{ Name, File string }

// Other is a run that is not the head's. Only a breach in it bears on the verdict.
type Other struct {
	Title string
	*job.Result
}

// Outcome is a verdict with its reason. The zero value is none of the verdicts.
type Outcome struct {
	Verdict report.Verdict
	Reason  string
	// Next is what to do, where neither the advice nor the reason says so.
	Next string
	// NoTests says that the test command worked, and found nothing to run.
	NoTests bool
	// Stopped says that nothing new failed, in a run without tests that the base runs.
	Stopped bool
	// Shared says that the head fails only as the base does.
	Shared bool
	// Doubt says that the isolation was not shown to hold, and Breach that it was seen not to.
	Doubt, Breach bool
}

var passed = Outcome{Verdict: report.Passed}

// failed is for the pull request's doing, and unknown for all else.
func failed(format string, args ...any) Outcome {
	return Outcome{Verdict: report.Failed, Reason: fmt.Sprintf(format, args...)}
}

func unknown(format string, args ...any) Outcome {
	return Outcome{Verdict: report.Inconclusive, Reason: fmt.Sprintf(format, args...)}
}

// Decision is the outcome of a check.
type Decision struct {
	Outcome
	Advice   report.Advice
	Findings []report.Finding
	// Jobs has the outcome of each, and Deciding is the index of the one that the check's comes from.
	Jobs     []Outcome
	Deciding int
}

// Judge decides a check.
func Judge(e Evidence) Decision {
	var d Decision
	f := &finder{Evidence: e}
	f.inScan()
	if len(e.Jobs) == 0 {
		d.Outcome, d.Findings = unknown("%v", cmp.Or(e.Err, errNothingRan)), f.sorted()
		d.advise(f)
		return d
	}
	f.inDependencies()
	for i, j := range e.Jobs {
		outcome := j.Head.Withheld.explain(unlessIncomplete(f.inJob(j, OfJob(j)), e.Missing))
		d.Jobs = append(d.Jobs, outcome)
		if weight(outcome) > weight(d.Jobs[d.Deciding]) {
			d.Deciding = i
		}
	}
	f.inHistory()
	d.Outcome = d.Jobs[d.Deciding]
	if name := e.Jobs[d.Deciding].Name; name != "" && d.Verdict != report.Passed {
		d.Reason = "job " + name + ": " + d.Reason
	}
	d.Findings = f.sorted()
	d.advise(f)
	return d
}

// advise lets the findings bear on the outcome of the tests.
func (d *Decision) advise(f *finder) {
	d.Advice = map[report.Verdict]report.Advice{report.Passed: report.Clear, report.Failed: report.Broken, report.Inconclusive: report.Unknown}[d.Verdict]
	dangers, doubts := f.briefs(report.LevelDanger), f.briefs(report.LevelReview)
	switch {
	case d.Breach:
		return
	case len(dangers) > 0:
		d.Outcome, d.Advice = failed("%s%s", report.List(dangers), also(d.Outcome)), report.Dangerous
		return
	case d.Stopped:
		d.Advice, d.Next = report.Review, ""
	}
	tested := d.Verdict
	d.Outcome = f.gate(d.Outcome)
	switch {
	case d.Verdict == report.Failed && tested != report.Failed:
		d.Advice = report.Review
	case d.Verdict != report.Passed && tested == report.Passed:
		d.Advice = report.Unknown
	case d.Verdict == report.Passed && len(doubts) > 0:
		d.Advice, d.Reason = report.Review, "the tests pass, but "+report.List(doubts)
	}
}

// also ends a reason with that of an outcome which it overrules.
func also(o Outcome) string {
	if o.Verdict == report.Passed {
		return ""
	}
	return "; also, " + o.Reason
}

// weight ranks outcomes. A failure in one job is certain whatever is unknown of another, unless the isolation broke.
func weight(o Outcome) int {
	switch {
	case o.Breach:
		return 4
	case o.Verdict == report.Failed:
		return 3
	case o.Stopped:
		return 2
	case o.Verdict != report.Passed:
		return 1
	}
	return 0
}

// OfJob judges the runs of one job.
func OfJob(j Job) Outcome {
	for _, other := range j.Others {
		if outcome := other.Breach(); outcome.Breach {
			return outcome
		}
	}
	if j.Dropped != nil {
		return failed("%v", j.Dropped)
	}
	outcome := OfRun(j.Head)
	if outcome.Verdict == report.Failed {
		return j.blame(outcome)
	}
	return outcome
}

// Breach returns the zero Outcome unless the run found the canary or an open proof.
func (o Other) Breach() Outcome {
	var outcome Outcome
	if o.Canary.Found {
		outcome = unknown("while running %s: %s", o.Title, Leak(o.Canary).Reason)
	} else if stage := o.UnprovenStage(); stage != nil && stage.Proof.State == report.Open {
		outcome = unknown("the %s stage of %s was not started, because its proof is open: %s", stage.Name, o.Title, stage.Proof.Detail)
	} else {
		return outcome
	}
	outcome.Doubt, outcome.Breach = true, true
	return outcome
}

// Leak is the outcome of anything in which the canary was found.
func Leak(canary report.Canary) Outcome {
	outcome := unknown("the canary that travels with the fetch's credential was found in %s; treat that credential as exposed", canary.Where)
	outcome.Doubt, outcome.Breach = true, true
	return outcome
}

// unlessIncomplete overrules a job that ran without some of the commit. A suite
// that loops over an empty folder passes, and one that needs it fails unfairly.
func unlessIncomplete(o Outcome, missing []string) Outcome {
	if len(missing) == 0 || o.Verdict == report.Inconclusive {
		return o
	}
	return unknown("%s; to check without a path, list it under omit (%s)", strings.Join(missing, "; "), cmp.Or(o.Reason, "the rest passed"))
}
