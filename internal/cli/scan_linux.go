package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/check"
	"cordon/internal/report/render"
)

func newScanCommand(p Process) *cobra.Command {
	o := &checkOptions{Process: p}
	cmd := &cobra.Command{
		Use:   "scan TARGET",
		Short: "Read a pull request for what would attack its reviewer, and run nothing",
		Long: `Read a pull request for code that runs by itself or is hidden, risky workflows,
and suspect dependencies. It runs nothing, needs no sandbox, and is part of every check.

Exit codes: 0 no danger, 1 a danger or a finding that --fail-on names,
2 bad call or input, 3 the pull request could not be read.`,
		Example: "  cordon scan jshttp/cookie#289",
		Args:    oneTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(cmd.Flags(), args[0]); err != nil {
				return err
			}
			options, err := o.onThisMachine()
			if err != nil {
				return err
			}
			result, fails, err := check.Scan(cmd.Context(), options)
			if err == nil {
				err = show(o, result, render.Scan)
			}
			if err == nil && fails {
				return &exit{code: exitFailed}
			}
			return unlessInput(err)
		},
	}
	f := cmd.Flags()
	o.addRequestFlags(f, among("pr head base trust no-audit no-cache fail-on accept private-packages public-packages"))
	f.BoolVar(&o.json, "json", false, "print the report, alone, as JSON")
	addAuditFlags(f, &o.machine)
	f.StringVar(&o.service.home, "home", "", homeUsage)
	return cmd
}
