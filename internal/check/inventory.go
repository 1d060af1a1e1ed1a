package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"cordon/internal/check/audit"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// registryRequests bounds what the audit asks of a registry at once.
const registryRequests = 16

// auditor is the state of an audit. It runs beside the jobs, so it changes nothing of the checker.
type auditor struct {
	*checker
	audited

	// lookups ends when nobody is to wait any longer for an outside answer.
	lookups       context.Context
	bringsNothing atomic.Bool
	// anonymous sends no credential.
	anonymous *mirror.Mirror
	// registries holds where each package comes from, in each project that has it.
	registries map[[2]string][]ecosystem.Registry

	// projects has each lockfile once, and projectOf says which one a job installs.
	projects  []*project
	projectOf map[*task]*project
}

// project is one lockfile, or one install that has none, after and before the pull request.
type project struct {
	head, base audit.Side
	registry   ecosystem.Registry
	// releases has what the registry says of the packages with a new version, by name.
	releases map[string]map[string]ecosystem.Release
}

// inventory lists each project of the jobs, and the same one before the pull request.
func (a *auditor) inventory(ctx context.Context) {
	a.projectOf = map[*task]*project{}
	for _, t := range a.tasks {
		var err error
		switch {
		case a.onlyScans:
		case t.plan == nil:
			err = errors.New("the project could not be read")
		case t.plan.Recipe.Inventory == nil:
			a.unread = append(a.unread, inJob(t.Name, fmt.Errorf("there is no %s in %q", catalog.Manifests(), t.Settings.Workdir)).Error())
		default:
			a.projectOf[t], err = a.list(ctx, t, t.plan.Recipe)
			err = cmp.Or(err, a.listOthers(ctx, t))
		}
		if err != nil {
			a.gaps = append(a.gaps, inJob(t.Name, err).Error())
		}
	}
	a.listChanged(ctx)
}

// listOthers adds the lockfiles that other ecosystems have in a job's folder. The job does
// not install them, but whoever merges the pull request will.
func (a *auditor) listOthers(ctx context.Context, t *task) (gap error) {
	for _, e := range catalog.All {
		if e == t.plan.Recipe.Ecosystem || e.Marker(a.commit, t.Settings.Workdir) == "" {
			continue
		}
		recipe, err := e.Plan(ctx, t.Project(a.commit, a.repo.Base))
		if hasLockfile(recipe) {
			_, err = a.list(ctx, t, recipe)
		}
		gap = cmp.Or(gap, err)
	}
	return gap
}

func hasLockfile(recipe *ecosystem.Recipe) bool {
	return recipe != nil && recipe.Inventory != nil && recipe.Inventory.File != ""
}

func sideOf(ctx context.Context, recipe *ecosystem.Recipe, served []mirror.Download) (audit.Side, error) {
	dependencies, err := recipe.Inventory.List(ctx, served)
	if err != nil {
		return audit.Side{}, err
	}
	return audit.Side{Ecosystem: recipe.Ecosystem.Name, File: recipe.Inventory.File, Format: recipe.Inventory.Format, Dependencies: dependencies}, nil
}

// list adds what it could list even with an error. It reads each lockfile once.
func (a *auditor) list(ctx context.Context, t *task, recipe *ecosystem.Recipe) (_ *project, gap error) {
	var served []mirror.Download
	installed := true
	if !hasLockfile(recipe) {
		served, installed = <-t.served
	} else if i := slices.IndexFunc(a.projects, func(p *project) bool { return p.head.File == recipe.Inventory.File }); i >= 0 {
		return a.projects[i], nil
	}
	if !installed {
		gap = errors.New("there is no lockfile, and the install did not finish")
	}
	defer func(began time.Time) { a.took += time.Since(began) }(time.Now())
	head, err := sideOf(ctx, recipe, served)
	if err != nil {
		return nil, err
	}
	base, err := a.baseSide(ctx, t, recipe.Ecosystem, head)
	if err != nil && len(head.Dependencies) > 0 {
		a.caveats = plain.Union(a.caveats, []string{fmt.Sprintf("Every dependency in %s counts as added, because %v.", cmp.Or(head.File, "the install"), err)})
	}
	p := &project{head: head, base: base, registry: recipe.Inventory.Registry(a.lookups, a.anonymous)}
	a.projects = append(a.projects, p)
	return p, gap
}

