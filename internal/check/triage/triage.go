// Package triage checks all the open pull requests of a repository, and sorts them by their advice.
// It trusts its caller. Each pull request gets a check of its own.
package triage

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cordon/internal/check"
	"cordon/internal/check/request"
	"cordon/internal/check/source"
	"cordon/internal/host/store"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// Options says what to check, and how.
type Options struct {
	// Options has the repository as its target.
	check.Options
	Labels []string
	// Parallel is how many checks run at once.
	Parallel int
	// Version is cordon's. A report of another's is not used again.
	Version string
	// Check, if not nil, runs each check elsewhere.
	Check func(context.Context, request.Request) (*report.Report, error)
	// Progress is told, one call at a time, of the list and then of each item that is done.
	Progress func(done, total int, last *report.Triaged)
}

// Run returns the reports, the gravest first. Its errors are those of the listing, a bad call, and the end of ctx.
func Run(ctx context.Context, o Options) ([]report.Triaged, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	pulls, err := o.list(ctx)
	if err != nil {
		return nil, err
	}
	items := []report.Triaged{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(o.Parallel)
	o.Progress(0, len(pulls), nil)
	for _, pull := range pulls {
		group.Go(func() error {
			item := o.check(ctx, pull)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			items = append(items, item)
			o.Progress(len(items), len(pulls), &item)
			return nil
		})
	}
	err = group.Wait()
	slices.SortFunc(items, func(a, b report.Triaged) int {
		return cmp.Or(slices.Index(report.Advices, a.Advised())-slices.Index(report.Advices, b.Advised()), a.Source.PR-b.Source.PR)
	})
	return items, err
}

func (o Options) list(ctx context.Context) ([]source.OpenPull, error) {
	scratch, err := o.Store.NewScratch()
	if err != nil {
		return nil, err
	}
	defer func() { _ = scratch.Remove() }() // Or the next sweep does.
	from := o.Fetch(o.Source)
	from.Dir = scratch.Path()
	ctx, cancel := source.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	return source.OpenPulls(ctx, from, o.Labels)
}

// kept is a report in the cache.
type kept struct {
	Report *report.Report
	Made   time.Time
}

func (o Options) check(ctx context.Context, pull source.OpenPull) report.Triaged {
	one := o.Options
	one.Target, one.PR, one.Batch = pull.Target, pull.Number, true
	item := report.Triaged{Title: plain.Line(pull.Title, 200)}
	file := o.fileOf(one, pull.Head)
	if earlier := store.FindValue[kept](file); earlier != nil && !o.NoCache && stillHolds(ctx, one, earlier) {
		item.Report, item.Reused = earlier.Report, true
		return item
	}

	var err error
	switch {
	case ctx.Err() != nil:
		return item
	case o.Check != nil:
		item.Report, err = o.Check(ctx, one.Request)
	default:
		item.Report, err = check.Run(ctx, one)
	}
	if err != nil {
		item.Report = check.Abandoned(o.Engine, one.Fetch(one.Source), err)
	} else if !o.NoCache && isSettled(item.Report) {
		_ = store.KeepValue(o.fileOf(one, item.Source.Head), kept{item.Report, time.Now()}) // Or it is checked again.
	}
	item.Source.PR = pull.Number
	return item
}

// fileOf is where the report on a head is kept. The base's tip is not in the key: what counts is the commit that the head left it at.
func (o Options) fileOf(one check.Options, head string) string {
	if !source.OnServer(one.Target) {
		one.Target, _ = filepath.Abs(one.Target)
	}
	return o.Store.BaseResult(store.Key("triage", o.Version, one.Request, one.Services, one.Limits(), one.Audit, o.Check == nil, head))
}

// isSettled reports whether the same check would give the same answer, as it might not after a registry was down or a test was flaky.
func isSettled(r *report.Report) bool {
	c := r.Compare
	stillRed := c != nil && c.Tests.State == report.Told && c.Counts.AlreadyFailing > 0 && c.Counts.Flaky == 0
	return !r.Source.Merged && (r.Advised() != report.Unknown || stillRed) &&
		!slices.ContainsFunc(r.Dependencies, func(d report.Dependency) bool { return d.Lookup == report.LookupFailed })
}

// stillHolds scans the pull request again if its report is old, since a package may have been found to be malware.
func stillHolds(ctx context.Context, one check.Options, earlier *kept) bool {
	if time.Since(earlier.Made) < time.Hour {
		return true
	}
	now, _, err := check.Scan(ctx, one)
	unlocked := slices.ContainsFunc(earlier.Report.Dependencies, func(d report.Dependency) bool { return d.Introduced() && d.File == "" })
	return err == nil && !unlocked && !slices.ContainsFunc(now.Findings, func(f report.Finding) bool {
		return f.Level != report.LevelInfo && !slices.Contains(earlier.Report.Findings, f)
	})
}
