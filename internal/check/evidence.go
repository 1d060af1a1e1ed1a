package check

import (
	"context"
	"fmt"
	"slices"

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
		run.Gap = c.gap(ctx, plan, result)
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
