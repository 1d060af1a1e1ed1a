package cli

import (
	"context"
	"errors"

	"cordon/internal/check"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// localCheck runs in this process, and needs no service.
type localCheck struct {
	*checkOptions
	options check.Options
}

func newLocalCheck(o *checkOptions) (checker, error) {
	o.machine.Home = o.service.home
	options, _, err := o.machine.Open()
	options.Request = o.Request
	return localCheck{o, options}, exitOnFailure(err, exitInconclusive)
}

func (c localCheck) plan(ctx context.Context) (*report.Plan, error) {
	plan, err := check.Plan(ctx, c.options)
	if _, bad := errors.AsType[check.InputError](err); err != nil && !bad {
		err = &exit{exitInconclusive, err}
	}
	return plan, err
}

func (c localCheck) run(ctx context.Context, progress *progress) (*report.Report, error) {
	c.options.Observer = progress
	if progress.out != "" {
		c.options.Keep = progress.out.keep
	}
	if c.Shell {
		c.options.Shell = func(ctx context.Context, _ string, box *sandbox.Sandbox, command sandbox.Command) error {
			progress.announceShell()
			return c.runShell(ctx, box, command)
		}
	}
	return check.Run(ctx, c.options)
}
