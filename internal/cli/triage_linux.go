package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/check/request"
	"cordon/internal/check/triage"
	"cordon/internal/report"
	"cordon/internal/report/render"
)

func newTriageCommand(p Process) *cobra.Command {
	o := &checkOptions{Process: p}
	all := triage.Options{Version: p.Version}
	cmd := &cobra.Command{
		Use:   "triage TARGET",
		Short: "Check every open pull request, and list them with the dangerous first",
		Long: `Check every open pull request, and list them with the dangerous first.

TARGET is owner/repo, a repository's URL, or a clone of it. A second run checks
only the heads that have moved. With CORDON_URL the checks run on that service.

Exit codes: 0 all passed, 1 some failed, 2 bad call or input,
3 none failed and some were inconclusive.`,
		Example: "  cordon triage jshttp/cookie\n  cordon triage . --label dependencies --json",
		Args:    oneTarget,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := o.complete(cmd.Flags(), args[0]); err != nil {
				return err
			} else if err := o.refuseLocalFlags(cmd.Flags()); err != nil && o.service.url != "" {
				return err
			} else if all.Parallel < 1 {
				return errors.New("--parallel takes a number from 1 up")
			}
			all.Options, err = o.onThisMachine()
			if err != nil {
				return err
			}
			return o.triage(cmd.Context(), all)
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&all.Labels, "label", nil, "only the pull requests that have `LABEL`")
	f.IntVar(&all.Parallel, "parallel", min(max(runtime.NumCPU()/2, 2), 8), "run `N` checks at once")
	f.Lookup("parallel").DefValue = "one for every two CPUs, from 2 to 8"
	ofOne := among("pr head plan shell artifacts")
	o.addRequestFlags(f, func(flag string) bool { return !ofOne(flag) })
	f.BoolVar(&o.json, "json", false, "print the reports, alone, as JSON")
	addMachineFlags(f, &o.machine)
	o.service.addFlags(f)
	return cmd
}

func (o *checkOptions) triage(ctx context.Context, all triage.Options) error {
	if o.service.url != "" {
		service, err := o.service.existing()
		if err != nil {
			return err
		}
		all.Check = func(ctx context.Context, req request.Request) (*report.Report, error) {
			one := *o
			one.Request = req
			result, err := remoteCheck{&one, service}.run(ctx, &progress{screen: io.Discard})
			if end, ok := errors.AsType[*exit](err); ok {
				err = end.cause
			}
			return result, err
		}
	}
	all.Progress = func(done, total int, last *report.Triaged) {
		if last != nil {
			fmt.Fprintln(o.Stderr, render.TriagedLine(done, total, *last, styleFor(o.Stderr)))
		} else if total > 0 {
			fmt.Fprintf(o.Stderr, "Checking %s, %d at a time.\n", report.Count(total, "pull request", "pull requests"), min(total, all.Parallel))
		}
	}
	items, err := triage.Run(ctx, all)
	switch {
	case err != nil:
	case o.json:
		err = render.JSON(o.Stdout, map[string]any{"items": items})
	default:
		err = render.Triage(o.Stdout, items, styleFor(o.Stdout))
	}
	has := func(verdict report.Verdict) bool {
		return slices.ContainsFunc(items, func(item report.Triaged) bool { return item.Verdict == verdict })
	}
	switch {
	case err != nil:
		return unlessInput(err)
	case has(report.Failed):
		return &exit{code: exitFailed}
	case has(report.Inconclusive):
		return &exit{code: exitInconclusive}
	}
	return nil
}
