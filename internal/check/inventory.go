package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cordon/internal/audit"
	"cordon/internal/ecosystem"
	"cordon/internal/mirror"
	"cordon/internal/report"
	"cordon/internal/settings"
)

const (
	// registryRequests bounds what the audit asks of a registry at once.
	registryRequests = 16
	// maxScriptLookups bounds the packages whose install scripts a registry is asked about.
	maxScriptLookups = 200
)

// auditor is the state of an audit. It runs beside the jobs, so it never touches the report.
type auditor struct {
	*run
	// lookups ends when nobody is to wait any longer for an outside answer.
	lookups context.Context
	// anonymous lends no credential.
	anonymous *mirror.Mirror
	// registries holds where each package comes from, in each project that has it.
	registries map[[2]string][]ecosystem.Registry

	dependencies []report.Dependency
	sum          report.Audit
	// gaps say why dependencies may be missing from the list.
	gaps, warnings []string
	took           time.Duration
}

// inventory compares each project of the jobs with the same one before the pull request.
func (a *auditor) inventory(ctx context.Context, jobs []*job) (entries []report.Dependency) {
	a.registries = map[[2]string][]ecosystem.Registry{}
	read := map[string]bool{}
	for _, j := range jobs {
		var err error
		switch recipe := j.plan.recipe; {
		case recipe == nil:
			err = errors.New("the project could not be read")
		case recipe.Inventory == nil:
			err = fmt.Errorf("there is no package.json or go.mod in %q", j.plan.settings.Workdir)
		case recipe.Inventory.File == "" || !read[recipe.Inventory.File]:
			var more []report.Dependency
			more, err = a.compare(ctx, j.plan)
			entries, read[recipe.Inventory.File] = append(entries, more...), true
		}
		if err != nil {
			a.gaps = append(a.gaps, inJob(j.job, err).Error())
		}
	}
	return entries
}

// compare returns what it could list even with an error.
func (a *auditor) compare(ctx context.Context, p *plan) (entries []report.Dependency, gap error) {
	inventory := p.recipe.Inventory
	var served []mirror.Download
	if installed := false; inventory.File == "" {
		if served, installed = <-p.served; !installed {
			gap = errors.New("there is no lockfile, and the install did not finish")
		}
	}
	defer func(began time.Time) { a.took += time.Since(began) }(time.Now())
	dependencies, err := inventory.List(ctx, served)
	if err != nil {
		return nil, err
	}
	head := audit.Side{Ecosystem: inventory.Ecosystem, File: inventory.File, Dependencies: dependencies}
	base, err := a.baseSide(ctx, p, head)
	if err != nil && len(dependencies) > 0 {
		a.warnings = union(a.warnings, []string{fmt.Sprintf("Every dependency in %s counts as added, because %v.", cmp.Or(head.File, "the install"), err)})
	}
	registry := inventory.Registry(a.lookups, a.anonymous)
	if !a.NoAudit {
		a.learnScripts(registry, head, base)
	}
	for _, d := range dependencies {
		if name := [2]string{head.Ecosystem, d.Name}; !slices.Contains(a.registries[name], registry) {
			a.registries[name] = append(a.registries[name], registry)
		}
	}
	return audit.Compare(head, base), gap
}

// baseSide plans the earlier commit in its own right, since it may use another manager.
func (a *auditor) baseSide(ctx context.Context, p *plan, head audit.Side) (audit.Side, error) {
	ctx, cancel := withFetchTimeout(ctx, p.settings.Timeout)
	defer cancel()
	before, err := a.before(ctx)
	switch {
	case err != nil:
		return audit.Side{}, err
	case before == nil:
		return audit.Side{}, errors.New("there is no base to compare with")
	case before == a.commit:
		return head, nil
	}
	var dependencies []ecosystem.Dependency
	recipe, err := p.detect(ctx, before, nil)
	if err == nil && (recipe.Inventory == nil || recipe.Inventory.File == "") {
		return audit.Side{}, errors.New("the base has no lockfile")
	} else if err == nil {
		dependencies, err = recipe.Inventory.List(ctx, nil)
	}
	if err != nil {
		return audit.Side{}, fmt.Errorf("the base cannot be read: %w", err)
	}
	return audit.Side{Ecosystem: recipe.Inventory.Ecosystem, File: recipe.Inventory.File, Dependencies: dependencies}, nil
}

// learnScripts asks the registry what a lockfile does not record, for the packages with a new version.
func (a *auditor) learnScripts(registry ecosystem.Registry, head, base audit.Side) {
	old := map[mirror.Download]bool{}
	for _, d := range base.Dependencies {
		old[mirror.Download{Name: d.Name, Version: d.Version}] = true
	}
	var names []string
	for _, d := range head.Dependencies {
		if d.Script == ecosystem.ScriptUnknown && d.Foreign == "" && !old[mirror.Download{Name: d.Name, Version: d.Version}] {
			names = append(names, d.Name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	ctx, cancel := a.Audit.WithTimeout(a.lookups)
	defer cancel()
	answers := make([]map[string]ecosystem.Script, len(names))
	inParallel(min(len(names), maxScriptLookups), func(i int) { answers[i] = registry.Scripts(ctx, names[i]) })
	for _, list := range [][]ecosystem.Dependency{head.Dependencies, base.Dependencies} {
		for i, d := range list {
			if at, asked := slices.BinarySearch(names, d.Name); asked && d.Script == ecosystem.ScriptUnknown && d.Foreign == "" {
				list[i].Script = answers[at][d.Version]
			}
		}
	}
	if unknown := len(slices.DeleteFunc(answers, func(versions map[string]ecosystem.Script) bool { return len(versions) > 0 })); unknown > 0 {
		a.warnings = append(a.warnings, fmt.Sprintf("cordon could not tell whether %d of the %d new packages have an install script.", unknown, len(names)))
	}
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
				} else if why, err = registry.Private(ctx, mirror.Download{Name: d.Name, Version: d.Version}); err != nil {
					failed.Store(registry, err)
				}
				if why != "" || err != nil {
					break
				}
			}
		}
		if err != nil {
			d.Lookup, d.LookupReason = report.LookupFailed, fmt.Sprintf("cordon could not tell whether it is private: %v", err)
		} else if why != "" {
			d.Lookup, d.LookupReason = report.LookupSkipped, "it is private: "+why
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
