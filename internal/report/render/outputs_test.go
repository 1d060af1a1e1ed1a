package render

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/report"
)

// seeded runs a property on the same cases every time, unless -rapid.seed names others.
func seeded(t *testing.T, property func(*rapid.T)) {
	if !strings.Contains(strings.Join(os.Args, " "), "rapid.seed") {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// fullReport has something in every field that an output shows.
func fullReport() *report.Report {
	one := 1
	proof := func() *report.Proof { return &report.Proof{State: report.Filtered} }
	return &report.Report{
		Verdict: report.Failed, Reason: "2 of 5 tests failed",
		Source: report.Source{Repo: "acme/widget", PR: 7, Head: strings.Repeat("a", 40), Base: strings.Repeat("b", 40)},
		Stages: []report.Stage{
			{Name: "install", Status: report.StageOK, Command: "npm ci", DurationMS: 1000, Proof: proof()},
			{Name: "build", Status: report.StageSkipped},
			{Name: "test", Status: report.StageFailed, Command: "npm test", ExitCode: &one, DurationMS: 3000, OutputTail: "the tail", Proof: proof()},
		},
		Durations: report.Durations{Total: 4200},
		Tests:     &report.Tests{Passed: 3, Failed: 2, Skipped: 1, Runners: []string{"jest"}, Failures: []report.Failure{{Name: "adds", Message: "got 3\nwant 4"}}},
		Network: []report.Decision{
			{Stage: "install", Host: "allowed.test", Port: 443, Protocol: "tcp", Allowed: true, Count: 1},
			{Stage: "test", Host: "home.test", Port: 53, Protocol: "dns", Reason: "no network", Count: 2},
		},
		Canary:   report.Canary{Searched: []string{"env"}},
		Warnings: []string{"Mind this."},
		Note:     report.Note{Text: "One. Two. Three.", By: "template"},
		Audit:    report.Audit{State: report.AuditComplete, Checked: 4, Sources: []string{"OSV"}},
		Dependencies: []report.Dependency{
			{Ecosystem: "npm", Name: "risky", Version: "1.0.0", File: "web app/package-lock.json", Direct: true, Change: report.Added, Lookup: report.LookupOK, Licenses: []string{"MIT"},
				Advisories: []report.Advisory{{ID: "GHSA-2222-3333-4444", Aliases: []string{"CVE-2000-1"}, Severity: "high", Summary: "Prototype pollution", Fixed: "1.0.1"}}},
			{Ecosystem: "npm", Name: "addon", Version: "2.0.0", Previous: []string{"1.0.0"}, Source: "https://elsewhere.test/a.tgz", Change: report.Changed, Lookup: report.LookupOK, Flags: []report.Flag{report.NewInstallScript}},
			{Ecosystem: "npm", Name: "old", Version: "3.0.0", File: "package-lock.json", Change: report.Unchanged, Lookup: report.LookupOK, Advisories: []report.Advisory{{ID: "MAL-2000-1", Malware: true}}},
			{Ecosystem: "npm", Name: "gone", Version: "4.0.0", Change: report.Removed, Lookup: report.LookupSkipped},
		},
	}
}

var hostilePieces = []string{
	"`", "``", "```", strings.Repeat("`", 300), "~~~", "~~x~~", "|", `\`, `\|`, "\n", "\n\n", "\r", " ", "    ", "\t", "*x*", "_x_", "# ", "> ", "- ", "1. ", "===", "[ ] ",
	"<script>alert(1)</script>", "</details>", "<!--", "]]>", "<img src=x>", `"'`, "&amp;", "&#64;x", "[x](http://x.test)", "![x](y)", "[x]: y", "[^1]", "{0}",
	"@someone", "#12", "GH-12", "deadbeef", "http://x.test", "www.x.test", "www.", "a@x.test", ":smile:", "$x$", "$$", "word", "(", ")", ".", ",", ":",
	"::error::x", "##[error]x", "\x1b[2J", "\x00", "\xff", "\uffff", "\u202e", "\u2028", "é", "😀",
}

// hostileReport fills the strings with markup. Some keep their value, so that every branch is reached.
func hostileReport(t *rapid.T) *report.Report {
	r := fullReport()
	if rapid.Bool().Draw(t, "jobs") {
		r.Jobs = facts{fullReport()}.Runs()
		r.Jobs[0].Tests = nil
	}
	if rapid.Bool().Draw(t, "leads") {
		withLeads(r)
	}
	if rapid.Bool().Draw(t, "advice") {
		withFindings(r)
	}
	r.Canary.Found = rapid.Bool().Draw(t, "canary")
	pieces := rapid.SliceOfN(rapid.SampledFrom(hostilePieces), 0, 6)
	report.MapStrings(r, func(old string) string {
		if rapid.IntRange(0, 3).Draw(t, "keep") == 0 {
			return old
		}
		return strings.Join(pieces.Draw(t, "text"), "")
	})
	return r
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q, in its order, in:\n%s", part, text)
		}
	}
}

func TestOnlyACompleteAuditLooksClean(t *testing.T) {
	for _, state := range []report.AuditState{report.AuditComplete, report.AuditPartial, report.AuditFailed, report.AuditSkipped, "", "fine"} {
		for _, lookup := range []report.Lookup{report.LookupOK, report.LookupNotFound, report.LookupFailed, report.LookupSkipped, "", "fine"} {
			r := fullReport()
			r.Audit.State, r.Dependencies = state, []report.Dependency{{Name: "new", Change: report.Added, Lookup: lookup}}
			said, clean := facts{r}.dependencies(), state == report.AuditComplete && lookup == report.LookupOK
			if (said.Tone == toneGood) != clean || strings.Contains(said.Text, "No known advisory") != clean {
				t.Errorf("audit %q, look-up %q: %v", state, lookup, said)
			}
			if row := (dependencyFacts{r.Dependencies[0]}).State()[0]; strings.HasPrefix(row.Text, "not checked") == (lookup == report.LookupOK) {
				t.Errorf("look-up %q: %v", lookup, row)
			}
		}
	}
}
