package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/check/compare"
	"cordon/internal/check/settings"
	"cordon/internal/report"
)

// job is one sandbox's worth of a check. With no named jobs, its run is the check's own.
type job struct {
	*run
	plan *plan
	// err is set if the job could not be planned through no fault of the input.
	err error
}

func closeAll(jobs []*job) {
	for _, j := range jobs {
		j.plan.close()
	}
}

// planJobs plans every job before any runs, so that bad input costs no waiting.
func (r *run) planJobs(ctx context.Context, file settings.Settings) (jobs []*job, err error) {
	wanted, err := selectJobs(file.Jobs, r.Job)
	if err != nil {
		return nil, err
	}
	shared := settings.Defaults().Override(file).Override(settings.Settings{Workdir: r.repo.Subdir})
	for _, named := range wanted {
		j := &job{run: r}
		if named.Name != "" {
			j.run = new(*r)
			j.job, j.report = named.Name, newReport(r.Engine)
			if r.report.Compare != nil {
				j.report.Compare = report.NewCompare(report.Unavailable, "the job could not be planned")
			}
			*j.stage(report.Fetch) = *r.stage(report.Fetch)
		}
		j.plan, j.err = j.makePlan(ctx, shared.Override(named.Settings).Override(r.Settings))
		jobs = append(jobs, j)
		if _, bad := errors.AsType[InputError](asInputError(j.err)); bad {
			return jobs, InputError{inJob(named.Name, j.err)}
		}
	}
	return jobs, nil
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

// runJobs runs the jobs in turn, and returns the error of the one that decides
// the verdict. One job's failure does not stop the others; a canary or an open proof does.
func (r *run) runJobs(ctx context.Context, jobs []*job) (deciding error) {
	for i, j := range jobs {
		err := j.err
		if err == nil && j.report.Compare != nil {
			err = r.unlessIncomplete(j.executeAndCompare(ctx))
		} else if err == nil {
			err = r.unlessIncomplete(j.execute(ctx, j.plan))
		}
		if _, bad := errors.AsType[InputError](err); bad || j.run == r || ctx.Err() != nil {
			return inJob(j.job, err)
		}
		j.conclude(err)
		r.add(j)
		breached := j.report.Canary.Found || openStage(j.report) != nil || isBreach(err)
		if i == 0 || weight(err) > weight(deciding) || breached {
			deciding, r.report.Engine, r.report.Stages = inJob(j.job, err), j.report.Engine, slices.Clone(j.report.Stages)
		}
		if breached {
			break
		}
	}
	return deciding
}

// weight ranks outcomes: a failure in one job is certain, whatever is unknown of another.
func weight(err error) int {
	switch {
	case isBlame(err):
		return 2
	case err != nil:
		return 1
	}
	return 0
}

// add counts a job's results into the check's.
func (r *run) add(j *job) {
	all, one := r.report, j.report
	if one.Compare != nil {
		if len(all.Jobs) == 0 {
			all.Compare = nil
		}
		all.Compare = compare.Join(all.Compare, j.job, one.Compare)
	}
	all.Jobs = append(all.Jobs, report.Job{
		Name: j.job, Verdict: one.Verdict, Reason: one.Reason, Engine: one.Engine, Stages: one.Stages, Packages: one.Packages, Tests: one.Tests,
	})
	all.Packages += one.Packages
	all.InstallScripts = union(all.InstallScripts, one.InstallScripts)
	all.Network, all.NetworkDropped = append(all.Network, one.Network...), all.NetworkDropped+one.NetworkDropped
	all.Warnings, all.Artifacts = union(all.Warnings, one.Warnings), append(all.Artifacts, one.Artifacts...)
	all.Canary = report.Canary{Found: one.Canary.Found, Where: one.Canary.Where, Searched: union(all.Canary.Searched, one.Canary.Searched)}
	all.SandboxDeleted = all.SandboxDeleted && one.SandboxDeleted
	all.Durations.Create += one.Durations.Create
	all.Durations.Reuse += one.Durations.Reuse
	all.Durations.Copy += one.Durations.Copy
	all.Durations.Canary += one.Durations.Canary
	r.addDecoys(j)
	if one.Tests == nil {
		return
	}
	t := cmp.Or(all.Tests, &report.Tests{Failures: []report.Failure{}})
	t.Files, t.Passed, t.Failed, t.Skipped = t.Files+one.Tests.Files, t.Passed+one.Tests.Passed, t.Failed+one.Tests.Failed, t.Skipped+one.Tests.Skipped
	for _, f := range one.Tests.Failures {
		t.Failures = append(t.Failures, report.Failure{Name: j.job + ": " + f.Name, Message: f.Message})
	}
	t.Runners, all.Tests = union(t.Runners, one.Tests.Runners), t
}

// union keeps the order of first appearance.
func union[T comparable](list, more []T) []T {
	have := map[T]bool{}
	for _, item := range list {
		have[item] = true
	}
	return append(list, slices.DeleteFunc(slices.Clone(more), func(item T) bool { return have[item] })...)
}

func (r *run) describe(jobs []*job) (*report.Plan, error) {
	described := &report.Plan{Schema: report.Schema, Source: r.report.Source, Settings: r.report.Settings}
	for _, j := range jobs {
		if j.err != nil {
			return nil, inJob(j.job, j.err)
		}
		if err := j.plan.obstacle(); err != nil {
			j.warn("%v.", err)
		}
		r.report.Warnings = union(r.report.Warnings, j.report.Warnings)
		if j.job != "" {
			described.Jobs = append(described.Jobs, j.plan.describe(j.job))
		}
	}
	r.warnAll(r.missing)
	described.JobPlan, described.Warnings = jobs[0].plan.describe(jobs[0].job), r.report.Warnings
	return described, nil
}
