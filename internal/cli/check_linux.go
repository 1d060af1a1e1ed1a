package cli

import (
	"context"
	"errors"

	"cordon/internal/check"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// localCheck runs in this process, and needs no service.
type localCheck struct {
	*checkOptions
	options check.Options
}

// newLocalCheck chooses the parts that the check runs on.
func newLocalCheck(o *checkOptions) (checker, error) {
	state, err := store.Open(o.service.home)
	if err != nil {
		return nil, err
	}
	engines, err := o.engine.open(o.service.home, exitInconclusive)
	if err != nil {
		return nil, err
	}
	return localCheck{o, check.Options{
		Request: o.Request, Source: o.machine, Audit: o.audit, Model: o.model,
		Engine: engines[0], Store: state, Network: hostnet.System{},
	}}, nil
}

func (c localCheck) plan(ctx context.Context) (*report.Plan, error) {
	plan, err := check.Plan(ctx, c.options)
	if _, bad := errors.AsType[check.InputError](err); err != nil && !bad {
		err = &exit{exitInconclusive, err}
	}
	return plan, err
}

func (c localCheck) run(ctx context.Context, progress *progress) (*report.Report, error) {
	if c.options.Observer = progress; progress.out != "" {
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
