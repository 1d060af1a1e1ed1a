package check

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/layer"
)

// execution is a run that has a plan and a sandbox.
type execution struct {
	*run
	*plan
	// sandbox is the latest, or nil if that did not start.
	sandbox *sandbox.Sandbox
	mirror  *mirror.Mirror
	// services has the mirror's handler, if there is one.
	services map[string]http.Handler
	// chores has the work on the caches that runs beside the stages.
	chores sync.WaitGroup
	// held are the layers in use, and deleting has the sandboxes that are not.
	held     []*layer.Layer
	deleting errgroup.Group
	// dependencies are the commits of git dependencies, by their folders in the guest.
	dependencies map[string]*source.Commit
	// unanswered and deadServices are as they stood when the last command ended.
	unanswered, deadServices []string
	decoys                   decoyState
}

// execute runs the stages. It returns nil if the check passed, a blame if the
// pull request failed it, and any other error if cordon could not tell.
func (r *run) execute(ctx context.Context, p *plan) (err error) {
	if err := p.obstacle(); err != nil {
		return err
	}
	dependencies, err := r.fetchGitDependencies(ctx, p)
	if err := errors.Join(err, r.searchGitConfig()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	x := &execution{run: r, plan: p, dependencies: dependencies}
	x.mirror = mirror.New(r.Network, x.trusts)
	if !r.NoCache {
		x.mirror.CacheIn(r.Store.ArchiveCache())
	}
	if m := p.recipe.Mirror; m != nil {
		x.services = map[string]http.Handler{m.Host: m.Handler(ctx, x.mirror)}
	}
	defer x.cleanUp()

	endRootSearch := func() error { return nil }
	// The runs that a comparison adds have the head's root and canary, so its search covers theirs.
	if !x.beside {
		endRootSearch = x.searchRoot(ctx)
	}
	if err = x.runStages(ctx); x.sandbox != nil {
		if x.report.Engine.Limits.CPUs == 0 {
			x.warn("CPU was not limited, because this machine gives cordon no cgroup for it; `cordon doctor` says why.")
		}
		x.collectArtifacts(ctx)
		if x.trial != nil && x.trial.ended != nil {
			x.trial.ended(x, err)
		}
		x.lendShell(ctx)
	}
	return cmp.Or(endRootSearch(), err)
}

// trusts reports whether a registry's credential may be lent for a package.
func (p *plan) trusts(pkg string) bool {
	return p.recipe.Mirror.BaseUses[pkg] || p.settings.Trusts(pkg)
}

func (x *execution) cleanUp() {
	x.discardSandbox()
	x.chores.Wait()
	x.mirror.Close()
	x.downloads = x.mirror.Served()
	if err := x.deleting.Wait(); err != nil {
		x.report.SandboxDeleted = false
		x.warn("The sandbox has ended, but not all of it could be removed; the next check will try again: %v.", err)
	}
	for _, l := range x.held {
		_ = l.Close() // Or the next sweep does.
	}
}

func (x *execution) runStages(ctx context.Context) error {
	err := x.install(ctx)
	x.trial.runsOn(nil, nil) // If the install failed, nobody is to wait for its layer.
	if err != nil {
		return x.reconsider(report.Install, err)
	}
	x.served <- x.mirror.Served()
	for _, step := range x.steps[1:] {
		if step.Command == "" {
			continue
		}
		stage := x.begin(step)
		err := x.attemptNaming(ctx, stage, step)
		if stage.end(); err != nil {
			return x.reconsider(step.Name, err)
		}
	}
	for _, problem := range x.mirror.Problems() {
		x.warn("The install succeeded, though cordon %s.", problem)
	}
	return nil
}

// stopwatch returns a function that adds the time since now to total.
func stopwatch(total *int64) (stop func()) {
	began := time.Now()
	return func() { *total += time.Since(began).Milliseconds() }
}
