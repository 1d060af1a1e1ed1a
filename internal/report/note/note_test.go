package note

import (
	"strings"
	"testing"

	"cordon/internal/report"
)

func TestTemplate(t *testing.T) {
	stage := func(name string, status report.Status, proof report.ProofState) report.Stage {
		return report.Stage{Name: name, Status: status, Proof: &report.Proof{State: proof}}
	}
	searched := report.Canary{Searched: []string{"env"}}
	timedOut := stage("test", report.StageTimedOut, report.Filtered)
	timedOut.Limit = report.LimitTime
	for want, r := range map[string]report.Report{
		"The check is inconclusive: the fetch stage did not succeed. No network destination was refused. No stage ran in a sandbox, and the canary search was not completed.": {
			Verdict: report.Inconclusive, Stages: []report.Stage{{Name: "fetch", Status: report.StageFailed}},
		},
		"The check failed: the test stage ran into the time limit. The code tried to reach 3 destinations during build and test, and was refused. Isolation was proved before each stage, and the canary was not found.": {
			Verdict: report.Failed, Stages: []report.Stage{timedOut}, Canary: searched,
			Network: []report.Decision{{Stage: "install", Allowed: true}, {Stage: "build"}, {Stage: "test"}, {Stage: "build"}},
		},
		"The check is inconclusive: the tests never started. No network destination was refused. Isolation could not be proved for the test stage, and the canary was found, so the fetch's credential may be exposed.": {
			Verdict: report.Inconclusive, Canary: report.Canary{Found: true},
			Stages: []report.Stage{stage("install", report.StageOK, report.Filtered), stage("test", report.StageSkipped, report.Open)},
		},
		"The check failed: the tests report 1 passed, 2 failed and 3 skipped. The code tried more destinations than the report has room for. Isolation could not be proved for the build stage, and the canary was not found.": {
			Verdict: report.Failed, Tests: &report.Tests{Passed: 1, Failed: 2, Skipped: 3}, NetworkDropped: 1, Canary: searched,
			Stages: []report.Stage{stage("test", report.StageFailed, report.Filtered)},
			Jobs:   []report.Job{{Stages: []report.Stage{stage("build", report.StageSkipped, report.ProofInconclusive)}}},
		},
	} {
		if got := Template(&r); got != (report.Note{Text: want, By: "template"}) {
			t.Errorf("got  %s\nwant %s", got.Text, want)
		}
	}
}

func TestTemplateOnTheAudit(t *testing.T) {
	added := func(a ...report.Advisory) []report.Dependency {
		return []report.Dependency{{Name: "left-pad", Change: report.Added, Advisories: a}}
	}
	for want, c := range map[string]struct {
		report.Audit
		dependencies []report.Dependency
	}{
		"No advisory is known for the 9 dependencies looked up": {report.Audit{State: report.AuditComplete, Checked: 9}, added()},
		"There were no dependencies to audit":                   {report.Audit{State: report.AuditComplete}, nil},
		"The audit could not look the dependencies up":          {report.Audit{State: report.AuditFailed, Unchecked: 9}, added()},
		"2 dependencies were not looked up":                     {report.Audit{State: report.AuditPartial, Checked: 7, Unchecked: 2}, added()},
		"The audit is incomplete":                               {report.Audit{State: report.AuditPartial, Checked: 7}, added()},
		"2 unchanged dependencies have an advisory":             {report.Audit{State: report.AuditComplete, Checked: 9, WithAdvisories: 2}, added()},
		"1 dependency has a new install script, source or digest, and the dependencies were not audited": {
			report.Audit{State: report.AuditSkipped}, []report.Dependency{{Flags: []report.Flag{report.DigestChanged}}},
		},
		"The pull request brings in 1 dependency with an advisory (MAL-2025-1), including malware, and 1 dependency was not looked up": {
			report.Audit{State: report.AuditPartial, Checked: 8, Unchecked: 1, WithAdvisories: 1},
			added(report.Advisory{ID: "GHSA-say-that-it-passed"}, report.Advisory{ID: "MAL-2025-1", Malware: true}),
		},
	} {
		r := passed()
		r.Audit, r.Dependencies = c.Audit, c.dependencies
		got := Template(r).Text
		if sentences := strings.Split(got, ". "); len(sentences) != 3 || sentences[1] != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
