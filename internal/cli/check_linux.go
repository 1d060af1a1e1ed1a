package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cordon/internal/check"
	"cordon/internal/engine/gvisor"
	"cordon/internal/hostnet"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/store"
)

// localCheck runs in this process, and needs no service.
type localCheck struct {
	*checkOptions
	options check.Options
}

// newLocalCheck chooses the parts that the check runs on.
func newLocalCheck(o *checkOptions) (checker, error) {
	programs, err := programsDir()
	if err != nil {
		return nil, &exit{exitInconclusive, err}
	}
	options := check.Options{
		Source: o.Source, ConfigFile: o.ConfigFile, Flags: o.Flags, Jobs: o.Jobs, Merge: o.Merge,
		NoAudit: o.NoAudit, NoCache: o.NoCache, FailOn: o.FailOn, Audit: o.Audit, Model: o.Model,
		Engine: gvisor.Engine{Programs: programs, Runsc: o.runsc}, Network: hostnet.System{},
	}
	if !strings.EqualFold(o.engine, options.Engine.Name()) {
		return nil, fmt.Errorf("this release has no engine %q; use gvisor", o.engine)
	}
	options.Store, err = store.Open(o.service.home)
	return localCheck{o, options}, err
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
	if c.shell {
		c.options.Shell = func(ctx context.Context, _ string, box *sandbox.Sandbox, command sandbox.Command) error {
			progress.announceShell()
			return c.runShell(ctx, box, command)
		}
	}
	return check.Run(ctx, c.options)
}
