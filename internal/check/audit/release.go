package audit

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/plain"
	"cordon/internal/report"
)

func flag(d *report.Dependency, f report.Flag) { d.Flags = plain.Union(d.Flags, []report.Flag{f}) }

func notePublished(d *report.Dependency, at time.Time) {
	if at.IsZero() {
		return
	}
	d.Published = at.UTC().Format(time.RFC3339)
	if time.Since(at) < report.YoungDays*24*time.Hour {
		flag(d, report.YoungRelease)
	}
}

// compareProvenance asks deps.dev about the versions that those with no provenance replace. No answer means that it is not known.
func compareProvenance(ctx context.Context, o Options, dependencies []report.Dependency, answers map[key]*answer) {
	replaced := map[key][]*report.Dependency{}
	for i, d := range dependencies {
		if a := answers[key{d.Ecosystem, d.Name, d.Version}]; a != nil && d.Lookup == report.LookupOK && !a.info.Provenance && !d.Standard {
			for _, version := range d.Previous {
				if k := (key{d.Ecosystem, d.Name, version}); isUpgrade(d, version) {
					replaced[k] = append(replaced[k], &dependencies[i])
				}
			}
		}
	}
	if len(replaced) == 0 {
		return
	}
	v := &versions{service: o.depsDev(), known: openCache[VersionInfo](o.CacheDir, o.depsDev(), "versions", answerLife)}
	_ = v.ask(ctx, slices.Collect(maps.Keys(replaced)))
	v.known.save()
	for k, successors := range replaced {
		info, _ := v.known.get(k.String())
		for _, d := range successors {
			if info.Provenance {
				flag(d, report.LostProvenance)
			}
		}
	}
}

func isUpgrade(d report.Dependency, from string) bool { return order(d, from) > 0 }

// order compares a dependency's version with another. It is 0 if either is not valid.
func order(d report.Dependency, other string) int {
	if versions := catalog.Named(d.Ecosystem).Versions; versions.Valid(d.Version) && versions.Valid(other) {
		return versions.Compare(d.Version, other)
	}
	return 0
}

// NoteReleases takes in what a registry says of all the versions of a dependency that the pull request brings in.
func NoteReleases(d *report.Dependency, releases map[string]ecosystem.Release) {
	own, known := releases[d.Version]
	if !known {
		return
	}
	d.InstallScript, d.Publisher = plain.Line(own.Command, 1000), plain.Line(own.Publisher, 100)
	notePublished(d, own.Published)

	// last is the highest version below this one, leaving out previews.
	last, publishers := "", map[string]bool{}
	for version, other := range releases {
		if isUpgrade(*d, version) && !other.Published.After(own.Published) {
			publishers[other.Publisher] = true
			if !strings.Contains(version, "-") && (last == "" || isUpgrade(report.Dependency{Ecosystem: d.Ecosystem, Version: version}, last)) {
				last = version
			}
		}
	}
	delete(publishers, "")
	had := func(version string) bool { return releases[version].Provenance && isUpgrade(*d, version) }
	if own.Provenance {
		// deps.dev may lag, and a move to publishing from CI changes the publisher.
		d.Flags = slices.DeleteFunc(d.Flags, func(f report.Flag) bool { return f == report.LostProvenance })
		return
	} else if had(last) || slices.ContainsFunc(d.Previous, had) {
		flag(d, report.LostProvenance)
	}
	if len(d.Previous) > 0 && own.Publisher != "" && len(publishers) > 0 && !publishers[own.Publisher] {
		flag(d, report.NewPublisher)
	}
}

// NoteNames flags what the list alone shows: a new direct dependency that is named nearly like
// a well-known package or one of the base's, and an older standard library.
func NoteNames(dependencies []report.Dependency) {
	inBase, known := map[[2]string]bool{}, map[string][]string{}
	for _, d := range dependencies {
		if name := [2]string{d.Ecosystem, d.Name}; d.Change != report.Added && !inBase[name] {
			inBase[name] = true
			if d.Direct && len(known[d.Ecosystem]) < maxKnown {
				known[d.Ecosystem] = append(known[d.Ecosystem], d.Name)
			}
		}
	}
	for i := range dependencies {
		switch d := &dependencies[i]; {
		case d.Standard:
			if slices.ContainsFunc(d.Previous, func(version string) bool { return order(*d, version) < 0 }) {
				flag(d, report.Downgraded)
			}
		case d.Change == report.Added && d.Direct && d.LookupReason != ecosystem.FromFolder && !inBase[[2]string{d.Ecosystem, d.Name}]:
			popular := strings.Fields(catalog.Named(d.Ecosystem).Popular)
			others := slices.Concat(popular, known[d.Ecosystem])
			if at := slices.IndexFunc(others, func(other string) bool { return resembles(d.Name, other) }); at >= 0 && !slices.Contains(popular, strings.ToLower(d.Name)) {
				d.Resembles = others[at]
				flag(d, report.LookalikeName)
			}
		}
	}
}

const (
	// maxKnown bounds the base's names that a new one is compared with.
	maxKnown = 1000
	// Among names shorter than minName, most have an honest neighbour.
	minName = 5
)

var separators = strings.NewReplacer("-", "", "_", "", ".", "", "@", "", "/", "", ":", "")

// resembles reports whether one name is a slip of the keys, or of the memory, away from another.
func resembles(name, other string) bool {
	if max(len(name)-len(other), len(other)-len(name)) > 3 || len(other) < minName {
		return false
	}
	name, other = strings.ToLower(name), strings.ToLower(other)
	owner := func(s string) string { return s[:strings.LastIndexAny(s, "/:")+1] }
	generation := func(s string) string { return strings.TrimSuffix(strings.TrimRight(s, "0123456789"), "/v") }
	if generation(name) == generation(other) || owner(name) != "" && owner(name) == owner(other) {
		return false
	}
	a, b := separators.Replace(name), separators.Replace(other)
	switch levenshtein.ComputeDistance(a, b) {
	case 0, 1:
		return true
	case 2:
		for i := 1; i < len(a) && len(a) == len(b); i++ {
			if a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
				return true
			}
		}
	}
	return false
}
