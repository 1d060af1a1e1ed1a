package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"cordon/internal/check"
	"cordon/internal/check/source"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// localCheck runs in this process, and needs no service.
type localCheck struct {
	*checkOptions
	options check.Options
}

func newLocalCheck(o *checkOptions) (checker, error) {
	options, err := o.onThisMachine()
	return localCheck{o, options}, err
}

func (o *checkOptions) onThisMachine() (check.Options, error) {
	o.machine.Home = o.service.home
	options, _, err := o.machine.Open()
	options.Request = o.Request
	return options, exitOnFailure(err, exitInconclusive)
}

// unlessInput makes an error inconclusive, unless the call or the input is at fault.
func unlessInput(err error) error {
	_, inCheck := errors.AsType[check.InputError](err)
	_, inSource := errors.AsType[*source.InputError](err)
	if err == nil || inCheck || inSource {
		return err
	}
	return &exit{exitInconclusive, err}
}

// among returns a test for some flags, which are given between spaces.
func among(flags string) func(string) bool {
	return func(flag string) bool { return slices.Contains(strings.Fields(flags), flag) }
}

func (c localCheck) plan(ctx context.Context) (*report.Plan, error) {
	plan, err := check.Plan(ctx, c.options)
	return plan, unlessInput(err)
}

func (c localCheck) run(ctx context.Context, progress *progress) (*report.Report, error) {
	c.options.Observer = progress
	if progress.out != "" {
		c.options.Keep = progress.out.keep
	}
	if c.Shell {
		c.options.Shell = func(ctx context.Context, _ string, box *sandbox.Sandbox, command sandbox.Command) error {
			progress.announceShell()
			_, err := c.runShell(ctx, box, command)
			return err
		}
	}
	return check.Run(ctx, c.options)
}
