package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"cordon/internal/check/request"
	"cordon/internal/report"
	"cordon/internal/report/render"
	"cordon/internal/server"
)

type checkOptions struct {
	Process
	request.Request
	machine server.Machine

	service         connection
	configFile, out string
	verbose, json   bool
	publish         publishOptions
}

// checker runs the check that the options describe, here or on a service. Its
// errors are bad input unless they are an exit.
type checker interface {
	plan(ctx context.Context) (*report.Plan, error)
	run(ctx context.Context, progress *progress) (*report.Report, error)
}

func newCheckCommand(p Process) *cobra.Command {
	o := &checkOptions{Process: p}
	cmd := &cobra.Command{
		Use:   "check TARGET",
		Short: "Install and test a commit in a sandbox",
		Long: `Install and test a commit in a sandbox, and report what happened.

TARGET is a path, a git URL, owner/repo#N, or a pull or merge request's URL.
Only committed files are checked. Every flag is also a variable: --no-audit is
CORDON_NO_AUDIT, and --github-token is GITHUB_TOKEN. With CORDON_URL the check
runs on that service, and the commits of a path are uploaded.

Exit codes: 0 passed, 1 failed, 2 bad call or input, 3 inconclusive.`,
		Example: "  cordon check jshttp/cookie#289\n  cordon check . --pr 12 --json",
		Args:    oneTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(cmd.Flags(), args[0]); err != nil {
				return err
			}
			if err := o.validateShell(); err != nil {
				return err
			}
			if err := o.refuseLocalFlags(cmd.Flags()); err != nil && o.service.url != "" {
				return err
			}
			if err := o.publish.validate(o.Fetch(o.machine.Source)); err != nil {
				return err
			}
			return o.run(cmd.Context())
		},
	}
	f := cmd.Flags()
	o.addRequestFlags(f, func(string) bool { return true })
	f.BoolVarP(&o.verbose, "verbose", "v", false, "show the commands' output as it comes")
	f.BoolVar(&o.json, "json", false, "print the report, alone, as JSON")
	f.StringVar(&o.out, "out", "", "write the reports, logs and artifacts into `FOLDER`")
	o.publish.addFlags(f)
	addMachineFlags(f, &o.machine)
	o.service.addFlags(f)
	return cmd
}

func (o *checkOptions) checker() (checker, error) {
	if o.service.url == "" {
		return newLocalCheck(o)
	}
	service, err := o.service.existing()
	return remoteCheck{o, service}, err
}

func (o *checkOptions) run(ctx context.Context) error {
	checker, err := o.checker()
	if err != nil {
		return err
	}
	if o.Plan {
		return o.printPlan(ctx, checker)
	}
	progress := &progress{screen: o.Stderr, verbose: o.verbose, out: outFolder(o.out)}
	if o.out != "" {
		if err := os.MkdirAll(o.out, 0o777); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		// Or a check that ends with no verdict would leave an earlier one's.
		progress.out.removeReport()
	}
	result, err := checker.run(ctx, progress)
	if err != nil {
		return err
	}
	if had := result.Engine.Limits.CPUs; had > 0 && had < o.CPUs {
		fmt.Fprintf(o.Stderr, "cordon: warning: --cpus %d was cut to %d, which is all that the host has\n", o.CPUs, had)
	}
	err = show(o, result, render.Text)
	if o.out != "" {
		err = errors.Join(err, progress.logErr, progress.out.saveReport(result), progress.out.saveViews(result))
	}
	if err != nil {
		return &exit{exitInconclusive, fmt.Errorf("writing the report: %w", err)}
	}
	if err := o.publish.send(ctx, o.Process, result); err != nil {
		return err
	}
	switch result.Verdict {
	case report.Passed:
		return nil
	case report.Failed:
		return &exit{code: exitFailed}
	default:
		return &exit{code: exitInconclusive}
	}
}

func (o *checkOptions) printPlan(ctx context.Context, checker checker) error {
	plan, err := checker.plan(ctx)
	if err != nil {
		return err
	} else if err := show(o, plan, render.Plan); err != nil {
		return &exit{exitInconclusive, err}
	}
	return nil
}

// show prints a result as text, or as JSON under --json.
func show[T any](o *checkOptions, result T, asText func(io.Writer, T, render.Style) error) error {
	if o.json {
		return render.JSON(o.Stdout, result)
	}
	return asText(o.Stdout, result, styleFor(o.Stdout))
}
