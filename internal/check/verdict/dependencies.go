package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/report"
)

func (f *finder) inDependencies() {
	unseen := slices.Clone(f.Audit.Gaps)
	var down, unheard []string
	for _, d := range f.Audit.Dependencies {
		if d.Change == report.Removed {
			continue
		}
		f.inAdvisories(d)
		f.inFlags(d)
		switch {
		case d.Lookup == report.LookupOK || d.LookupReason == ecosystem.FromFolder:
		case d.Introduced() && d.Lookup == report.LookupNotFound:
			unheard = append(unheard, report.Quote(d.Name+"@"+d.Version))
		case d.Introduced() && !d.Standard:
			unseen = append(unseen, fmt.Sprintf("%s (%s)", report.Quote(d.Name+"@"+d.Version), d.LookupReason))
		case d.Lookup == report.LookupFailed:
			down = append(down, d.LookupReason)
		}
	}
	switch {
	case f.Audit.Off:
	case len(unseen) > 0:
		f.add(unchecked("audit", report.KindMalware, report.KindAdvisory), "the audit could not look up all that this pull request brings in: %s", report.List(unseen))
	case len(unheard) > 0:
		// OSV has answered, so a rule about advisories has all that it needs.
		f.add(unchecked("audit"), "deps.dev does not know all that this pull request brings in, which may be very new or not public: %s", report.List(unheard))
	case len(down) > 0:
		f.add(unchecked("audit"), "the audit could not look up %s: %s", report.Count(len(down), "dependency", "dependencies"), down[0])
	case len(f.Audit.Unread) > 0:
		gap := unchecked("audit", report.KindMalware, report.KindAdvisory)
		gap.Level = report.LevelInfo
		f.add(gap, "the audit could not list all dependencies: %s", report.List(f.Audit.Unread))
	}
}

func aboutDependency(kind report.Kind, d report.Dependency) (one finding, name string) {
	one = about(kind, report.LevelReview)
	one.File, one.Package, one.subjects = d.File, d.Name, []string{d.Name + "@" + d.Version}
	return one, report.Quote(d.Name + "@" + d.Version)
}

// inStandardLibrary has one finding for all the advisories, since a project names only the least version that it needs.
func (f *finder) inStandardLibrary(d report.Dependency) {
	one, name := aboutDependency(report.KindAdvisory, d)
	var ids []string
	for _, a := range d.Advisories {
		ids = append(ids, a.ID)
	}
	one.subjects = append(one.subjects, ids...)
	if !slices.Contains(d.Flags, report.Downgraded) {
		one.Level, one.inherited = report.LevelInfo, true
	}
	f.add(one, "this pull request moves the standard library to %s, which has %s: %s", name, report.Count(len(ids), "advisory", "advisories"), report.List(ids))
}

func (f *finder) inAdvisories(d report.Dependency) {
	if d.Standard && d.Introduced() && len(d.Advisories) > 0 {
		f.inStandardLibrary(d)
		return
	}
	for _, a := range d.Advisories {
		one, name := aboutDependency(report.KindAdvisory, d)
		one.subjects = slices.Concat(one.subjects, []string{a.ID}, a.Aliases)
		switch {
		case a.Malware && d.Introduced():
			one.Kind, one.Level = report.KindMalware, report.LevelDanger
			f.add(one, "this pull request brings in %s, which is reported as malware (%s)", name, a.ID)
		case a.Malware && f.Alone:
			one.Kind = report.KindMalware
			f.add(one, "the project depends on %s, which is reported as malware (%s)", name, a.ID)
		case a.Malware:
			one.Kind, one.Level, one.inherited = report.KindMalware, report.LevelInfo, true
			f.add(one, "the base already depends on %s, which is reported as malware (%s)", name, a.ID)
		case d.Introduced():
			one.brief = fmt.Sprintf("this pull request brings in %s, which has the advisory %s", name, a.ID)
			f.add(one, "%s%s", one.brief, details(a))
		}
	}
}

func details(a report.Advisory) (text string) {
	facts := []string{cmp.Or(a.Severity, "unrated")}
	if a.Fixed != "" {
		facts = append(facts, "fixed in "+a.Fixed)
	}
	text = " (" + strings.Join(facts, ", ") + ")"
	if a.Summary != "" {
		text += ": " + report.Quote(a.Summary)
	}
	return text
}

func (f *finder) inFlags(d report.Dependency) {
	for _, flag := range d.Flags {
		one, name := aboutDependency(report.KindTamperedLockfile, d)
		switch flag {
		case report.NewInstallScript:
			one.Kind = report.KindInstallScript
			one.brief = fmt.Sprintf("the package %s runs a script at install that the base does not run", name)
			f.add(one, "%s", strings.TrimSuffix(one.brief+": "+report.Quote(d.InstallScript), `: ""`))
		case report.YoungRelease:
			one.Kind = report.KindYoungRelease
			f.add(one, "the version %s was published less than %d days ago, at %s, and most malware is found within that time", name, report.YoungDays, d.Published)
		case report.LostProvenance:
			one.Kind = report.KindLostProvenance
			f.add(one, "the version %s has no provenance, though the one before it has, so it may not come from the project's own CI", name)
		case report.NewPublisher:
			one.Kind = report.KindNewPublisher
			f.add(one, "the version %s was published by %s, who published no earlier one", name, report.Quote(d.Publisher))
		case report.LookalikeName:
			one.Kind = report.KindLookalikeName
			f.add(one, "the name of the new dependency %s is nearly that of %s", name, report.Quote(d.Resembles))
		case report.Downgraded:
		case report.SourceChanged:
			f.add(one, "the same version of %s now comes from another source, %s", name, report.Quote(cmp.Or(d.Source, "the registry")))
		case report.DigestChanged:
			f.add(one, "the same version of %s now has another digest, so its content may differ", name)
		}
	}
}
