package check

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/policy"
)

// running is a stage that has begun.
type running struct {
	*report.Stage
	// log is the observer's, and may be nil.
	log io.Writer
	// end may be called again.
	end func()
}

func (x *execution) begin(step step) *running {
	stage, began := x.stage(step.Name), time.Now()
	stage.Command, stage.Egress = step.Command, &step.Egress
	if step.Name == report.Install {
		stage.Cached = new(false)
	}
	return &running{stage, x.Observer.Started(x.job, step.Name), sync.OnceFunc(func() { x.finish(stage, began) })}
}

// note puts a line of cordon's own in the stage's log.
func (r *running) note(text string) {
	if r.log != nil {
		fmt.Fprintln(r.log, "cordon:", text)
	}
}

// attempt proves the isolation, runs the step's lines, and leaves no process or flow behind.
func (x *execution) attempt(ctx context.Context, stage *running, step step) error {
	stage.Status, stage.ExitCode, stage.OutputTail = report.StageSkipped, nil, ""
	if err := x.sandbox.SetEgress(step.Egress); err != nil {
		return err
	}
	stage.Proof = new(x.sandbox.Prove(ctx))
	if stage.Proof.State != report.Filtered {
		return fmt.Errorf("the %s stage was not started, because its proof is %s: %s", step.Name, stage.Proof.State, stage.Proof.Detail)
	}
	command := sandbox.Command{Dir: x.settings.Workdir, Env: step.env}
	if len(step.lines) == 0 {
		stage.note("an earlier check installed from the same files, and its result is used")
	} else if err := x.searchEnv(ctx, command); err != nil {
		return err
	}

	stage.Status = report.StageFailed
	out := newOutput(stage.log, int64(x.settings.OutputMiB)<<20, step.Name == report.Test)
	var started services
	var exit sandbox.Exit
	var err error
	if step.Name == report.Test {
		err = x.startServices(ctx, command, &started)
	}
	if err == nil {
		if exit, err = x.runLines(ctx, command, out, step.lines...); err == nil {
			stage.ExitCode = &exit.Code
		}
	}
	x.unanswered, x.deadServices = x.mirror.Unanswered(), started.died()
	for _, death := range x.deadServices {
		x.warn("During the tests, %s.", death)
	}
	err = cmp.Or(err, x.sandbox.EndProcesses(ctx), x.sandbox.SetEgress(policy.Policy{Mode: policy.Deny}))
	x.recordDecoys(step.Name)
	x.recordNetwork(step.Name)
	stage.OutputTail = out.end()
	if out.tests != nil {
		x.report.Tests = out.tests.Result()
	}
	return x.judge(ctx, stage.Stage, exit, err)
}

// runLines runs shell lines until one fails, and holds them together to the
// limits on time and output.
func (x *execution) runLines(ctx context.Context, command sandbox.Command, out *output, lines ...string) (sandbox.Exit, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(x.settings.Timeout), &sandbox.LimitError{Limit: report.LimitTime})
	defer cancel()
	return x.runUntimed(ctx, command, out, lines...)
}

func (x *execution) runUntimed(ctx context.Context, command sandbox.Command, out *output, lines ...string) (exit sandbox.Exit, err error) {
	ctx, out.overflow = context.WithCancelCause(ctx)
	defer out.overflow(nil)
	x.scanForDecoys(out)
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
		x.searchHostForDecoys(d)
	}
	x.report.NetworkDropped += dropped
	if x.decoys.set != nil {
		x.report.DecoyWatch.Dropped += dropped // Their names went unsearched.
	}
}
