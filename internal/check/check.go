// Package check is the pipeline: fetch, plan, install, build, test, report. It
// trusts its caller and the base commit, and runs the head only in a sandbox.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/engine"
	"cordon/internal/hostnet"
	"cordon/internal/note"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/settings"
	"cordon/internal/source"
	"cordon/internal/store"
)

// Options describes a check.
type Options struct {
	// Source names the commits. Its Dir and Canary are filled in here.
	Source source.Request
	// ConfigFile, if set, is a file on the host to obey instead of the base's.
	ConfigFile string
	// Flags win over the file.
	Flags settings.Settings

	Engine  engine.Engine
	Store   *store.Store
	Network hostnet.Network
	// Observer may be nil.
	Observer Observer
}

// Observer follows a check as it runs. All that it is given is plain text.
type Observer interface {
	// Started announces a stage, and returns where its output is to go, or nil.
	Started(stage string) io.Writer
	Finished(stage report.Stage)
}

// InputError is a bad call or bad input. There is no verdict, and no report.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// run is the state of one check.
type run struct {
	Options
	report  *report.Report
	canary  canary
	scratch *store.Scratch
	repo    *source.Repo
}

// Run checks a commit. It returns an error, and no report, only for an
// InputError or when ctx ends. Every other failure is an inconclusive report.
func Run(ctx context.Context, options Options) (*report.Report, error) {
	began := time.Now()
	r := newRun(options)
	p, err := r.prepare(ctx)
	if err == nil {
		err = r.execute(ctx, p)
	}
	r.removeScratch()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, bad := errors.AsType[InputError](err); bad {
		return nil, err
	}
	r.conclude(err)
	report.MapStrings(r.report, plain.Text)
	r.searchReport()
	r.report.Note = note.Template(r.report)
	r.report.Durations.Total = time.Since(began).Milliseconds()
	return r.report, nil
}

// Plan fetches the commits and says what Run would do. It runs nothing.
func Plan(ctx context.Context, options Options) (*report.Plan, error) {
	r := newRun(options)
	defer r.removeScratch()
	p, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	described := p.describe(r.report)
	report.MapStrings(described, plain.Text)
	return described, nil
}

func newRun(options Options) *run {
	if options.Observer == nil {
		options.Observer = unobserved{}
	}
	r := &run{Options: options, canary: newCanary(), report: &report.Report{
		Schema:         report.Schema,
		Source:         report.Source{Repo: source.Display(options.Source.Target), PR: options.Source.PR},
		Settings:       report.Settings{From: report.FromNowhere},
		Engine:         report.Engine{Name: options.Engine.Name()},
		InstallScripts: []string{},
		Network:        []report.Decision{},
		Canary:         report.Canary{Searched: []string{}},
		Warnings:       []string{},
		SandboxDeleted: true,
	}}
	for _, name := range []string{report.Fetch, report.Install, report.Build, report.Test} {
		r.report.Stages = append(r.report.Stages, report.Stage{Name: name, Status: report.StageSkipped})
	}
	return r
}

type unobserved struct{}

func (unobserved) Started(string) io.Writer { return nil }
func (unobserved) Finished(report.Stage)    {}

// prepare does everything that precedes the sandbox.
func (r *run) prepare(ctx context.Context) (*plan, error) {
	// A mistake in the caller's own file should not wait for the fetch.
	hostSettings, err := readConfigFile(r.ConfigFile)
	if err != nil {
		return nil, err
	}
	if err := r.Store.Sweep(); err != nil {
		r.warn("Could not remove all that an earlier check left behind: %v.", err)
	}
	if err := r.fetch(ctx); err != nil {
		return nil, asInputError(err)
	}
	p, err := r.makePlan(ctx, hostSettings)
	return p, asInputError(err)
}

func (r *run) fetch(ctx context.Context) (err error) {
	stage := r.stage(report.Fetch)
	r.Observer.Started(stage.Name)
	defer r.finish(stage, time.Now())
	stage.Status = report.StageFailed

	if r.scratch, err = r.Store.NewScratch(); err != nil {
		return err
	}
	request := r.Source
	request.Dir, request.Canary = filepath.Join(r.scratch.Path(), "source"), r.canary.value
	if err := os.Mkdir(request.Dir, 0o700); err != nil {
		return err
	}
	if r.repo, err = source.Fetch(ctx, request); err != nil {
		return err
	}
	stage.Status = report.StageOK
	r.report.Source = report.Source{Repo: r.repo.Name, PR: r.repo.PR, Head: r.repo.Head.ID}
	if r.repo.Base != nil {
		r.report.Source.Base = r.repo.Base.ID
	}
	r.warnAll(r.repo.Warnings)
	return nil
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
	r.Observer.Finished(*stage)
}

// maxSentence bounds a reason or a warning, which may quote the pull request.
const maxSentence = 1000

func (r *run) warn(format string, args ...any) {
	r.report.Warnings = append(r.report.Warnings, plain.Line(fmt.Sprintf(format, args...), maxSentence))
}

func (r *run) warnAll(warnings []string) {
	for _, warning := range warnings {
		r.warn("%s", warning)
	}
}
