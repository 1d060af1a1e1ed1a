package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"cordon/internal/check/doctor"
	"cordon/internal/host/hostnet"
	"cordon/internal/plain"
	"cordon/internal/report/render"
	"cordon/internal/server"
)

func newDoctorCommand(p Process) *cobra.Command {
	var (
		engine  server.Engines
		options = doctor.Options{Network: hostnet.System{}}
		json    bool
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what cordon needs of this machine, and print each remedy",
		Long: `Check what cordon needs of this machine, and print each remedy.

It boots a throwaway sandbox, reaches no network and changes no setting.

Exit codes: 0 a check can run, perhaps with warnings; 1 none can.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			sayIfLocalOnly(p, "doctor")
			engines, err := engine.Open(options.Home)
			if err != nil {
				return exitOnFailure(err, exitFailed)
			}
			options.Engine = engines[0]
			found := doctor.Run(cmd.Context(), options)
			if err := context.Cause(cmd.Context()); err != nil {
				return err
			}
			if json {
				err = render.JSON(p.Stdout, found)
			} else {
				printFindings(p.Stdout, found)
			}
			if err != nil || !found.Ready {
				return &exit{exitFailed, err}
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.BoolVar(&json, "json", false, "print the findings as JSON")
	addEngineFlags(f, &engine)
	f.StringVar(&options.Home, "home", "", homeUsage)
	return cmd
}

// printFindings wraps no line, so that a remedy can be pasted into a shell.
func printFindings(w io.Writer, found *doctor.Report) {
	for _, f := range found.Needs {
		fmt.Fprintf(w, "%-11s %-8s %s\n", f.Name, f.Status, plain.Line(f.Detail, 2000))
		if f.Remedy != "" {
			fmt.Fprintf(w, "%11s %-8s %s\n", "", "remedy", plain.Text(f.Remedy))
		}
	}
	if found.Ready {
		fmt.Fprintln(w, "\nThis machine can run a check.")
	} else {
		fmt.Fprintln(w, "\nThis machine cannot run a check yet.")
	}
}
