// Package job runs a commit's install, build and tests in sandboxes, and says what
// happened. It trusts the job's settings and nothing in the commit. It knows nothing
// of verdicts: the head, the base and their mixtures are all run alike.
package job

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/layer"
)

// Runner has what all the runs of a check share.
type Runner struct {
	Engine  engine.Engine
	Store   *store.Store
	Network hostnet.Network
	Repo    *source.Repo
	Canary  Canary
	// NoCache neither reads nor fills a cache, and NoDecoys puts no decoy credentials in the sandbox.
	NoCache, NoDecoys bool
}

// Options are what differs between two runs of one plan. Any may be left out.
type Options struct {
	Observer Observer
	// Keep stores an artifact and returns its path in the output folder. name is a
	// clean relative path; the content is the pull request's.
	Keep func(job, name string, content io.Reader) (string, error)
	// Shell is given the sandbox of a stage that failed.
	Shell Shell
	// Instead, if not nil, is given the sandbox in place of the tests. Its error is the result's.
	Instead Shell
	// Only, if not nil, lists the test files that need to run.
	Only []string
	// Afresh keeps the install from starting with that of another commit.
	Afresh bool
	// StartsFrom, if not nil, gives the ResultKey of a base whose caches the run may use. Fills is that of the run's own, if it is a base.
	StartsFrom func() string
	Fills      string
	// SkipRootSearch is for a run whose image and canary are those of another, which does search.
	SkipRootSearch bool

	// Cached is called, at least once, when the run has kept whatever install it will.
	Cached func()
	// Installed is told what the mirror has served, if the install succeeds.
	Installed func(served []mirror.Download)
	// Retry is asked, after the tests have run to their end, whether to run them again in the same sandbox.
	Retry func(first *Result) bool
}

// Observer follows a run. All that it is given is plain text.
type Observer interface {
	// Started announces a stage, and returns where its output is to go, or nil.
	// job is empty unless the settings name jobs.
	Started(job, stage string) io.Writer
	Finished(job string, stage report.Stage)
}

// run is the state of one call of Run.
type run struct {
	*Runner
	*Plan
	Options
	result *Result
	// sandbox is the latest, or nil if that did not start.
	sandbox *sandbox.Sandbox
	mirror  *mirror.Mirror
	// handlers has the mirror's, if there is one.
	handlers map[string]http.Handler
	// prefetcher and lists may be nil.
	prefetcher ecosystem.Prefetcher
	lists      func() *mirror.Lists
	// layers are those of the sandbox that has the commit.
	layers []*layer.Layer
	// warm says that they include the caches of a base.
	warm bool
	// background has the work on the caches that runs beside the stages.
	background sync.WaitGroup
	// held are the layers in use, and deleting has the sandboxes that are not.
	held     []*layer.Layer
	deleting errgroup.Group
	// dependencies are the commits of git dependencies, by their folders in the guest.
	dependencies map[string]*source.Commit
	decoys       *decoys
	// try counts the earlier runs of the tests in this sandbox.
	try int
}

// errStageFailed stops a run whose stage says what went wrong.
var errStageFailed = errors.New("the stage failed")

// Run runs a job on a commit. Every sandbox has been deleted when it returns.
func (r *Runner) Run(ctx context.Context, plan *Plan, options Options) *Result {
	x := &run{Runner: r, Plan: plan, Options: options, result: NotRun(plan.Obstacle())}
	if x.result.Err == nil {
		x.result.Err = errors.Join(x.fetchDependencies(ctx), x.searchGitConfig())
	}
	if x.result.Err == nil {
		x.inSandbox(ctx)
	}
	x.Canary.SearchResult(x.result)
	return x.result
}

func (x *run) inSandbox(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	x.mirror = mirror.New(x.Network, x.packageTrust())
	if !x.NoCache {
		x.mirror.CacheIn(x.Store.ArchiveCache())
	}
	if m := x.Recipe.Mirror; m != nil {
		x.mirror.Expect(m.BaseLocks)
		handler := m.Handler(ctx, x.mirror)
		x.prefetcher, _ = handler.(ecosystem.Prefetcher)
		if x.resolves() {
			handler, x.lists = mirror.NoteLists(handler, m.Lists)
		}
		x.handlers = map[string]http.Handler{m.Host: handler}
	}
	x.decoys = x.newDecoys()
	defer x.cleanUp()
	if !x.SkipRootSearch {
		defer x.searchRoot(ctx)()
	}
	x.conclude(x.runStages(ctx))
	if x.sandbox == nil {
		return
	}
	x.collectArtifacts(ctx)
	if x.Retry != nil && x.result.Names != nil && x.Retry(x.result) {
		x.result.Retry = x.retry(ctx)
	}
	keeper{x}.keepCaches(ctx)
	x.openShell(ctx)
}

func (x *run) runStages(ctx context.Context) error {
	err := x.install(ctx)
	x.runsOn(nil, nil) // If the install failed, nobody is to wait for its layer.
	if err != nil {
		return err
	}
	if x.Installed != nil {
		x.Installed(x.mirror.Served())
	}
	for _, step := range x.steps[1:] {
		if step.Name == report.Test && x.Instead != nil {
			return x.handOver(ctx, step)
		} else if step.Command == "" {
			continue
		}
		stage := x.begin(step)
		err := x.attempt(ctx, stage, x.shorten(step))
		stage.end()
		if err != nil {
			return err
		}
	}
	for _, problem := range x.mirror.Problems() {
		x.warn("The install succeeded, though cordon %s.", problem)
	}
	return nil
}

// retry runs the tests once more, unobserved, in the sandbox as the first try left it.
func (x *run) retry(ctx context.Context) *Result {
	again := &run{Runner: x.Runner, Plan: x.Plan, try: 1, result: NotRun(nil), sandbox: x.sandbox, mirror: x.mirror}
	again.decoys = again.newDecoys()
	again.conclude(again.attempt(ctx, again.begin(x.test()), x.test()))
	x.Canary.SearchResult(again.result)
	return again.result
}

// conclude notes why the stages stopped and, if one failed, what else was amiss at the time.
func (x *run) conclude(err error) {
	x.result.Destinations = append(x.destinations(x.result.Network), x.result.Destinations...)
	if !errors.Is(err, errStageFailed) {
		x.result.Err = err
		return
	}
	trouble, stage := &x.result.Trouble, x.result.FailedStage()
	trouble.Registry = x.mirror.Problems()
	if x.Store.Full() {
		trouble.FullDisk = x.Store.Home()
	}
	if x.Recipe.Explain != nil {
		trouble.Known = x.Recipe.Explain(stage.Name, stage.OutputTail)
	}
	if stage.Name == report.Install && trouble.Known == "" && len(trouble.Registry) == 0 {
		trouble.Registry = x.mirror.Gone(stage.OutputTail)
	}
}

func (x *run) cleanUp() {
	x.discardSandbox()
	x.background.Wait()
	x.mirror.Close()
	x.result.Downloads, x.result.Withheld = x.mirror.Served(), x.mirror.Withheld()
	if err := x.deleting.Wait(); err != nil {
		x.result.SandboxLeft = true
		x.warn("The sandbox has ended, but not all of it could be removed; the next check will try again: %v.", err)
	}
	for _, l := range x.held {
		_ = l.Close() // Or the next sweep does.
	}
}

func (x *run) warn(format string, args ...any) {
	x.result.Warnings = append(x.result.Warnings, report.Sentence(format, args...))
}

// stopwatch returns a function that adds the time since now to total.
func stopwatch(total *int64) (stop func()) {
	began := time.Now()
	return func() { *total += time.Since(began).Milliseconds() }
}
