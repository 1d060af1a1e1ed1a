package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/check/settings"
	"cordon/internal/check/verdict"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// task is a job of this check, with what came of it.
type task struct {
	job.Job
	fetch report.Stage
	// plan is the head's. It is nil, and err is set, if that could not be made through no fault of the input.
	plan *job.Plan
	err  error
	// served gets what the mirror served, if the install succeeds. It is closed when all tasks have ended.
	served chan []mirror.Download

	// runs has no result if the task was not reached, and compared is nil if the base was not to be run.
	runs     verdict.Job
	compared *report.Compare
}

// planTasks plans every job before any runs, so that bad input costs no waiting.
func (c *checker) planTasks(ctx context.Context) error {
	wanted, err := selectJobs(c.file.Jobs, c.Job)
	if err != nil {
		return err
	}
	trust := c.trust()
	file, withheld := trust.obeyed(c.file.Settings)
	shared := settings.Defaults().Override(file).Override(settings.Settings{Workdir: c.repo.Subdir})
	for _, named := range wanted {
		t := &task{served: make(chan []mirror.Download, 1)}
		own, more := trust.obeyed(named.Settings)
		t.Job = job.Job{Name: named.Name, Settings: shared.Override(own).Override(c.Settings), Access: trust.access}
		// The user's own image takes the place of the file's, whether or not that was withheld.
		t.WithheldKeys = slices.DeleteFunc(plain.Union(slices.Clone(withheld), more), func(key string) bool { return key == "image" && c.Image != "" })
		c.tasks = append(c.tasks, t)
		t.err = c.planTask(ctx, t)
		if isInputError(asInputError(t.err)) {
			return InputError{inJob(t.Name, t.err)}
		}
	}
	return nil
}

func (c *checker) planTask(ctx context.Context, t *task) (err error) {
	if dir := t.Settings.Workdir; dir != "." && !c.commit.Has(dir) {
		return badInput("the workdir %q is not in commit %.12s", dir, c.repo.Head.ID)
	}
	t.Image, t.fetch, err = c.fetchImage(ctx, t.Job)
	if err == nil {
		t.plan, err = t.Plan(ctx, c.commit, c.repo.Base)
	}
	return err
}

func selectJobs(all []settings.Job, names []string) ([]settings.Job, error) {
	var known []string
	for _, j := range all {
		known = append(known, j.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, badInput("there is no job %q; the settings name %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	if len(all) == 0 {
		return []settings.Job{{}}, nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(j settings.Job) bool { return len(names) > 0 && !slices.Contains(names, j.Name) }), nil
}

func inJob(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("job %s: %w", name, err)
}

// runTasks runs the jobs in turn. One job's failure does not stop the others; a canary or an open proof does.
func (c *checker) runTasks(ctx context.Context) {
	for _, t := range c.tasks {
		options := job.Options{Observer: c.Observer, Keep: c.Keep, Shell: c.Shell, Installed: func(served []mirror.Download) { t.served <- served }}
		switch {
		case t.err != nil:
			t.runs.Head.Result = job.NotRun(t.err)
		case c.compares():
			t.runs, t.compared = c.runAndCompare(ctx, t.plan, options)
		default:
			t.runs.Head = c.run(ctx, t.plan, options)
		}
		t.runs.Name = t.Name
		if ctx.Err() != nil || verdict.OfJob(t.runs).Breach {
			return
		}
	}
}

func (c *checker) compares() bool {
	return c.file.Override(c.Settings).WantsComparison() || c.gatesOnComparison()
}

func (c *checker) runner() *job.Runner {
	return &job.Runner{Engine: c.Engine, Store: c.Store, Network: c.Network, Repo: c.repo, Canary: c.canary, NoCache: c.NoCache, NoDecoys: c.NoDecoys}
}

// run runs a plan, and returns the result with all that the judge asks of it.
func (c *checker) run(ctx context.Context, plan *job.Plan, options job.Options) verdict.Run {
	return c.evidence(ctx, plan, c.runner().Run(ctx, plan, options))
}

// evidence looks at the test script only where that can matter, since the merge base may take a fetch.
func (c *checker) evidence(ctx context.Context, plan *job.Plan, result *job.Result) verdict.Run {
	run := verdict.Run{Result: result, Settings: plan.Settings, Withheld: c.withheld(plan)}
	switch script := &run.Script; {
	case result.Stage(report.Test).Status != report.StageOK:
	case result.Tests == nil && c.repo.Base != c.repo.Head:
		before, err := c.before(ctx)
		if err == nil {
			script.Changed, err = plan.TestChanged(ctx, before)
		}
		script.NoBase, script.Err = before == nil, err
	case result.Tests != nil && plan.Settings.Test == nil:
		if displaced := plan.Recipe.Test.Displaced; displaced != nil {
			script.Displaced = displaced(ctx)
		}
		script.Displaced = cmp.Or(script.Displaced, c.omitted(ctx, plan))
	}
	return run
}

// omitted returns an error if the pull request changes a folder whose tests no job runs.
func (c *checker) omitted(ctx context.Context, plan *job.Plan) error {
	dirs := slices.DeleteFunc(slices.Clone(plan.Recipe.Test.Omits), func(dir string) bool {
		return slices.ContainsFunc(c.file.Jobs, func(j settings.Job) bool { return plain.Within(j.Settings.Workdir, dir) })
	})
	if len(dirs) == 0 || plan.Commit != c.commit {
		return nil
	}
	before, err := c.before(ctx)
	if before == nil {
		return err
	}
	for _, change := range c.commit.ChangesSince(before) {
		if i := slices.IndexFunc(dirs, func(dir string) bool { return plain.Within(change.Path, dir) }); i >= 0 {
			return fmt.Errorf("this pull request changes %s, a project of its own whose tests did not run; check it with --workdir, or give it a job", dirs[i])
		}
	}
	return nil
}
