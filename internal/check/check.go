// Package check is the pipeline: fetch, plan, install, build, test, report. It
// trusts its caller and the base commit, and runs the head only in a sandbox.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"cordon/internal/check/audit"
	"cordon/internal/check/request"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/report/note"
	"cordon/internal/sandbox/engine"
)

// Options is a request, and what the machine that runs it supplies.
type Options struct {
	request.Request

	// Source has the machine's credentials and forges, and the file of an upload.
	Source source.Request
	Audit  audit.Options
	Model  note.Model

	Engine  engine.Engine
	Store   *store.Store
	Network hostnet.Network
	// Observer may be nil.
	Observer Observer
	// Keep, if not nil, stores a job's artifact and returns its path in the output
	// folder. name is a clean relative path; the content is the pull request's.
	Keep func(job, name string, content io.Reader) (string, error)
	// Shell, if not nil, is lent the sandbox of a stage that failed.
	Shell Shell
}

// Observer follows a check as it runs. All that it is given is plain text.
type Observer interface {
	// Started announces a stage, and returns where its output is to go, or nil.
	// job is empty unless the settings name jobs.
	Started(job, stage string) io.Writer
	Finished(job string, stage report.Stage)
	// Warned gives news that should not wait for the report.
	Warned(text string)
}

// InputError is a bad call or bad input. There is no verdict, and no report.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// run is the state of one check, or of one of its jobs.
type run struct {
	Options
	report  *report.Report
	canary  canary
	scratch *store.Scratch
	repo    *source.Repo
	// commit is what the sandbox gets: the head, or its merge with the base.
	commit *source.Commit
	// missing says what of the commit could not be fetched.
	missing []string
	// job is empty for the check as a whole.
	job string
	// extras says how the commit was completed.
	extras source.Extras
	// trial is nil unless the run is part of a comparison.
	trial *trial
	// beside says that it is not the head's run, but one that a comparison adds.
	beside bool
}

