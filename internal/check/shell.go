package check

import (
	"context"

	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/policy"
)

// Shell uses a sandbox until it returns. command has the folder and the variables
// of the stage that failed.
type Shell func(ctx context.Context, stage string, box *sandbox.Sandbox, command sandbox.Command) error

// lendShell comes after all that the report is made from, so nothing done in the
// shell can change the verdict.
func (x *execution) lendShell(ctx context.Context) {
	for _, step := range x.steps {
		stage := x.stage(step.Name)
		if x.Shell == nil || ctx.Err() != nil || stage.Command == "" || (stage.Status != report.StageFailed && stage.Status != report.StageTimedOut) {
			continue
		}
		if stage.Limit == report.LimitTime || stage.Limit == report.LimitMemory || stage.Limit == report.LimitOutput {
			x.warn("There is no shell, because the sandbox ended when it ran into %s.", x.limitText(stage.Limit))
			continue
		}
		err := x.sandbox.SetEgress(policy.Policy{Mode: policy.Deny})
		if err == nil {
			err = x.Shell(ctx, step.Name, x.sandbox, sandbox.Command{Dir: x.settings.Workdir, Env: step.env})
		}
		if err != nil {
			x.warn("Could not open a shell: %v.", err)
		}
	}
}
