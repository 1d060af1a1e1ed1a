// Package note sums a report up in three sentences. It reads the report's facts
// and quotes none of the pull request's text. A model may word the note, but is
// not trusted: what it writes is held against the facts. It never decides the verdict.
package note

import (
	"fmt"
	"strings"

	"cordon/internal/report"
)

// Template writes the note from a template.
func Template(r *report.Report) report.Note {
	f := gather(r)
	isolation := f.isolation() + ", and " + f.canary()
	sentences := []string{f.outcome(), f.Audit.sentence(), f.network() + "; " + isolation}
	if f.Audit.State == report.AuditSkipped && f.Audit.Flagged == 0 {
		sentences = []string{f.outcome(), f.network(), isolation} // Nothing is known of the dependencies.
	}
	sentences[0] += f.compareGap()
	if lead := f.lead(); lead != "" {
		sentences = []string{lead, sentences[0], sentences[1] + "; " + sentences[2]}
	}
	for i, s := range sentences {
		sentences[i] = sentence(s)
	}
	return report.Note{By: "template", Text: strings.Join(sentences, " ")}
}

func sentence(s string) string { return strings.ToUpper(s[:1]) + s[1:] + "." }

func dependencies(n int) string { return report.Count(n, "dependency", "dependencies") }

func (f facts) outcome() string {
	opening := map[report.Verdict]string{
		report.Passed: "The check passed", report.Failed: "The check failed", report.Inconclusive: "The check is inconclusive",
	}[f.Verdict]
	link := ":"
	if f.Verdict != report.Passed && f.TestStage == report.StageOK && (f.Tests == nil || f.Tests.Passed > 0 && f.Tests.Failed == 0) {
		link = ", although" // The cause lies elsewhere.
	}
	switch t := f.Tests; {
	case f.Limit != "":
		return fmt.Sprintf("%s: the %s stage ran into the %s limit", opening, f.Stopped, f.Limit)
	case t != nil:
		return fmt.Sprintf("%s%s the tests report %d passed, %d failed and %d skipped", opening, link, t.Passed, t.Failed, t.Skipped)
	case f.Stopped != "":
		return fmt.Sprintf("%s: the %s stage did not succeed", opening, f.Stopped)
	case f.TestStage == report.StageOK:
		return opening + link + " the test command succeeded, with no counts that cordon can read"
	}
	return opening + ": the tests never started"
}

// sentence says what was found, and then what was not looked at.
func (a auditFacts) sentence() string {
	var parts []string
	switch {
	case a.Findings > 0:
		text := "the pull request brings in " + dependencies(a.Findings) + " with an advisory"
		if len(a.Advisories) > 0 {
			text += " (" + strings.Join(a.Advisories, ", ") + ")"
		}
		if a.Malware {
			text += ", including malware"
		}
		parts = append(parts, text)
	case a.WithAdvisories > 0:
		parts = append(parts, report.Count(a.WithAdvisories, "unchanged dependency has", "unchanged dependencies have")+" an advisory")
	case a.State == report.AuditComplete && a.Checked > 0:
		parts = append(parts, "no advisory is known for the "+dependencies(a.Checked)+" looked up")
	}
	if a.Flagged > 0 {
		parts = append(parts, report.Count(a.Flagged, "dependency has", "dependencies have")+" a new install script, source or digest")
	}
	switch {
	case a.State == report.AuditSkipped:
		parts = append(parts, "the dependencies were not audited")
	case a.State == report.AuditFailed:
		parts = append(parts, "the audit could not look the dependencies up")
	case a.Unchecked > 0:
		parts = append(parts, report.Count(a.Unchecked, "dependency was", "dependencies were")+" not looked up")
	case a.State == report.AuditPartial:
		parts = append(parts, "the audit is incomplete")
	case len(parts) == 0:
		parts = append(parts, "there were no dependencies to audit")
	}
	return strings.Join(parts, ", and ")
}

func (f facts) network() string {
	switch {
	case f.MoreRefused:
		return "the code tried more destinations than the report has room for"
	case f.Refused == 0:
		return "no network destination was refused"
	}
	return fmt.Sprintf("the code tried to reach %s during %s, and was refused", report.Count(f.Refused, "destination", "destinations"), strings.Join(f.RefusedIn, " and "))
}

func (f facts) isolation() string {
	switch f.Isolation {
	case proved:
		return "isolation was proved before each stage"
	case unproved:
		return fmt.Sprintf("isolation could not be proved for the %s stage", f.Unproved)
	}
	return "no stage ran in a sandbox"
}

func (f facts) canary() string {
	switch f.Canary {
	case found:
		return "the canary was found, so the fetch's credential may be exposed"
	case unsearched:
		return "the canary search was not completed"
	}
	return "the canary was not found"
}
