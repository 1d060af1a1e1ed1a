package note

import (
	"regexp"
	"slices"

	"cordon/internal/report"
)

// facts is all that a note may say. Every
// string is one of cordon's own words or has the form of an advisory's identifier,
// so a pull request cannot speak to the model.
type facts struct {
	Decoys  *decoyFacts
	Compare *compareFacts
	Verdict report.Verdict
	// advice is put before a model's note, and not left to it.
	advice report.Advice
	// alone says that there is no pull request to compare.
	alone bool
	// Stopped is the stage that did not succeed.
	Stopped   string
	Limit     report.Limit
	TestStage report.Status
	Tests     *counts
	Audit     auditFacts

	Refused     int
	RefusedIn   []string
	MoreRefused bool
	Isolation   string
	Unproved    string
	Canary      string
}

type counts struct {
	Passed  int
	Failed  int
	Skipped int
}

type auditFacts struct {
	State          report.AuditState
	Checked        int
	Unchecked      int
	WithAdvisories int
	Introduced     int
	// Findings counts those that are both, and Advisories names the first few of theirs.
	Findings   int
	Advisories []string
	Malware    bool
	Flagged    int
}

// The values of Isolation and Canary.
const (
	proved     = "proved before each stage"
	unproved   = "not proved"
	neverRan   = "no stage ran"
	found      = "found"
	notFound   = "not found"
	unsearched = "search not completed"
)

const mostNamed = 3

var advisoryID = regexp.MustCompile(`^(?:GHSA(?:-[0-9a-z]{4}){3}|(?:CVE|GO|MAL|OSV)-\d{4}-\d{1,8})$`)

// oneOf returns value if it is among the known ones, and the first of those otherwise.
func oneOf[T ~string](value T, known ...T) T { return known[max(0, slices.Index(known, value))] }

func stageName(name string) string {
	return oneOf(name, "unknown", report.Fetch, report.Install, report.Build, report.Test)
}

func gather(r *report.Report) facts {
	f := facts{
		Verdict: oneOf(r.Verdict, report.Inconclusive, report.Passed, report.Failed), TestStage: report.StageSkipped,
		MoreRefused: r.NetworkDropped > 0, Isolation: neverRan, Canary: notFound,
	}
	for _, s := range r.Stages {
		if f.Stopped == "" && (s.Status == report.StageFailed || s.Status == report.StageTimedOut) {
			f.Stopped = stageName(s.Name)
			f.Limit = oneOf(s.Limit, "", report.LimitTime, report.LimitMemory, report.LimitDisk, report.LimitProcesses, report.LimitOutput)
		}
		if s.Name == report.Test {
			f.TestStage = oneOf(s.Status, report.StageSkipped, report.StageOK, report.StageFailed, report.StageTimedOut)
		}

	}
	if t := r.Tests; t != nil {
		f.Tests = &counts{t.Passed, t.Failed, t.Skipped}
	}
	for _, d := range r.Refused() {
		f.Refused++
		if name := stageName(d.Stage); !slices.Contains(f.RefusedIn, name) {
			f.RefusedIn = append(f.RefusedIn, name)
		}
	}
	f.advice, f.alone = r.Advised(), r.Advice != "" && r.Source.Base == ""
	f.gatherIsolation(r)
	f.gatherAudit(r)
	f.gatherLeads(r)
	return f
}

func (f *facts) gatherIsolation(r *report.Report) {
	stages := slices.Clone(r.Stages)
	for _, job := range r.Jobs {
		stages = append(stages, job.Stages...)
	}
	for _, s := range stages {
		if s.Proof == nil {
			continue
		}
		f.Isolation = proved
		if s.Proof.State != report.Filtered {
			f.Isolation, f.Unproved = unproved, stageName(s.Name)
			break
		}
	}
	if r.Canary.Found {
		f.Canary = found
	} else if !slices.Contains(r.Canary.Searched, "env") {
		f.Canary = unsearched
	}
}

func (f *facts) gatherAudit(r *report.Report) {
	a := auditFacts{
		State:   oneOf(r.Audit.State, report.AuditSkipped, report.AuditComplete, report.AuditPartial, report.AuditFailed),
		Checked: r.Audit.Checked, Unchecked: r.Audit.Unchecked, WithAdvisories: r.Audit.WithAdvisories,
	}

	for _, d := range r.Dependencies {
		if d.Change == report.Removed {
			continue
		}
		if len(d.Flags) > 0 {
			a.Flagged++
		}

		if d.Introduced() {
			a.introduce(d.Advisories)
		}
	}
	f.Audit = a
}

func (a *auditFacts) introduce(advisories []report.Advisory) {
	a.Introduced++
	a.Findings += min(1, len(advisories))

	for _, advisory := range advisories {
		a.Malware = a.Malware || advisory.Malware
		if len(a.Advisories) < mostNamed && advisoryID.MatchString(advisory.ID) && !slices.Contains(a.Advisories, advisory.ID) {
			a.Advisories = append(a.Advisories, advisory.ID)
		}
	}
}
