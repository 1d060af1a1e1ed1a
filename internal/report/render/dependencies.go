package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/report"
)

// Changes lists the dependencies that the pull request adds, changes or removes.
func (f facts) Changes() []report.Dependency {
	return slices.DeleteFunc(slices.Clone(f.Dependencies), func(d report.Dependency) bool { return d.Change == report.Unchanged })
}

// Inherited lists the dependencies that the base has too, with an advisory.
func (f facts) Inherited() []report.Dependency {
	return slices.DeleteFunc(slices.Clone(f.Dependencies), func(d report.Dependency) bool {
		return d.Change != report.Unchanged || len(d.Advisories) == 0
	})
}

// AuditGap says why a lack of advisories may mean nothing, or is empty.
func (f facts) AuditGap() string {
	var gap string
	switch f.Audit.State {
	case report.AuditComplete:
		return ""
	case report.AuditPartial:
		gap = "The audit is incomplete, with " + report.Count(f.Audit.Unchecked, "package", "packages") + " not checked"
	case report.AuditSkipped, "":
		gap = "Advisories were not checked"
	default:
		gap = "The audit failed, so advisories were not checked"
	}
	if f.Audit.Reason != "" {
		return gap + ": " + f.Audit.Reason
	}
	return gap + "."
}

func (f facts) dependencies() remark {
	changes, advised, unchecked := map[report.Change]int{}, 0, 0
	for _, d := range f.Dependencies {
		changes[d.Change]++
		if d.Introduced() && len(d.Advisories) > 0 {
			advised++
		} else if d.Introduced() && d.Lookup != report.LookupOK {
			unchecked++
		}
	}
	gap, introduced := f.AuditGap(), changes[report.Added]+changes[report.Changed]
	var parts []string
	say := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	switch {
	case introduced+changes[report.Removed] > 0:
		say("%d added, %d changed, %d removed.", changes[report.Added], changes[report.Changed], changes[report.Removed])
	case len(f.Dependencies) == 0 && gap != "": // The lockfiles may not even have been read.
	case f.Source.Base == "":
		say("There is no base to compare with.")
	default:
		say("None added, changed or removed.")
	}
	if advised > 0 {
		say("Brings in %s with an advisory.", report.Count(advised, "package", "packages"))
	}
	if unchecked > 0 && gap == "" {
		say("Brings in %s that could not be checked.", report.Count(unchecked, "package", "packages"))
	}
	if introduced > 0 && advised+unchecked == 0 && gap == "" {
		say("No known advisory on what it brings in.")
	}
	inherited := len(f.Inherited())
	if inherited > 0 {
		say("%s an advisory.", report.Count(inherited, "unchanged package has", "unchanged packages have"))
	}
	said := remark{strings.TrimSpace(strings.Join(parts, " ") + " " + gap), toneGood}
	switch {
	case len(f.SuspectDependencies()) > 0:
		said.Tone = toneBad
	case gap != "" || unchecked > 0:
		said.Tone = toneUnsure
	case inherited > 0:
		said.Tone = toneNeutral
	}
	return said
}

// dependencyFacts words one dependency.
type dependencyFacts struct{ report.Dependency }

// ID names it as package managers do.
func (d dependencyFacts) ID() string { return d.Name + "@" + d.Version }

// How says how it changed.
func (d dependencyFacts) How() string {
	how := string(d.Change)
	if len(d.Previous) > 0 {
		how += " from " + strings.Join(d.Previous, ", ")
	}
	if d.Direct {
		how += " (direct)"
	}
	if d.Source != "" {
		how += " with source " + d.Source
	}
	return how
}

// State says what is known of it. It is good only after a look-up that succeeded.
func (d dependencyFacts) State() (all []remark) {
	for _, a := range d.Advisories {
		all = append(all, remark{advisoryRank(a) + " " + a.ID, toneBad})
	}
	for _, flag := range d.Flags {
		all = append(all, remark{spaced(flag), toneBad})
	}
	if d.Deprecated {
		all = append(all, remark{"deprecated", toneUnsure})
	}
	switch {
	case d.Change == report.Removed:
	case d.Lookup != report.LookupOK:
		all = append(all, remark{"not checked: " + cmp.Or(d.LookupReason, spaced(d.Lookup), "skipped"), toneUnsure})
	case len(d.Advisories) == 0:
		all = append(all, remark{"no known advisory", toneNeutral})
	}
	return all
}

func (d dependencyFacts) stateText() string {
	var texts []string
	for _, said := range d.State() {
		texts = append(texts, said.Text)
	}
	return strings.Join(texts, ", ")
}

// advisoryName matches the identifiers that are safe to put in an address.
var advisoryName = regexp.MustCompile(`^(?:GHSA(?:-[0-9a-z]{4}){3}|(?:CVE|GO|MAL)-\d{4}-\d{1,9})$`)

// advisoryPage is the address of an advisory, or empty.
func advisoryPage(id string) string {
	if !advisoryName.MatchString(id) {
		return ""
	}
	return "https://osv.dev/vulnerability/" + id
}

func advisoryRank(a report.Advisory) string {
	if a.Malware {
		return "malware"
	}
	return cmp.Or(a.Severity, "unrated")
}

func flagMeaning(flag report.Flag) string {
	return cmp.Or(map[report.Flag]string{
		report.NewInstallScript: "It runs a script at install that the base does not run.",
		report.YoungRelease:     "It was published in the last few days.",
		report.LostProvenance:   "It has no provenance, though the version before it has.",
		report.NewPublisher:     "Its publisher published no earlier version.",
		report.LookalikeName:    "Its name is nearly that of another package.",
		report.Downgraded:       "It is older than the base's.",
		report.SourceChanged:    "The same version now comes from another source.",
		report.DigestChanged:    "The same version now has another digest, so its content may differ.",
	}[flag], spaced(flag))
}
