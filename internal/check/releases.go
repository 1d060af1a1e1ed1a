package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"cordon/internal/check/audit"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
)

const (
	// maxScriptLookups bounds the packages that a registry is asked about.
	maxScriptLookups = 200
	// A detailed record can be many megabytes, so past maxDetailed packages only those of direct dependencies are read.
	maxDetailed = 40
)

// learnReleases asks the registry about the packages with a new version. A lockfile
// may not record install scripts, and one that does is the pull request's to edit.
func (a *auditor) learnReleases(ctx context.Context, p *project) {
	registry, scripted := p.registry.(ecosystem.ReleaseRegistry)
	if !scripted {
		return
	}
	old := map[mirror.Download]bool{}
	for _, d := range p.base.Dependencies {
		old[mirror.Download{Name: d.Name, Version: d.Version}] = true
	}
	unrecorded, detailed := map[string]bool{}, map[string]bool{}
	for _, d := range p.head.Dependencies {
		if d.Foreign == "" && !old[mirror.Download{Name: d.Name, Version: d.Version}] {
			unrecorded[d.Name] = unrecorded[d.Name] || d.Script == ecosystem.ScriptUnknown
			detailed[d.Name] = detailed[d.Name] || d.Direct || d.Script == ecosystem.HasScript
		}
	}
	names := slices.Sorted(maps.Keys(unrecorded))
	ctx, cancel := a.Audit.WithTimeout(ctx)
	defer cancel()
	answers := make([]map[string]ecosystem.Release, len(names))
	inParallel(min(len(names), maxScriptLookups), func(i int) {
		answers[i] = registry.Releases(ctx, names[i], detailed[names[i]] || len(names) <= maxDetailed)
	})
	p.releases = map[string]map[string]ecosystem.Release{}
	for _, list := range [][]ecosystem.Dependency{p.head.Dependencies, p.base.Dependencies} {
		for i, d := range list {
			if at, asked := slices.BinarySearch(names, d.Name); asked && d.Script != ecosystem.HasScript && d.Foreign == "" {
				list[i].Script = cmp.Or(answers[at][d.Version].Script, d.Script)
			}
		}
	}
	unknown := 0
	for i, name := range names {
		p.releases[name] = answers[i]
		if len(answers[i]) == 0 && (unrecorded[name] || i >= maxScriptLookups) {
			unknown++
		}
	}
	if unknown > 0 {
		a.caveats = plain.Union(a.caveats, []string{fmt.Sprintf("cordon could not tell whether %d of the %d new packages have an install script.", unknown, len(names))})
	}
}

// noteReleases comes after learnReleases and the look-ups.
func (a *auditor) noteReleases() {
	for i, d := range a.dependencies {
		for _, p := range a.projects {
			if d.Introduced() && d.Source == "" && p.head.Ecosystem == d.Ecosystem {
				audit.NoteReleases(&a.dependencies[i], p.releases[d.Name])
			}
		}
	}
}
