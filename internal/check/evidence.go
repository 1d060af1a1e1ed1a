package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/check/verdict"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// run runs a plan, and returns the result with all that the judge asks of it.
func (c *checker) run(ctx context.Context, plan *job.Plan, options job.Options) verdict.Run {
	return c.evidence(ctx, plan, c.runner().Run(ctx, plan, options))
}

func (c *checker) evidence(ctx context.Context, plan *job.Plan, result *job.Result) verdict.Run {
	run := verdict.Run{Result: result, Settings: plan.Settings, Withheld: c.withheld(plan)}
	if result.Stage(report.Test).Status != report.StageOK {
		run.EngineGap = c.engineGap(ctx, plan, result)
		return run
	}
	script, d := &run.Script, c.diff()
	if (result.Tests == nil || !result.Tests.Structured) && c.repo.Base != c.repo.Head {
		script.NoBase = c.repo.Base == nil
		if d.earlier != nil || script.NoBase {
			script.Changed, script.Err = plan.TestChanged(ctx, d.earlier)
		} else {
			script.Err = d.err
		}
	}
	if plan.Settings.Test == nil && plan.Commit == c.commit {
		script.Omitted = c.omitted(plan, d)
	}
	return run
}

// omitted returns an error if the pull request changes a folder whose tests no job runs.
func (c *checker) omitted(plan *job.Plan, d diff) error {
	for _, dir := range plan.Recipe.Test.Omits {
		switch {
		case slices.ContainsFunc(c.file.Jobs, func(j settings.Job) bool { return plain.Within(j.Settings.Workdir, dir) }):
		case d.err != nil && c.repo.Base != nil:
			return d.err
		case slices.ContainsFunc(d.changes, func(change source.Change) bool { return plain.Within(change.Path, dir) }):
			return fmt.Errorf("this pull request changes %s, a project of its own whose tests did not run; check it with --workdir, or give it a job", dir)
		}
	}
	return nil
}

var (
	// expectsTakenPort matches a test that is about that error, and metTakenPort the error itself.
	expectsTakenPort = regexp.MustCompile(`EADDRINUSE|(?i:address already in use)`)
	metTakenPort     = regexp.MustCompile(`listen EADDRINUSE|bind: address already in use`)
)

// nearLines is how far from a failure the rest of its test is looked for.
const nearLines = 25

// engineGap names a way in which the engine differs from Linux, if every failing test seems to be about it.
func (c *checker) engineGap(ctx context.Context, plan *job.Plan, result *job.Result) string {
	output := result.Stage(report.Test).OutputTail
	if c.Engine.Name() != "gvisor" || output == "" || metTakenPort.MatchString(output) {
		return ""
	}
	failures := []report.Failure{{Message: output}}
	if result.Tests != nil && len(result.Tests.Failures) > 0 {
		failures = result.Tests.Failures
	}
	for _, f := range failures {
		text, _ := plan.Commit.ReadFile(ctx, f.File, maxTestFile)
		lines := strings.Split(string(text), "\n")
		near := lines[min(len(lines), max(0, f.Line-nearLines)):min(len(lines), f.Line+nearLines)]
		if !expectsTakenPort.MatchString(f.Name + f.Message + strings.Join(near, "\n")) {
			return ""
		}
	}
	return "the test seems to expect a port to be taken, and gVisor, unlike Linux, lets a socket listen on 127.0.0.1 " +
		"while another has the same port on every address; --engine microvm runs Linux itself"
}

// maxTestFile bounds a test's source that is read to explain its result.
const maxTestFile = 1 << 20
