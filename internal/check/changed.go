package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/check/scan"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// maxOtherProjects bounds the folders outside the jobs whose changed lockfiles are read.
const maxOtherProjects = 50

var (
	// namesDependencies matches the files that may, in any ecosystem.
	namesDependencies = regexp.MustCompile(`(?i)lock|shrinkwrap|requirements|\.(?:mod|sum|work)$`)
	// foreignDependencies matches those of the ecosystems that cordon cannot read.
	foreignDependencies = regexp.MustCompile(`^(?:(?:Gemfile|composer|mix|pubspec|Podfile|conan)\.lock|Gemfile|packages\.lock\.json|Package\.resolved|gradle\.lockfile|libs\.versions\.toml)$`)
)

// listChanged adds the lockfiles that the pull request changes, wherever they are.
func (a *auditor) listChanged(ctx context.Context) {
	type place struct {
		*ecosystem.Ecosystem
		dir string
	}
	locks := map[place]bool{}

	for _, change := range a.scannedChanges() {
		name, dir := path.Base(change.Path), path.Dir(change.Path)
		if change.Deleted || scan.IsSample(change.Path) {
			continue
		} else if foreignDependencies.MatchString(name) {
			a.gaps = append(a.gaps, "cordon cannot read "+report.Quote(change.Path))
		}
		for _, e := range catalog.All {
			if (name == e.Manifest || namesDependencies.MatchString(name)) && e.Marker(a.commit, dir) != "" {
				locks[place{e, dir}] = locks[place{e, dir}] || namesDependencies.MatchString(name)
			}
		}
	}
	// The top of a workspace comes before its members, which share its lockfile.
	places := slices.SortedFunc(maps.Keys(locks), func(a, b place) int {
		return cmp.Or(len(a.dir)-len(b.dir), strings.Compare(a.dir+a.Name, b.dir+b.Name))
	})
	planned := 0
	for _, p := range places {
		isMember := func(other *project) bool {
			return other.head.Ecosystem == p.Name && plain.Within(p.dir, path.Dir(other.head.File))
		}
		if !locks[p] && slices.ContainsFunc(a.projects, isMember) || !a.onlyScans && slices.ContainsFunc(a.tasks, func(t *task) bool { return t.Settings.Workdir == p.dir }) {
			continue
		}
		planned++
		if planned > maxOtherProjects {
			a.gaps = append(a.gaps, fmt.Sprintf("the dependencies of over %d projects have changed", maxOtherProjects))
			break
		}
		t := &task{Job: a.tasks[0].Job}
		t.Settings.Workdir = p.dir
		recipe, err := p.Plan(ctx, t.Project(a.commit, a.repo.Base))
		switch {
		case hasLockfile(recipe):
			_, err = a.list(ctx, t, recipe)
		case a.onlyScans && err == nil:
			a.unread = append(a.unread, fmt.Sprintf("%s has no lockfile, so only `cordon check` can tell what it installs", report.Quote(p.Marker(a.commit, p.dir))))
		}
		if err != nil {
			a.gaps = append(a.gaps, err.Error())
		}
	}
}

func (a *auditor) scannedChanges() []source.Change {
	if a.onlyScans && a.alone() {
		return a.commit.ChangesSince(new(source.Commit))
	}
	return a.diff().changes
}