// compare says what the pull request does to each dependency, as the projects now stand.
func (a *auditor) compare() []report.Dependency {
	a.registries = map[[2]string][]ecosystem.Registry{}
	var entries []report.Dependency
	for _, p := range a.projects {
		entries = append(entries, audit.Compare(p.head, p.base)...)
		for _, d := range p.head.Dependencies {
			if name := [2]string{p.head.Ecosystem, d.Name}; !slices.Contains(a.registries[name], p.registry) {
				a.registries[name] = append(a.registries[name], p.registry)
			}
		}
	}
	return audit.Merge(entries)
}

// baseSide plans the earlier commit in its own right, since it may use another manager.
func (a *auditor) baseSide(ctx context.Context, t *task, e *ecosystem.Ecosystem, head audit.Side) (audit.Side, error) {
	d := a.diff()
	switch {
	case a.onlyScans && a.alone():
		return audit.Side{}, errors.New("there is no pull request")
	case a.repo.Base == nil:
		return audit.Side{}, errors.New("there is no base to compare with")
	case d.err != nil:
		return audit.Side{}, d.err
	case d.earlier == a.commit:
		return head, nil
	}
	recipe, err := e.Plan(ctx, t.Project(d.earlier, nil))
	var served []mirror.Download
	if err == nil && !hasLockfile(recipe) {
		listed := recipe != nil && recipe.Inventory != nil
		if head.File == "" && (!listed || !recipe.Inventory.Scripted) && e.InstallReads != nil && !slices.ContainsFunc(d.changes, func(change source.Change) bool { return e.InstallReads.MatchString(change.Path) }) {
			return head, nil // The base would get the same today.
		}
		installed := false
		if listed && t.plan != nil && t.plan.Recipe.Ecosystem == e {
			served, installed = <-t.baseServed
		}
		if !installed {
			return audit.Side{}, errors.New("the base has no lockfile")
		}
	}
	var base audit.Side
	if err == nil {
		base, err = sideOf(ctx, recipe, served)
	}
	if err != nil {
		return base, fmt.Errorf("the base cannot be read: %w", err)
	}
	if !hasLockfile(recipe) {
		base.Format = ""
	}
	return base, nil
}

// withholdPrivate keeps from the look-up every name that is, or may be, private.
func (a *auditor) withholdPrivate(ctx context.Context, chosen settings.Settings) {
	audit.Sort(a.dependencies)
	var failed sync.Map // A registry that has failed once is not waited for again.
	inParallel(len(a.dependencies), func(i int) {
		d := &a.dependencies[i]
		var why string
		var err error
		switch {
		case !audit.Pending(*d):
		case settings.Covers(chosen.PrivatePackages, d.Name):
			why = "private_packages lists it"
		case !settings.Covers(chosen.PublicPackages, d.Name):
			for _, registry := range a.registries[[2]string{d.Ecosystem, d.Name}] {
				if earlier, ok := failed.Load(registry); ok {
					err = earlier.(error)
				} else {
					why, err = registry.Private(ctx, mirror.Download{Name: d.Name, Version: d.Version})
					if err != nil {
						failed.Store(registry, err)
					}
				}
				if why != "" || err != nil {
					break
				}
			}
		}
		if err != nil {
			audit.KeepPrivate(d, fmt.Sprintf("cordon could not tell (%v)", err))
		} else if why != "" {
			audit.KeepPrivate(d, why)
		}
	})
}

func inParallel(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(registryRequests)
	for i := range n {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait() // Nothing returns an error.
}
