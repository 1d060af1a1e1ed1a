package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"cordon/internal/ecosystem"
	"cordon/internal/mirror"
	"cordon/internal/policy"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/source"
)

// execution is a run that has a plan and a sandbox.
type execution struct {
	*run
	*plan
	sandbox *sandbox.Sandbox
	mirror  *mirror.Mirror
	// dependencies are the commits of git dependencies, by their folders in the guest.
	dependencies map[string]*source.Commit
	// unanswered and deadServices are as they stood when the last command ended.
	unanswered, deadServices []string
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
	services := map[string]http.Handler{}
	x.mirror = mirror.New(r.Network, func(pkg string) bool { return p.recipe.Mirror.BaseUses[pkg] || p.settings.Trusts(pkg) })
	defer x.mirror.Close()
	if m := p.recipe.Mirror; m != nil {
		services[m.Host] = m.Handler(ctx, x.mirror)
	}

	stop := stopwatch(&r.report.Durations.Create)
	x.sandbox, err = sandbox.Create(ctx, sandbox.Config{
		Engine: r.Engine, Store: r.Store, Network: r.Network,
		Image: p.image, Limits: p.settings.Limits(), Services: services, Presets: p.presets,
	})
	stop()
	if err != nil {
		return err
	}
	defer func() {
		if err := x.sandbox.Delete(); err != nil {
			r.report.SandboxDeleted = false
			r.warn("The sandbox has ended, but not all of it could be removed; the next check will try again: %v.", err)
		}
	}()
	if r.report.Engine.Limits = x.sandbox.Limits(); r.report.Engine.Limits.CPUs == 0 {
		r.warn("CPU was not limited, because this machine gives cordon no cgroup for it; `cordon doctor` says why.")
	}

	endRootSearch := x.searchRoot(ctx)
	err = x.runStages(ctx)
	x.collectArtifacts(ctx)
	x.lendShell(ctx)
	return cmp.Or(endRootSearch(), err)
}

func (x *execution) runStages(ctx context.Context) error {
	if err := x.copyTree(ctx); err != nil {
		return err
	}
	for _, step := range x.steps {
		if step.Command != "" {
			if err := x.runStage(ctx, step); err != nil {
				return x.reconsider(step.Name, err)
			}
		}
		if step.Name == report.Install {
			x.served <- x.mirror.Served()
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

// copyTree brings the commit into the sandbox, and makes sure that the canary did not come along.
func (x *execution) copyTree(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, max(x.settings.Timeout, time.Minute), errors.New("it took longer than a stage may"))
	defer cancel()
	stop := stopwatch(&x.report.Durations.Copy)
	err := x.sandbox.WriteFiles(ctx, ecosystem.ToolDir, x.recipe.Files)
	trees := map[string]*source.Commit{sandbox.Workspace: x.commit}
	maps.Copy(trees, x.dependencies)
	for dir, commit := range trees {
		if err == nil {
			err = x.sandbox.Unpack(ctx, dir, func(w io.Writer) error { return commit.WriteTar(ctx, w) })
		}
	}
	stop()
	if hit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		stage := x.stage(report.Install)
		stage.Status, stage.Limit = report.StageFailed, hit.Limit
		return x.reconsider(stage.Name, blamef("the commit's files do not fit within %s", x.limitText(hit.Limit)))
	} else if err != nil {
		return fmt.Errorf("copying the commit into the sandbox: %w", err)
	}
	return x.searchFiles(ctx)
}

// runStage proves the isolation, runs the command, and leaves no process or flow behind.
func (x *execution) runStage(ctx context.Context, step step) error {
	stage := x.stage(step.Name)
	out := newOutput(x.Observer.Started(x.job, step.Name), x.settings.OutputMiB<<20, step.Name == report.Test)
	defer x.finish(stage, time.Now())
	stage.Command, stage.Egress = step.Command, &step.Egress
	if step.Name == report.Install {
		stage.Cached = new(false)
	}

	if err := x.sandbox.SetEgress(step.Egress); err != nil {
		return err
	}
	stage.Proof = new(x.sandbox.Prove(ctx))
	if stage.Proof.State != report.Filtered {
		return fmt.Errorf("the %s stage was not started, because its proof is %s: %s", step.Name, stage.Proof.State, stage.Proof.Detail)
	}
	command := sandbox.Command{Dir: x.settings.Workdir, Env: step.env}
	if err := x.searchEnv(ctx, command); err != nil {
		return err
	}

	stage.Status = report.StageFailed
	var running services
	var exit sandbox.Exit
	var err error
	if step.Name == report.Test {
		err = x.startServices(ctx, command, &running)
	}
	if err == nil {
		if exit, err = x.runLines(ctx, command, out, step.lines...); err == nil {
			stage.ExitCode = &exit.Code
		}
	}
	x.unanswered, x.deadServices = x.mirror.Unanswered(), running.died()
	for _, death := range x.deadServices {
		x.warn("During the tests, %s.", death)
	}
	err = cmp.Or(err, x.sandbox.EndProcesses(ctx), x.sandbox.SetEgress(policy.Policy{Mode: policy.Deny}))
	x.recordNetwork(step.Name)
	stage.OutputTail = out.end()
	if out.tests != nil {
		x.report.Tests = out.tests.Result()
	}
	return x.judge(ctx, stage, exit, err)
}

// runLines runs shell lines until one fails, and holds them together to the
// limits on time and output.
func (x *execution) runLines(ctx context.Context, command sandbox.Command, out *output, lines ...string) (sandbox.Exit, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, x.settings.Timeout, &sandbox.LimitError{Limit: report.LimitTime})
	defer cancel()
	return x.runUntimed(ctx, command, out, lines...)
}

func (x *execution) runUntimed(ctx context.Context, command sandbox.Command, out *output, lines ...string) (exit sandbox.Exit, err error) {
	ctx, out.overflow = context.WithCancelCause(ctx)
	defer out.overflow(nil)
	command.Output = out
	for _, line := range lines {
		// As in a CI job, a command of several lines runs under set -e.
		if command.Line = line; strings.Contains(line, "\n") {
			command.Line = "set -e\n" + line
		}
		if exit, err = x.sandbox.Exec(ctx, command); err != nil || exit.Code != 0 {
			break
		}
	}
	return exit, err
}

func (x *execution) recordNetwork(stage string) {
	decisions, dropped := x.sandbox.DrainNetwork()
	for _, d := range decisions {
		d.Job, d.Stage = x.job, stage
		x.report.Network = append(x.report.Network, d)
	}
	x.report.NetworkDropped += dropped
}
