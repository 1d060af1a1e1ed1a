// Package check takes a request to a report: fetch, plan, run, audit, judge. It
// trusts its caller and the base commit, and runs the head only in a sandbox.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"cordon/internal/check/audit"
	"cordon/internal/check/job"
	"cordon/internal/check/request"
	"cordon/internal/check/scan"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/report/note"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image"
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
	// Template, if not nil, opens the machine's template of a name, or returns nil if there is none.
	Template func(state *store.Store, name string, private ...string) (*image.Image, error)
	// Observer may be nil.
	Observer Observer
	// Keep, if not nil, stores a job's artifact and returns its path in the output
	// folder. name is a clean relative path; the content is the pull request's.
	Keep func(job, name string, content io.Reader) (string, error)
	// Shell, if not nil, is given the sandbox of a stage that failed.
	Shell job.Shell
	// Batch says that the check is one of many, so that a commit which cannot be checked still gets a report.
	Batch bool
}

// Observer follows a check as it runs. All that it is given is plain text.
type Observer interface {
	job.Observer
	// Warned gives news that should not wait for the report.
	Warned(text string)
}

// Gauge is an Observer that can show how much of a download has come.
type Gauge interface {
	Advanced(what string, done, total int64)
}

// InputError is a bad call or bad input. There is no verdict, and no report.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// asInputError marks the errors that the commits or the call are to blame for.
func asInputError(err error) error {
	_, inSource := errors.AsType[*source.InputError](err)
	_, inFile := errors.AsType[*ecosystem.FileError](err)
	_, inImage := errors.AsType[*image.RefError](err)
	_, inPlan := errors.AsType[job.InputError](err)
	if inSource || inFile || inImage || inPlan {
		return InputError{err}
	}
	return err
}

func isInputError(err error) bool {
	_, bad := errors.AsType[InputError](err)
	return bad
}

// checker is the state of one check. Each step fills in its own part, and the report is made from them at the end.
type checker struct {
	Options
	canary job.Canary
	fetched
	diff func() diff
	// scanned is nil until the commits have been fetched.
	scanned func() scan.Result
	// onlyScans says that nothing is to be run, and onlyTries that no test is.
	onlyScans, onlyTries bool
	toolchains           *toolchain.Finder
	tasks                []*task
	audited              audited
	warnings             []string
}

func newChecker(options Options) *checker {
	if options.Observer == nil {
		options.Observer = unobserved{}
	}
	toolchains := &toolchain.Finder{Store: options.Store, Prefix: image.ToolPrefix, DryRun: options.Plan}
	toolchains.Downloading = func(what string) (func(done, total int64), func(error)) {
		end := beginDownload(options.Observer, "", what)
		advance := func(done, total int64) {
			if bar, ok := options.Observer.(Gauge); ok {
				bar.Advanced(what, done, total)
			}
		}
		return advance, func(err error) { end(err) }
	}
	return &checker{Options: options, canary: job.NewCanary(), toolchains: toolchains}
}

// Run checks a commit. It returns an error, and no report, only for an
// InputError or when ctx ends. Every other failure is an inconclusive report.
func Run(ctx context.Context, options Options) (*report.Report, error) {
	began := time.Now()
	c := newChecker(options)
	err := c.gather(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := c.report(err)
	// Whoever is told only of a mistake may well open the pull request to look for it.
	if isInputError(err) && r.Advice != report.Dangerous && !c.Batch {
		return nil, err
	}
	noting := time.Now()
	r.Note = c.Model.Write(ctx, r)
	r.Durations.Note, r.Durations.Total = time.Since(noting).Milliseconds(), time.Since(began).Milliseconds()
	return r, nil
}

// Abandoned is the report of a check that will never be finished, which is inconclusive.
func Abandoned(on engine.Engine, from source.Request, why error) *report.Report {
	c := newChecker(Options{Engine: on, Request: request.Request{Target: from.Target, PR: from.PR}})
	r := c.report(why)
	r.Note = c.Model.Write(context.Background(), r) // The template's, since there is no model.
	return r
}

// gather does all that comes before the verdict. Its error says why no job was run.
func (c *checker) gather(ctx context.Context) error {
	if err := c.Validate(); err != nil {
		return err
	}
	if err := engine.Preflight(c.Engine); err != nil {
		return fmt.Errorf("no sandbox can start on this machine: %w", err)
	}
	if warning := c.Engine.Acceleration().Warning; warning != "" {
		c.Observer.Warned(warning)
		c.warn("%s", warning)
	}
	defer c.close()
	if err := c.prepare(ctx); err != nil {
		return err
	}
	tidied := make(chan error, 1)
	go func() { tidied <- c.Store.Tidy() }()
	endAudit := c.startAudit(ctx)
	c.runTasks(ctx)
	c.audited = endAudit()
	c.diff() // The judge needs it, and the repository is about to go.
	if err := <-tidied; err != nil {
		c.warn("The caches were not bounded: %v.", err)
	}
	return nil
}

// Plan fetches the commits and says what Run would do. It runs nothing.
func Plan(ctx context.Context, options Options) (*report.Plan, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options.Plan = true
	c := newChecker(options)
	defer c.close()
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}
	return c.describe()
}

// prepare does everything that precedes a sandbox.
func (c *checker) prepare(ctx context.Context) error {
	if err := c.open(ctx); err != nil {
		return err
	}
	// The base is planned while the head's stages are shown, so its downloads are not.
	defer func() { c.toolchains.Downloading = nil }()
	return c.planTasks(ctx)
}

// open fetches the commits and the settings, and starts the scan.
func (c *checker) open(ctx context.Context) error {
	// A mistake in the caller's own file should not wait for the fetch.
	given, err := readConfig(c.Config)
	if err != nil {
		return err
	}
	if err := c.Store.Sweep(); err != nil {
		c.warn("Could not remove all that an earlier check left behind: %v.", err)
	}
	if err := c.fetch(ctx, given); err != nil {
		return asInputError(err)
	}
	c.FailOn = slices.Concat(c.FailOn, c.file.FailOn)
	if needs, flag := c.blinded(); flag != "" {
		return badInput("the settings have fail_on, which needs %s; leave out %s, or give other settings with --config", needs, flag)
	}
	for _, missing := range c.missing {
		c.Observer.Warned(report.Sentence("%s", missing))
	}
	c.diff = sync.OnceValue(func() diff { return c.readDiff(ctx) })
	if !c.Plan {
		c.scanned = sync.OnceValue(func() scan.Result { return scanCommits(ctx, c) })
		go c.scanned()
	}
	return nil
}

func (c *checker) close() {
	if c.scanned != nil {
		c.scanned() // It needs the repository.
	}
	c.toolchains.Close()
	for _, t := range c.tasks {
		if t.Image != nil {
			_ = t.Image.Close() // Only a lock is let go.
		}
	}
	if c.scratch == nil {
		return
	}
	if err := c.scratch.Remove(); err != nil {
		c.warn("Could not remove the fetched repository; the next check will try again: %v.", err)
	}
}

func (c *checker) warn(format string, args ...any) {
	c.warnings = append(c.warnings, report.Sentence(format, args...))
}

type unobserved struct{}

func (unobserved) Started(string, string) io.Writer { return nil }
func (unobserved) Finished(string, report.Stage)    {}
func (unobserved) Warned(string)                    {}
