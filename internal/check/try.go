package check

import (
	"context"
	"errors"
	"fmt"

	"cordon/internal/check/job"
	"cordon/internal/check/verdict"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/engine"
)

// Try installs and builds a commit, and then gives its sandbox to options.Shell, offline. It runs no test and no base.
// The observer is warned of what the scan finds.
func Try(ctx context.Context, options Options) error {
	if err := options.Validate(); err != nil {
		return err
	} else if err := engine.Preflight(options.Engine); err != nil {
		return fmt.Errorf("no sandbox can start on this machine: %w", err)
	}
	c := newChecker(options)
	c.onlyTries = true
	defer c.close()
	if err := c.prepare(ctx); err != nil {
		return err
	}
	t := c.tasks[0]
	if t.err != nil {
		return inJob(t.Name, t.err)
	} else if len(c.tasks) > 1 {
		c.warn("Of the project's %d jobs, this is %s; choose another with --job.", len(c.tasks), t.Name)
	}
	if scanned, _ := verdict.OfScan(c.findingsEvidence()); scanned.Advice != "" {
		c.warn("The scan's advice is %s: %s.", scanned.Advice, scanned.Reason)
	}
	for _, warning := range c.ownWarnings() {
		c.Observer.Warned(warning)
	}

	used := false
	run := c.run(ctx, t.plan, job.Options{Observer: c.Observer, Instead: func(ctx context.Context, stage string, box *sandbox.Sandbox, command sandbox.Command) error {
		used = true
		return c.Shell(ctx, stage, box, command)
	}})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case run.Canary.Found:
		return errors.New(verdict.Leak(run.Canary).Reason)
	case used:
		return run.Err
	}
	return errors.New(verdict.OfRun(run).Reason)
}