// Run checks a commit. It returns an error, and no report, only for an
// InputError or when ctx ends. Every other failure is an inconclusive report.
func Run(ctx context.Context, options Options) (*report.Report, error) {
	began := time.Now()
	r := newRun(options)
	err := r.all(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, bad := errors.AsType[InputError](err); bad {
		return nil, err
	}
	r.finishDecoys()
	r.finishComparison()
	r.conclude(r.gate(err))
	report.MapStrings(r.report, plain.Text)
	r.searchReport()
	stop := stopwatch(&r.report.Durations.Note)
	r.report.Note = r.Model.Write(ctx, r.report)
	stop()
	r.report.Durations.Total = time.Since(began).Milliseconds()
	return r.report, nil
}

func (r *run) all(ctx context.Context) error {
	if err := r.Validate(); err != nil {
		return err
	}
	if err := engine.Preflight(r.Engine); err != nil {
		return fmt.Errorf("no sandbox can start on this machine: %w", err)
	}
	if warning := r.Engine.Acceleration().Warning; warning != "" {
		r.Observer.Warned(warning)
		r.warn("%s", warning)
	}
	defer r.removeScratch()
	jobs, err := r.prepare(ctx)
	defer closeAll(jobs)
	if err != nil {
		return err
	}
	tidied := make(chan error, 1)
	go func() { tidied <- r.Store.Tidy() }()
	defer func() {
		if err := <-tidied; err != nil {
			r.warn("The caches were not bounded: %v.", err)
		}
	}()
	endAudit := r.startAudit(ctx, jobs)
	return endAudit(r.runJobs(ctx, jobs))
}

// Plan fetches the commits and says what Run would do. It runs nothing.
func Plan(ctx context.Context, options Options) (*report.Plan, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	r := newRun(options)
	defer r.removeScratch()
	jobs, err := r.prepare(ctx)
	defer closeAll(jobs)
	if err != nil {
		return nil, err
	}
	described, err := r.describe(jobs)
	report.MapStrings(described, plain.Text)
	return described, err
}

func newRun(options Options) *run {
	if options.Observer == nil {
		options.Observer = unobserved{}
	}
	r := &run{Options: options, canary: newCanary(), report: newReport(options.Engine)}
	r.report.Source = report.Source{Repo: source.Display(options.Target), PR: options.PR}
	r.expectComparison(settings.Settings{})
	return r
}

// expectComparison puts one in the report if it is asked for, so that a check which ends early says that it has none.
func (r *run) expectComparison(file settings.Settings) {
	if file.Override(r.Settings).WantsComparison() || r.gatesOnComparison() {
		r.report.Compare = report.NewCompare(report.Unavailable, "the check ended before the commits were run")
	}
}

func newReport(on engine.Engine) *report.Report {
	r := &report.Report{
		Schema:         report.Schema,
		Settings:       report.Settings{From: report.FromNowhere},
		Engine:         report.Engine{Name: on.Name(), Acceleration: on.Acceleration().Name},
		InstallScripts: []string{},
		Network:        []report.Decision{},
		Canary:         report.Canary{Searched: []string{}},
		Warnings:       []string{},
		Artifacts:      []string{},
		Decoys:         []report.Decoy{},
		Dependencies:   []report.Dependency{},
		Audit:          report.Audit{State: report.AuditSkipped, Reason: "the check ended before the lockfiles were read", Sources: []string{}, Licenses: []string{}},
		SandboxDeleted: true,
	}
	for _, name := range []string{report.Fetch, report.Install, report.Build, report.Test} {
		r.Stages = append(r.Stages, report.Stage{Name: name, Status: report.StageSkipped})
	}
	return r
}

type unobserved struct{}

func (unobserved) Started(string, string) io.Writer { return nil }
func (unobserved) Finished(string, report.Stage)    {}
func (unobserved) Warned(string)                    {}

// prepare does everything that precedes a sandbox.
func (r *run) prepare(ctx context.Context) ([]*job, error) {
	// A mistake in the caller's own file should not wait for the fetch.
	chosen, err := readConfig(r.Config)
	if err != nil {
		return nil, err
	}
	if err := r.Store.Sweep(); err != nil {
		r.warn("Could not remove all that an earlier check left behind: %v.", err)
	}
	if chosen, err = r.fetch(ctx, chosen); err != nil {
		return nil, asInputError(err)
	}
	r.FailOn = slices.Concat(r.FailOn, chosen.FailOn)
	if needs, flag := r.blinded(); flag != "" {
		return nil, badInput("the settings have fail_on, which needs %s; leave out %s, or give other settings with --config", needs, flag)
	}
	r.expectComparison(*chosen)
	for _, missing := range r.missing {
		r.Observer.Warned(plain.Line(missing, maxSentence))
	}
	jobs, err := r.planJobs(ctx, *chosen)
	return jobs, asInputError(err)
}

func (r *run) removeScratch() {
	if r.scratch == nil {
		return
	}
	if err := r.scratch.Remove(); err != nil {
		r.warn("Could not remove the fetched repository; the next check will try again: %v.", err)
	}
}

func (r *run) stage(name string) *report.Stage {
	return &r.report.Stages[slices.IndexFunc(r.report.Stages, func(s report.Stage) bool { return s.Name == name })]
}

func (r *run) finish(stage *report.Stage, began time.Time) {
	stage.DurationMS = max(1, time.Since(began).Milliseconds())
	report.MapStrings(stage, plain.Text)
	r.Observer.Finished(r.job, *stage)
}

// maxSentence bounds a reason or a warning, which may quote the pull request.
const maxSentence = 2000

func (r *run) warn(format string, args ...any) {
	r.report.Warnings = append(r.report.Warnings, plain.Line(fmt.Sprintf(format, args...), maxSentence))
}

func (r *run) warnAll(warnings []string) {
	for _, warning := range warnings {
		r.warn("%s", warning)
	}
}
