package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/policy"
)

var errUnproven = errors.New("the isolation could not be proved")

// running is a stage that has begun.
type running struct {
	*report.Stage
	// log is the observer's, and may be nil.
	log io.Writer
	// end may be called again.
	end func()
}

func (x *run) begin(step step) *running {
	stage, began := x.result.Stage(step.Name), time.Now()
	step.Egress.Allow = slices.Clone(step.Egress.Allow) // The result's text is rewritten in place.
	stage.Command, stage.Egress = step.Command, &step.Egress
	if step.Name == report.Install {
		stage.Cached = new(false)
	}
	r := &running{Stage: stage, end: sync.OnceFunc(func() { Finish(x.Observer, x.Name, stage, began) })}
	if x.Observer != nil {
		r.log = x.Observer.Started(x.Name, step.Name)
	}
	return r
}

// Finish gives a stage its duration, makes its text plain, and tells the observer, which may be nil.
func Finish(observer Observer, job string, stage *report.Stage, began time.Time) {
	stage.DurationMS = max(1, time.Since(began).Milliseconds())
	report.MapStrings(stage, plain.Text)
	if observer != nil {
		observer.Finished(job, *stage)
	}
}

// note puts a line of cordon's own in the stage's log.
func (r *running) note(text string) {
	if r.log != nil {
		fmt.Fprintln(r.log, "cordon:", text)
	}
}

// isolate puts a step's policy in force, and gives the stage the proof of that.
func (x *run) isolate(ctx context.Context, stage *report.Stage, step step) error {
	if err := x.sandbox.SetEgress(step.Egress); err != nil {
		return err
	}
	stage.Proof = new(x.sandbox.Prove(ctx))
	if stage.Proof.State != report.Filtered {
		return errUnproven
	}
	return nil
}

// attempt proves the isolation, runs the step's lines, and leaves no process or flow behind.
func (x *run) attempt(ctx context.Context, stage *running, step step) error {
	stage.Status, stage.ExitCode, stage.OutputTail = report.StageSkipped, nil, ""
	if err := x.isolate(ctx, stage.Stage, step); err != nil {
		return err
	}
	command := sandbox.Command{Dir: x.Settings.Workdir, Env: step.env}
	if len(step.lines) == 0 {
		stage.note("an earlier check installed from the same files, and its result is used")
	} else if err := x.searchEnv(ctx, command); err != nil {
		return err
	}

	stage.Status = report.StageFailed
	out := newOutput(stage.log, int64(x.Settings.OutputMiB)<<20)
	var started services
	var exit sandbox.Exit
	var err error
	if step.Name == report.Test {
		err = x.startServices(ctx, command, &started)
		out.tests = x.listen(ctx, &step)
		command.Env = step.env
	}
	if err == nil {
		exit, err = x.runLines(ctx, command, out, step.lines...)
	}
	if err == nil {
		stage.ExitCode = &exit.Code
	}
	x.result.Trouble = Trouble{Unanswered: x.mirror.Unanswered(), DeadServices: started.died()}
	for _, death := range x.result.Trouble.DeadServices {
		x.warn("During the tests, %s.", death)
	}
	err = cmp.Or(err, x.sandbox.EndProcesses(ctx), x.sandbox.SetEgress(policy.Policy{Mode: policy.Deny}))
	x.decoys.drain(x.sandbox, step.Name)
	x.recordNetwork(step.Name)
	stage.OutputTail = out.end()
	if out.tests != nil {
		x.readTests(ctx, out.tests, err == nil && (exit.Code == 0 || exit.Limit == ""), err == nil && exit.Code == 0)
	}
	return setStatus(stage.Stage, exit, err, x.result.Tests)
}

// setStatus notes how a stage's command ended, and returns nil if the run may go on.
func setStatus(stage *report.Stage, exit sandbox.Exit, err error, tests *report.Tests) error {
	if hit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		stage.Limit = hit.Limit
	} else if service, ok := errors.AsType[*serviceError](err); ok {
		stage.OutputTail = service.output
		return err
	} else if err != nil {
		return fmt.Errorf("the sandbox failed during the %s stage: %w", stage.Name, err)
	} else if exit.Code != 0 {
		stage.Limit = exit.Limit
	}
	// The command may hide a failure from its exit code.
	reported := tests != nil && (tests.Failed > 0 || tests.Passed > 0 && len(tests.Failures) > 0)
	switch {
	case stage.Limit == report.LimitTime:
		stage.Status = report.StageTimedOut
	case stage.Limit == "" && exit.Code == 0 && !reported:
		stage.Status = report.StageOK
		return nil
	}
	return errStageFailed
}

// runLines runs shell lines until one fails, and holds them together to the
// limits on time and output.
func (x *run) runLines(ctx context.Context, command sandbox.Command, out *output, lines ...string) (sandbox.Exit, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, x.Settings.StageTime(), &sandbox.LimitError{Limit: report.LimitTime})
	defer cancel()
	return x.runUntimed(ctx, command, out, lines...)
}

func (x *run) runUntimed(ctx context.Context, command sandbox.Command, out *output, lines ...string) (exit sandbox.Exit, err error) {
	ctx, out.overflow = context.WithCancelCause(ctx)
	defer out.overflow(nil)
	x.decoys.scan(out)
	command.Output = out
	if out.tests != nil && out.tests.goEvents {
		events := out.tests.DecodeGo(out)
		defer func() { _ = events.Flush() }() // An overflow has ended the command already.
		command.Output = events
	}
	for _, line := range lines {
		// As in a CI job, a command of several lines runs under set -e.
		command.Line = line
		if strings.Contains(line, "\n") {
			command.Line = "set -e\n" + line
		}
		exit, err = x.sandbox.Exec(ctx, command)
		if err != nil || exit.Code != 0 {
			break
		}
	}
	return exit, err
}

func (x *run) recordNetwork(stage string) {
	decisions, dropped := x.sandbox.DrainNetwork()
	for _, d := range decisions {
		d.Job, d.Stage = x.Name, stage
		x.result.Network = append(x.result.Network, d)
	}
	x.result.NetworkDropped += dropped
	x.decoys.searchHosts(stage, decisions, dropped)
}

// destinations lists where a run has tried to go, but for the mirror, which only an install that was not kept asks.
func (p *Plan) destinations(decisions []report.Decision) (all []report.Destination) {
	for _, d := range decisions {
		if m := p.Recipe.Mirror; m == nil || d.Host != m.Host || !d.Allowed {
			all = append(all, report.Destination{Stage: d.Stage, Host: d.Host, Allowed: d.Allowed})
		}
	}
	return all
}
