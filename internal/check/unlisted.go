package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// unlisted returns the downloads that are neither listed nor the package manager
// that cordon provides. A package's own shrinkwrap, for one, brings such.
func unlisted(recipe *ecosystem.Recipe, listed []ecosystem.Dependency, served []mirror.Download) (more []ecosystem.Dependency) {
	known := map[mirror.Download]bool{}
	for _, d := range listed {
		if d.Foreign == "" {
			known[mirror.Download{Name: d.Name, Version: d.Version}] = true
		}
	}
	for _, tool := range recipe.Mirror.Provided {
		fitting := slices.DeleteFunc(slices.Clone(served), func(d mirror.Download) bool {
			return known[d] || d.Name != tool.Name || !strings.HasPrefix(d.Version+".", tool.Version+".")
		})
		if len(fitting) == 1 { // Of several, there is no telling which is cordon's.
			known[fitting[0]] = true
		}
	}
	for _, d := range served {
		if !known[d] {
			// As with a bundle, what names it is inside another package.
			more = append(more, ecosystem.Dependency{Name: d.Name, Version: d.Version, Bundled: true})
		}
	}
	slices.SortFunc(more, func(a, b ecosystem.Dependency) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return more
}

// allListed reports whether the lockfile names all that has been served. Only such
// an install may be kept, since a later check's audit does not see its downloads.
func (x *execution) allListed(ctx context.Context) bool {
	served := x.mirror.Served()
	if len(served) == 0 {
		return true
	}
	listed, err := x.recipe.Inventory.List(ctx, nil)
	return err == nil && len(unlisted(x.recipe, listed, served)) == 0
}

// addUnlisted waits for the jobs, adds what they downloaded beyond their
// inventories, and reports whether there was any.
func (a *auditor) addUnlisted(ctx context.Context, jobs []*job) (added bool) {
	for _, j := range jobs {
		for open := true; open; {
			_, open = <-j.plan.served
		}
		p := a.projectOf[j.plan]
		if p == nil || len(j.plan.downloads) == 0 {
			continue
		}
		if more := unlisted(j.plan.recipe, p.head.Dependencies, j.plan.downloads); len(more) > 0 {
			added, p.head.Dependencies = true, slices.Concat(p.head.Dependencies, more)
			if a.baseInstallsAlike(ctx, j.plan) {
				p.base.Dependencies = slices.Concat(p.base.Dependencies, more)
			}
		}
	}
	return added
}

// baseInstallsAlike reports whether the pull request changes nothing that could cause a download.
func (a *auditor) baseInstallsAlike(ctx context.Context, head *plan) bool {
	ctx, cancel := withFetchTimeout(ctx, time.Duration(head.settings.Timeout))
	defer cancel()
	before, err := a.before(ctx)
	if err != nil || before == nil {
		return false
	} else if before == a.commit {
		return true
	}
	base := &plan{settings: head.settings, image: head.image}
	if base.recipe, err = base.detect(ctx, before, a.repo.Base); err != nil || base.makeSteps() != nil || len(head.settings.AllowBuild) > 0 {
		return false
	}
	was, is := keyOf(ctx, base, before), keyOf(ctx, head, a.commit)
	return was != nil && is != nil && was.key == is.key
}
