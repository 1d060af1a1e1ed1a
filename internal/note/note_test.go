package note

import (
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
