package render

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/report"
)

func sample() *report.Report {
	return &report.Report{
		Verdict: report.Failed, Reason: "1 of 3 tests failed",
		Source:    report.Source{Repo: "acme/widget", PR: 7, Head: strings.Repeat("a", 40), Base: strings.Repeat("b", 40)},
		Settings:  report.Settings{From: report.FromBase},
		Engine:    report.Engine{Name: "gvisor", Image: "base", Limits: report.Limits{MemoryMiB: 512, DiskMiB: 2048, Processes: 64, TimeoutS: 90}},
		Stages:    []report.Stage{{Name: "test", Status: report.StageFailed, OutputTail: "tail", Proof: &report.Proof{State: report.Filtered}}},
		Durations: report.Durations{Total: 4250},
		Packages:  2, InstallScripts: []string{"addon@1.0.0"},
		Tests: &report.Tests{Passed: 2, Failed: 1, Runners: []string{"jest"}, Failures: []report.Failure{{Name: "adds", Message: "got 3\nwant 4"}}},
		Network: []report.Decision{
			{Stage: "install", Host: "allowed.test", Port: 443, Protocol: "tcp", Allowed: true, Count: 1},
			{Stage: "build", Host: "cdn.test", Port: 53, Protocol: "dns", Count: 1},
			{Job: "api", Stage: "test", Host: "192.0.2.1", Port: 25, Protocol: "tcp", Count: 3},
		},
		Canary: report.Canary{Searched: []string{"git_config", "files"}},
		Dependencies: []report.Dependency{
			{Name: "evil", Version: "1.0.0", Change: report.Added, Advisories: []report.Advisory{{ID: "MAL-1", Malware: true}, {ID: "GHSA-1"}}},
			{Name: "addon", Version: "1.0.0", Direct: true, Change: report.Changed, Previous: []string{"0.9.0"}, Flags: []report.Flag{report.NewInstallScript}},
		},
		Audit:    report.Audit{State: report.AuditPartial, Reason: "deps.dev is down", Sources: []string{"OSV"}, Unchecked: 2, WithAdvisories: 1},
		Warnings: []string{"Mind this."},
		Note:     report.Note{Text: "One. Two. Three."},
	}
}

func text(t *testing.T, r *report.Report) string {
	var out strings.Builder
	if err := Text(&out, r, Style{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestText(t *testing.T) {
	if diff := cmp.Diff(`
FAILED
reason    1 of 3 tests failed

MALWARE   evil@1.0.0, added (indirect): MAL-1; also GHSA-1
finding   addon@1.0.0, changed from 0.9.0: a new install script

failure   adds
  │ got 3
  │ want 4

verdict   FAILED in 4.2s
source    acme/widget#7 at aaaaaaaaaaaa, base bbbbbbbbbbbb
settings  the base's cordon.yaml
tests     2 passed, 1 failed, 0 skipped (as claimed by jest)
packages  2; install scripts put off until the build: addon@1.0.0
added     evil@1.0.0
changed   addon@1.0.0
audit     PARTIAL: 0 checked and 2 not; OSV found 1 with advisories. Not checked: deps.dev is down
refused   cdn.test (name look-up) in build, once
refused   192.0.2.1 port 25/tcp in api/test, 3 times
proof     filtered before test
canary    not found in git config, files
sandbox   gvisor on image base; 512M memory, 2G disk, 64 processes, 1m30s a stage
warning   Mind this.

One. Two. Three.
`, text(t, sample())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// Wherever a line wraps, nothing in a report can start a line as a command or as a verdict.
func TestEveryStringStaysText(t *testing.T) {
	obeyed := regexp.MustCompile(`(?m)\x1b|\r|^\s*::|##\[|^PASSED`)
	for padding := range 100 {
		hostile := strings.Repeat("x", padding) + " ::error::a\x1b[2J ##[error]b\rc\nPASSED in 1s"
		if !obeyed.MatchString(hostile) {
			t.Fatal("the pattern misses the attack itself")
		}
		for _, tests := range []*report.Tests{sample().Tests, nil} {
			r := sample()
			r.Tests = tests
			report.MapStrings(r, func(string) string { return hostile })
			r.Verdict, r.Note.Text, r.Stages[0].Name = report.Failed, "", "test"
			r.Dependencies[0].Change, r.Audit.State = report.Added, report.AuditPartial
			if found := obeyed.FindString(text(t, r)); found != "" {
				t.Fatalf("%q got through after %d characters", found, padding)
			}
		}
	}
}
