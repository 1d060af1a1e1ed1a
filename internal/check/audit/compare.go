package audit

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/report"
)

// Side is one commit's dependencies in one project. The zero value is a base that
// is missing or unreadable, against which everything is added.
type Side struct {
	// Format is as in ecosystem.Inventory.
	Ecosystem, File, Format string
	Dependencies            []ecosystem.Dependency
}

// maxPrevious bounds a list that every version of a package repeats.
const maxPrevious = 10

// history is what one side has of a package.
type history struct {
	versions map[string]*traits
	// scripted says that some version has an install script, and unrecorded that one might.
	scripted, unrecorded bool
}

// traits gathers a version's entries, of which a lockfile can have many.
type traits struct {
	sources, digests, algorithms map[string]bool
	// These say that some entry is not the registry's, has no digest, or has no SHA-512.
	foreign, bare, weak bool
	direct              bool
}

func (s Side) histories() map[string]*history {
	all := map[string]*history{}
	for _, d := range s.Dependencies {
		h := cmp.Or(all[s.Ecosystem+" "+d.Name], &history{versions: map[string]*traits{}})
		t := cmp.Or(h.versions[d.Version], &traits{sources: map[string]bool{}, digests: map[string]bool{}, algorithms: map[string]bool{}})
		all[s.Ecosystem+" "+d.Name], h.versions[d.Version] = h, t
		h.scripted, h.unrecorded = h.scripted || d.Script == ecosystem.HasScript, h.unrecorded || d.Script == ecosystem.ScriptUnknown
		t.sources[d.Source], t.foreign = true, t.foreign || d.Foreign != ""
		t.weak = t.weak || !strings.Contains(d.Digest, "sha512-")
		t.bare, t.direct = t.bare || d.Digest == "", t.direct || d.Direct
		for digest := range strings.FieldsSeq(d.Digest) {
			algorithm, _, _ := strings.Cut(digest, "-")
			t.digests[digest], t.algorithms[algorithm] = true, true
		}
	}
	return all
}

// Compare says what the head does to each entry, and adds those that it removes.
// Those that can be looked up are Pending. The result is for Merge.
func Compare(head, base Side) (all []report.Dependency) {
	now, before := head.histories(), base.histories()
	// Another manager writes other addresses and digests for the same file.
	sameFormat := head.Format == base.Format
	gone := base.versions(now, func(_ ecosystem.Dependency, kept *traits) bool { return kept == nil })
	moved := base.versions(now, func(d ecosystem.Dependency, kept *traits) bool { return d.Direct && (kept == nil || !kept.direct) })
	replaced := map[string]bool{}
	for _, d := range head.Dependencies {
		name, entry := head.Ecosystem+" "+d.Name, head.entry(d, report.Added)
		old := cmp.Or(before[name], &history{})
		same := old.versions[d.Version]
		if same != nil {
			entry.Change, entry.Flags = report.Unchanged, same.flags(d, sameFormat)
			if entry.Flags != nil {
				entry.Change = report.Changed
			}
			// The lockfile had this version deeper down, and the project's own code now gets it.
			if previous := moved[name]; d.Direct && !same.direct && len(previous) > 0 {
				entry.Change, entry.Previous = report.Changed, slices.Clone(previous)
				replaced[name] = replaced[name] || slices.Equal(previous, gone[name])
			}
		} else if len(gone[name]) > 0 {
			entry.Change, entry.Previous, replaced[name] = report.Changed, slices.Clone(gone[name]), true
		}
		if d.Script == ecosystem.HasScript && !old.scripted && (same == nil || !old.unrecorded) {
			entry.Flags = append(entry.Flags, report.NewInstallScript)
		}
		if slices.Contains(entry.Flags, report.SourceChanged) {
			entry.Source = d.Source
		}
		all = append(all, entry)
	}
	for _, d := range base.Dependencies {
		if name := base.Ecosystem + " " + d.Name; !replaced[name] && (now[name] == nil || now[name].versions[d.Version] == nil) {
			entry := base.entry(d, report.Removed)
			entry.Lookup, entry.LookupReason = report.LookupSkipped, "it is removed"
			all = append(all, entry)
		}
	}
	return all
}

// versions lists, for each package, the first few that match. kept is what the other side has of one, or nil.
func (s Side) versions(other map[string]*history, match func(d ecosystem.Dependency, kept *traits) bool) map[string][]string {
	found := map[string][]string{}
	for _, d := range s.Dependencies {
		if name := s.Ecosystem + " " + d.Name; match(d, cmp.Or(other[name], &history{}).versions[d.Version]) {
			found[name] = append(found[name], d.Version)
		}
	}
	for name, versions := range found {
		slices.Sort(versions)
		versions = slices.Compact(versions)
		found[name] = versions[:min(len(versions), maxPrevious)]
	}
	return found
}

func (s Side) entry(d ecosystem.Dependency, change report.Change) report.Dependency {
	entry := report.Dependency{
		Ecosystem: s.Ecosystem, Name: d.Name, Version: d.Version, File: s.File, Direct: d.Direct, Change: change, Standard: d.Standard,
		Licenses: []string{}, Advisories: []report.Advisory{},
	}
	if d.Foreign != "" {
		entry.Source, entry.Lookup, entry.LookupReason = d.Source, report.LookupSkipped, d.Foreign
	}
	return entry
}

// flags compares the head's entry with the base's for the same version.
func (t *traits) flags(d ecosystem.Dependency, sameFormat bool) (flags []report.Flag) {
	// No address means the configured registry, which is never a worse source than another registry.
	if !t.sources[d.Source] && (d.Foreign != "" || t.foreign || (d.Source != "" && (sameFormat || !t.sources[""]))) {
		flags = append(flags, report.SourceChanged)
	}
	differs := false
	for digest := range strings.FieldsSeq(d.Digest) {
		algorithm, _, _ := strings.Cut(digest, "-")
		differs = differs || (t.algorithms[algorithm] && !t.digests[digest])
	}
	weakened := (!t.bare && d.Digest == "") || (!t.weak && !strings.Contains(d.Digest, "sha512-"))
	if differs || (weakened && sameFormat && !d.Bundled) {
		flags = append(flags, report.DigestChanged)
	}
	return flags
}

// Merge leaves one entry for each version from each source, however many places
// and lockfiles have it. What the pull request brings to one of them, it brings.
func Merge(entries []report.Dependency) []report.Dependency {
	order := []report.Change{report.Removed, report.Unchanged, report.Added, report.Changed}
	merged, index := []report.Dependency{}, map[[4]string]int{}
	for _, d := range entries {
		id := [4]string{d.Ecosystem, d.Name, d.Version}
		if !Pending(d) {
			id[3] = d.Source
		}
		i, seen := index[id]
		if !seen {
			index[id], merged = len(merged), append(merged, d)
			continue
		}
		other := merged[i]
		if slices.Index(order, other.Change) >= slices.Index(order, d.Change) {
			d, other = other, d
		}
		if other.Change != report.Removed || d.Change == report.Removed {
			d.Direct, d.Source = d.Direct || other.Direct, cmp.Or(d.Source, other.Source)
			d.Flags = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Flags, other.Flags))))
		}
		merged[i] = d
	}
	return merged
}
