package check

import (
	"cmp"
	"context"
	"time"

	"cordon/internal/check/job"
	"cordon/internal/check/scan"
	"cordon/internal/check/verdict"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// Scan reads a pull request, and runs nothing. With no pull request it reads the whole commit. Its
// report has no verdict, and fails says that a finding is a danger or of a kind that FailOn names.
func Scan(ctx context.Context, options Options) (_ *report.Report, fails bool, _ error) {
	began := time.Now()
	if err := options.Validate(); err != nil {
		return nil, false, err
	}
	c := newChecker(options)
	c.onlyScans = true
	defer c.close()
	if err := c.open(ctx); err != nil {
		return nil, false, err
	}
	if c.alone() {
		c.warn("There is no pull request, so every file of the commit counts as new; name one with --pr, --head or --base.")
	}
	t := newTask()
	t.Job = job.Job{Settings: c.sharedSettings(), Access: c.trust().access}
	c.tasks = []*task{t}
	c.audited = c.startAudit(ctx)()

	decision, fails := verdict.OfScan(c.findingsEvidence())
	r := &report.Report{
		Schema: report.Schema, Advice: decision.Advice, Reason: report.Sentence("%s", decision.Reason), Findings: decision.Findings,
		Source: c.sourceReport(), Settings: c.settingsReport(), Stages: []report.Stage{c.fetchStage()},
		Dependencies: orEmpty(c.audited.dependencies), Audit: c.audited.sum, Warnings: orEmpty(plain.Union(c.warnings, sentences(c.audited.caveats))),
		InstallScripts: []string{}, Network: []report.Decision{}, Decoys: []report.Decoy{}, Artifacts: []string{}, SandboxDeleted: true,
		Durations: report.Durations{Audit: c.audited.took.Milliseconds(), Total: time.Since(began).Milliseconds()},
	}
	c.sanitize(r)
	return r, fails, context.Cause(ctx)
}

// scanCommits compares the commit with the one before the pull request. With no pull request, only `cordon scan` reads it, whole.
func scanCommits(ctx context.Context, c *checker) scan.Result {
	switch {
	case !c.alone():
		return scan.Commits(ctx, cmp.Or(c.diff().earlier, c.repo.Base), c.commit)
	case c.onlyScans:
		return scan.Commits(ctx, nil, c.commit)
	}
	return scan.Result{}
}
