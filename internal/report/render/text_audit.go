package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// These keep the audit to a part of one screen. The JSON has everything.
const (
	mostFindingRows = 8
	mostNamed       = 4
)

// findings shows what the pull request brings in that deserves a look.
func (p *page) findings(r *report.Report) {
	found, rows := r.SuspectDependencies(), 0
	for i, d := range found {
		if i == 0 {
			p.line("")
		}
		if rows >= mostFindingRows {
			p.row("finding", "and %d more; --json lists all", len(found)-i)
			return
		}
		subject := versioned(d) + ", " + broughtHow(d)
		if len(d.Advisories) > 0 && d.Introduced() {
			worst, label := d.Advisories[0], "advisory"
			if worst.Malware {
				label = "MALWARE"
			}
			var others []string
			for _, a := range d.Advisories[1:] {
				others = append(others, a.ID)
			}
			p.row(label, "%s: %s%s", subject, advisoryLine(worst), prefixed("; also ", firstFew(others, mostNamed)))
			rows++
		}
		var flags []string
		for _, flag := range d.Flags {
			flags = append(flags, cmp.Or(map[report.Flag]string{
				report.NewInstallScript: "a new install script",
				report.SourceChanged:    "the same version from another source" + prefixed(", ", plain.Line(d.Source, 120)),
				report.DigestChanged:    "the same version with another digest",
			}[flag], string(flag)))
		}
		if len(flags) > 0 {
			p.row("finding", "%s: %s", subject, strings.Join(flags, "; "))
			rows++
		}
	}
}

func versioned(d report.Dependency) string { return plain.Line(d.Name+"@"+d.Version, 100) }

func broughtHow(d report.Dependency) string {
	how := string(d.Change) + prefixed(" from ", plain.Line(strings.Join(d.Previous, ", "), 60))
	if !d.Direct {
		how += " (indirect)"
	}
	return how
}

func advisoryLine(a report.Advisory) string {
	facts := slices.DeleteFunc([]string{a.Severity, prefixed("fixed in ", a.Fixed)}, func(fact string) bool { return fact == "" })
	if a.IDOnly {
		facts = append(facts, "details not fetched")
	}
	text := a.ID
	if len(facts) > 0 {
		text += " (" + strings.Join(facts, ", ") + ")"
	}
	return text + prefixed(" ", plain.Line(a.Summary, 80))
}

// prefixed is empty if text is.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func firstFew(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// audit shows the changes, and then how far the look-ups got.
func (p *page) audit(r *report.Report) {
	named := map[report.Change][]string{}
	var older []string
	for _, d := range r.Dependencies {
		name := versioned(d)
		if d.Change == report.Unchanged && len(d.Advisories) > 0 {
			older = append(older, name+map[bool]string{true: " (MALWARE)"}[d.Advisories[0].Malware])
		}
		if d.Deprecated {
			name += " (deprecated)"
		}
		named[d.Change] = append(named[d.Change], name)
	}
	for _, change := range []report.Change{report.Added, report.Changed, report.Removed} {
		if len(named[change]) > 0 {
			p.row(string(change), "%s", firstFew(named[change], mostNamed))
		}
	}
	a := r.Audit
	sources := strings.Join(a.Sources, " and ")
	switch {
	case a.State == report.AuditComplete && a.Checked > 0:
		deprecated := "" // Not every source tells, so none is not news.
		if a.Deprecated > 0 {
			deprecated = fmt.Sprintf(", %d deprecated", a.Deprecated)
		}
		p.row("audit", "%d checked with %s: %d with advisories%s", a.Checked, sources, a.WithAdvisories, deprecated)
	case a.State == report.AuditPartial:
		p.row("audit", "PARTIAL: %d checked and %d not; %s found %d with advisories. Not checked: %s", a.Checked, a.Unchecked, sources, a.WithAdvisories, plain.Line(a.Reason, 300))
	case a.State == report.AuditFailed:
		p.row("audit", "FAILED, so advisories are unknown: %s", plain.Line(a.Reason, 300))
	case a.Unchecked > 0:
		p.row("audit", "skipped, so advisories are unknown: %s", plain.Line(a.Reason, 300))
	}
	if len(older) > 0 {
		p.row("audit", "advisories on what the base has too: %s", firstFew(older, mostNamed))
	}
	if len(a.Licenses) > 0 {
		p.row("licences", "%s", plain.Line(strings.Join(a.Licenses, ", "), 180))
	}
}
