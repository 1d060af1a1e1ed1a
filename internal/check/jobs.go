package check

import (
	"cmp"
	"context"
	"errors"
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
	// baseServed is the same for the base's run.
	baseServed chan []mirror.Download

	// runs has no result if the task was not reached, and compared is nil if the base was not to be run.
	runs     verdict.Job
	compared *report.Compare
}

func newTask() *task {
	return &task{served: make(chan []mirror.Download, 1), baseServed: make(chan []mirror.Download, 1)}
}

// planTasks plans every job before any runs, so that bad input costs no waiting.
func (c *checker) planTasks(ctx context.Context) error {
	trust := c.trust()
	file, withheld := trust.obeyed(c.file.Settings)
	shared := settings.Defaults().Override(file).Override(settings.Settings{Workdir: c.repo.Subdir})
	all := c.file.Jobs
	if len(all) == 0 {
		all = discover(ctx, shared.Override(c.Settings), c.commit, c.repo.Base)
	}
	wanted, err := selectJobs(all, c.Job)
	if err != nil {
		return err
	}
	for _, named := range wanted {
		t := newTask()
		own, more := trust.obeyed(named.Settings)
		t.Job = job.Job{Name: named.Name, Settings: shared.Override(own).Override(c.Settings), Access: trust.access, Toolchains: c.toolchains, NeedsNoTests: c.onlyTries}
		if len(c.file.Jobs) == 0 {
			t.Settings = t.Settings.Override(own)
		} // What was discovered lies within the workdir that was given.
		t.Settings.Ecosystem = kindOfBase(ctx, t.Job, c.repo.Base)
		// The user's own image takes the place of the file's, whether or not that was withheld.
		t.WithheldKeys = slices.DeleteFunc(plain.Union(slices.Clone(withheld), more), func(key string) bool { return key == "image" && c.Image != "" })
		c.tasks = append(c.tasks, t)
		t.err = c.planTask(ctx, t)
		if t.runs.Dropped == nil && isInputError(asInputError(t.err)) {
			return InputError{inJob(t.Name, t.err)}
		}
	}
	return nil
}

// planTask plans the head as the kind of project that the base is.
func (c *checker) planTask(ctx context.Context, t *task) (err error) {
	dir := t.Settings.Workdir
	if dir != "." && !c.commit.Has(dir) && (c.repo.Base == nil || !c.repo.Base.Has(dir)) {
		return badInput("the workdir %q is not in commit %.12s", dir, c.repo.Head.ID)
	}
	t.Image, t.fetch, err = c.fetchImage(ctx, t.Job)
	if err != nil {
		return err
	}
	t.plan, err = t.Plan(ctx, c.commit, c.repo.Base)
	if errors.Is(err, job.ErrNoTests) && c.repo.Base != nil && c.repo.Base != c.commit {
		if _, unplanned := t.Plan(ctx, c.repo.Base, c.repo.Base); unplanned == nil {
			return c.dropped(ctx, t, err)
		}
	}
	return err
}

// dropped is for a job that the base has and the head has not. The pull request may only be older than it.
func (c *checker) dropped(ctx context.Context, t *task, cause error) error {
	earlier := c.diff().earlier
	if earlier == nil || c.alone() {
		return cause
	}
	if _, err := t.Plan(ctx, earlier, c.repo.Base); err != nil {
		return errors.New("the pull request is older than the base's tests; --merge checks the merge of the two")
	}
	t.runs.Dropped = fmt.Errorf("this pull request removes the project whose tests the base runs in %q", t.Settings.Workdir)
	return t.runs.Dropped
}

func selectJobs(all []settings.Job, names []string) ([]settings.Job, error) {
	var known []string
	for _, j := range all {
		if j.Name != "" {
			known = append(known, j.Name)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, badInput("there is no job %q; the settings name %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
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
			t.runs, t.compared = c.runAndCompare(ctx, t, options)
		default:
			t.runs.Head = c.run(ctx, t.plan, options)
		}
		t.runs.Name = t.Name
		if t.plan != nil && (t.runs.Base == nil || !t.runs.Base.Absent) {
			t.runs.Diff = c.diff().forJob(ctx, t.plan)
		}
		for _, setup := range t.runs.Diff.Setup {
			if t.compared != nil {
				t.compared.ChangedTestSetup = append(t.compared.ChangedTestSetup, setup.Name)
			}
		}
		if ctx.Err() != nil || verdict.OfJob(t.runs).Breach {
			return
		}
	}
}

func (c *checker) compares() bool {
	return c.gatesOnComparison() || !c.NoCompare && !c.file.Override(c.Settings).SkipsBase()
}

func (c *checker) runner() *job.Runner {
	return &job.Runner{Engine: c.Engine, Store: c.Store, Network: c.Network, Repo: c.repo, Canary: c.canary, NoCache: c.NoCache, NoDecoys: c.NoDecoys}
}
