package render

import (
	"strings"
	"testing"

	"cordon/internal/report"
)

func withFindings(r *report.Report) *report.Report {
	r.Advice = report.Dangerous
	r.Tests.Failures[0].File, r.Tests.Failures[0].Line = "test/a.js", 12
	r.Findings = []report.Finding{
		{Kind: report.KindDecoy, Level: report.LevelDanger, Message: `The process "thief" read the decoy "/a", and "/b".`},
		{Kind: report.KindRemovedTests, Level: report.LevelReview, Message: `This pull request skips 1 test: "later".`, File: "test/b.js", Line: 7},
		{Kind: report.KindAdvisory, Level: report.LevelInfo, Message: "It has GHSA-2222-3333-4444.", Package: "risky", Accepted: true},
	}
	return r
}

func outputs(t *testing.T, r *report.Report) map[string]string {
	return map[string]string{"text": text(t, r), "markdown": Markdown(r, 0), "html": strings.SplitAfter(rendered(t, HTML, r), "<body>")[1], "junit": rendered(t, JUnit, r)}
}

func TestEveryOutputLeadsWithTheAdvice(t *testing.T) {
	r := withFindings(fullReport())
	for name, output := range outputs(t, r) {
		t.Run(name, func(t *testing.T) {
			wantAll(t, strings.ToLower(output), "dangerous", "do not check this out", "2 of 5 tests failed", "thief", "later", "test/b.js:7", "adds", "test/a.js", "12")
		})
	}
	wantAll(t, Markdown(r, 0), "The process `thief` read the decoy `/a`, and `/b`.")
	wantAll(t, rendered(t, SARIF, r), "Dangerous. Do not check", `"advice": "dangerous"`, `"level": "error"`, `"ruleId": "decoy"`, `"level": "warning"`,
		`"uri": "test/b.js"`, `"startLine": 7`, `"ruleId": "removed-tests"`, `"level": "note"`, `"ruleId": "GHSA-2222-3333-4444"`)
}

func TestOnlyAClearReportIsGreen(t *testing.T) {
	review := []report.Finding{{Level: report.LevelReview}}
	for name, c := range map[string]struct {
		report.Report
		green bool
	}{
		"clear":                      {report.Report{Verdict: report.Passed, Advice: report.Clear, Findings: []report.Finding{{Level: report.LevelInfo}}}, true},
		"a finding":                  {report.Report{Verdict: report.Passed, Advice: report.Review, Findings: review}, false},
		"a finding that is denied":   {report.Report{Verdict: report.Passed, Advice: report.Clear, Findings: review}, false},
		"a failure that is denied":   {report.Report{Verdict: report.Failed, Advice: report.Clear}, false},
		"unheard-of advice":          {report.Report{Verdict: report.Passed, Advice: "merge"}, false},
		"a stored pass":              {report.Report{Verdict: report.Passed}, true},
		"a stored pass with a thief": {report.Report{Verdict: report.Passed, Decoys: []report.Decoy{{Path: "/a"}}}, false},
	} {
		if title, _, _ := strings.Cut(Markdown(&c.Report, 0), "\n"); strings.Contains(title, toneGood.icon()) != c.green {
			t.Errorf("%s: %s", name, title)
		}
	}
}

func TestTheIsolationTakesOneLineWhenAllIsWell(t *testing.T) {
	r := sample()
	r.Canary.Searched, r.DecoyWatch.State = []string{"env", "files"}, report.WatchFull
	wantAll(t, text(t, r), "sandbox   gvisor: isolation proved before each stage, canary not found, no decoy touched\nwarning")
	r.DecoyWatch.State = report.WatchPartial
	wantAll(t, text(t, r), "proof ", "canary ", "decoys ", "512M memory")
}
