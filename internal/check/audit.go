package check

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cordon/internal/check/audit"
	"cordon/internal/check/settings"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// auditGrace is how long a finished check waits for look-ups when the pull request brings in no dependency.
const auditGrace = 10 * time.Second

// audited is what the audit leaves.
type audited struct {
	dependencies []report.Dependency
	sum          report.Audit
	// gaps say why dependencies may be missing from the list.
	gaps, caveats []string
	// unread is as in verdict.Audit.
	unread []string
	took   time.Duration
}

// startAudit runs the audit beside the tasks. end is for when those have ended.
func (c *checker) startAudit(ctx context.Context) (end func() audited) {
	lookups, stop := context.WithCancelCause(ctx)
	a := &auditor{checker: c, lookups: lookups, anonymous: mirror.New(c.Network, nil)}
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.audit(ctx)
	}()
	return func() audited {
		defer stop(nil)
		for _, t := range c.tasks {
			close(t.served)
			close(t.baseServed)
		}
		if c.Audit.Timeout == 0 && c.Audit.OfflineDir == "" {
			defer time.AfterFunc(auditGrace, func() {
				if a.bringsNothing.Load() {
					stop(errors.New("the check ended"))
				}
			}).Stop()
		}
		<-done
		return a.audited
	}
}

func (a *auditor) audit(ctx context.Context) {
	defer a.anonymous.Close()
	a.inventory(ctx)
	a.examine(ctx, a.tasks[0].Settings)
	if a.addUnlisted(ctx) {
		a.examine(ctx, a.tasks[0].Settings)
	}
}

// examine looks up what the projects hold.
func (a *auditor) examine(whole context.Context, chosen settings.Settings) {
	began := time.Now()
	a.dependencies = a.compare()
	a.bringsNothing.Store(!slices.ContainsFunc(a.dependencies, report.Dependency.Introduced))
	var sources []string
	if a.NoAudit {
		for i, d := range a.dependencies {
			if audit.Pending(d) {
				a.dependencies[i].Lookup, a.dependencies[i].LookupReason = report.LookupSkipped, noAudit
			}
		}
	} else {
		options := a.Audit
		if !a.NoCache {
			options.CacheDir = a.Store.AuditCache()
		}
		ctx, cancel := options.WithTimeout(a.lookups)
		defer cancel()
		// Beside the look-ups, so that a slow registry takes none of their time.
		var learning sync.WaitGroup
		learning.Go(func() {
			for _, p := range a.projects {
				a.learnReleases(whole, p)
			}
		})
		if options.OfflineDir == "" {
			a.withholdPrivate(ctx, chosen)
		}
		sources = append(audit.Look(ctx, options, a.dependencies), audit.LookPrivately(whole, options, a.dependencies)...)
		learning.Wait()
		a.updateFlags()
		a.noteReleases()
	}
	audit.NoteNames(a.dependencies)
	audit.Sort(a.dependencies)
	a.sum = audit.Sum(a.dependencies, sources, slices.Concat(a.gaps, a.unread))
	if a.NoAudit {
		a.sum.State, a.sum.Reason = report.AuditSkipped, noAudit
	}
	a.sum.Reason = report.Sentence("%s", a.sum.Reason)
	a.took += time.Since(began)
}

// updateFlags takes in what was learned of install scripts, which changes nothing else of an entry.
func (a *auditor) updateFlags() {
	id := func(d report.Dependency) [5]string {
		return [5]string{d.Ecosystem, d.Name, d.Version, d.Source, string(d.Change)}
	}
	flags := map[[5]string][]report.Flag{}
	for _, d := range a.compare() {
		flags[id(d)] = plain.Union(flags[id(d)], d.Flags)
	}
	for i, d := range a.dependencies {
		learnt := slices.DeleteFunc(d.Flags, func(f report.Flag) bool { return f == report.NewInstallScript })
		a.dependencies[i].Flags = plain.Union(flags[id(d)], learnt)
	}
}

const noAudit = "--no-audit was given"
