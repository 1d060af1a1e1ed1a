package job

import (
	"context"
	"slices"

	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/policy"
)

// Shell uses a sandbox until it returns. command has the folder and the variables
// of the stage that failed.
type Shell func(ctx context.Context, stage string, box *sandbox.Sandbox, command sandbox.Command) error

// openShell comes after all that the result is made from, so nothing done in the shell can change it.
func (x *run) openShell(ctx context.Context) {
	stage := x.result.FailedStage()
	if x.Shell == nil || ctx.Err() != nil || stage == nil || stage.Command == "" {
		return
	}
	if stage.Limit == report.LimitTime || stage.Limit == report.LimitMemory || stage.Limit == report.LimitOutput {
		x.warn("There is no shell, because the sandbox ended when it ran into %s.", x.Settings.Describe(stage.Limit))
		return
	}
	step := x.steps[slices.IndexFunc(x.steps, func(s step) bool { return s.Name == stage.Name })]
	err := x.sandbox.SetEgress(policy.Policy{Mode: policy.Deny})
	if err == nil {
		err = x.Shell(ctx, step.Name, x.sandbox, sandbox.Command{Dir: x.Settings.Workdir, Env: step.env})
	}
	if err != nil {
		x.warn("Could not open a shell: %v.", err)
	}
}

// handOver gives the sandbox away as the tests would get it: offline, proved so, and with their services running.
func (x *run) handOver(ctx context.Context, step step) error {
	if err := x.isolate(ctx, x.result.Stage(step.Name), step); err != nil {
		return err
	}
	command := sandbox.Command{Dir: x.Settings.Workdir, Env: step.env}
	if err := x.startServices(ctx, command, new(services)); err != nil {
		return err
	}
	return x.Instead(ctx, step.Name, x.sandbox, command)
}
