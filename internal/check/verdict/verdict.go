// Package verdict judges a check. It is the only place that assigns blame, and it is
// pure: it reads values, and touches no sandbox, file or network. It believes what the
// host observed, and takes a test's own word only against the pull request or with an exit code.
package verdict

import (
	"cmp"
	"fmt"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/report"
)

// Evidence is all that a check has learnt.
type Evidence struct {
	// Err is why no job was run, if none was.
	Err  error
	Jobs []Job
	// Missing says what of the commit could not be fetched.
	Missing []string
	// FailOn lists the kinds of finding that fail the check.
	FailOn []string
	Findings
}

// Findings are what the looks beside the tests found, over all jobs.
type Findings struct {
	Decoys     []report.Decoy
	DecoyWatch report.DecoyWatch
	// Compare is nil unless a comparison was asked for.
	Compare      *report.Compare
	Dependencies []report.Dependency
	// AuditGaps say why dependencies may be missing from the list.
	AuditGaps []string
}

// Job is the runs of one job.
type Job struct {
	Name string
	Head Run
	// Others are those that a comparison added.
	Others []Other
}

// Other is a run that is not the head's. Only a breach in it bears on the verdict.
type Other struct {
	Title string
	*job.Result
}

// Outcome is a verdict with its reason. The zero value is none of the verdicts.
type Outcome struct {
	Verdict report.Verdict
	Reason  string
	// NoTests says that the test command worked, and found nothing to run.
	NoTests bool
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
	// Jobs has the outcome of each, and Deciding is the index of the one that the check's comes from.
	Jobs     []Outcome
	Deciding int
}

// Judge decides a check.
func Judge(e Evidence) Decision {
	if len(e.Jobs) == 0 {
		return Decision{Outcome: unknown("%v", cmp.Or(e.Err, errNothingRan))}
	}
	var d Decision
	for i, j := range e.Jobs {
		outcome := j.Head.Withheld.explain(unlessIncomplete(OfJob(j), e.Missing))
		d.Jobs = append(d.Jobs, outcome)
		if weight(outcome) > weight(d.Jobs[d.Deciding]) {
			d.Deciding = i
		}
	}
	d.Outcome = d.Jobs[d.Deciding]
	if name := e.Jobs[d.Deciding].Name; name != "" && d.Verdict != report.Passed {
		d.Reason = "job " + name + ": " + d.Reason
	}
	d.Outcome = gate(d.Outcome, e.FailOn, e.Findings)
	return d
}

// weight ranks outcomes. A failure in one job is certain whatever is unknown of another, unless the isolation broke.
func weight(o Outcome) int {
	switch {
	case o.Breach:
		return 3
	case o.Verdict == report.Failed:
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
	return OfRun(j.Head)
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
