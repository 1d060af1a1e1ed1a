package check

import (
	"context"
	"errors"
	"sync"
	"time"

	"cordon/internal/check/audit"
	"cordon/internal/check/settings"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// auditGrace is how long a finished check waits for look-ups that cannot change its verdict.
const auditGrace = 10 * time.Second

// startAudit runs the audit beside the jobs. end takes their outcome, puts the
// audit in the report, and returns the check's outcome.
func (r *run) startAudit(ctx context.Context, jobs []*job) (end func(outcome error) error) {
	lookups, stop := context.WithCancelCause(ctx)
	a := &auditor{run: r, lookups: lookups, anonymous: mirror.New(r.Network, nil)}
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.audit(ctx, jobs)
	}()
	return func(outcome error) error {
		defer stop(nil)
		for _, j := range jobs {
			close(j.plan.served)
		}
		if !r.failsOn(settings.FailOnAdvisory) && r.Audit.Timeout == 0 && r.Audit.OfflineDir == "" {
			defer time.AfterFunc(auditGrace, func() { stop(errors.New("the check ended")) }).Stop()
		}
		<-done
		r.report.Dependencies, r.report.Audit, r.report.Durations.Audit = a.dependencies, a.sum, a.took.Milliseconds()
		r.warnAll(a.warnings)
		if !r.failsOn(settings.FailOnAdvisory) {
			return outcome
		}
		return r.failOnAdvisory(outcome, a.gaps)
	}
}

func (a *auditor) audit(ctx context.Context, jobs []*job) {
	defer a.anonymous.Close()
	a.inventory(ctx, jobs)
	a.examine(jobs[0].plan.settings)
	if a.addUnlisted(ctx, jobs) {
		a.examine(jobs[0].plan.settings)
	}
}

// examine looks up what the projects hold.
func (a *auditor) examine(chosen settings.Settings) {
	began := time.Now()
	a.dependencies = a.compare()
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
				a.learnScripts(p)
			}
		})
		if options.OfflineDir == "" {
			a.withholdPrivate(ctx, chosen)
		}
		sources = audit.Look(ctx, options, a.dependencies)
		learning.Wait()
		a.updateFlags()
	}
	audit.Sort(a.dependencies)
	if a.sum = audit.Sum(a.dependencies, sources, a.gaps); a.NoAudit {
		a.sum.State, a.sum.Reason = report.AuditSkipped, noAudit
	}
	a.sum.Reason = plain.Line(a.sum.Reason, maxSentence)
	a.took += time.Since(began)
}

// updateFlags takes in what was learned of install scripts, which changes nothing else of an entry.
func (a *auditor) updateFlags() {
	id := func(d report.Dependency) [5]string {
		return [5]string{d.Ecosystem, d.Name, d.Version, d.Source, string(d.Change)}
	}
	flags := map[[5]string][]report.Flag{}
	for _, d := range a.compare() {
		flags[id(d)] = union(flags[id(d)], d.Flags)
	}
	for i, d := range a.dependencies {
		a.dependencies[i].Flags = flags[id(d)]
	}
}

const noAudit = "--no-audit was given"
