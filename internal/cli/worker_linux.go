package cli

import (
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/server"
)

func newWorkerCommand(p Process) *cobra.Command {
	w := new(server.Worker)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a service's checks, as Temporal hands them out",
		Long: `Run the checks of a "cordon serve --temporal", as Temporal hands them out.

It reports to CORDON_URL with the key in CORDON_API_KEY. On SIGTERM it takes no
more checks, and exits once those that it has are done.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if w.Fleet.Address != "" && w.Fleet.Dial == nil {
				return exitOnFailure(server.ExecFleet(p.Args), exitFailed)
			}
			w.Version = p.Version
			return exitOnFailure(w.Run(cmd.Context()), exitFailed)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	addServiceFlags(f, &w.URL, &w.Key)
	f.StringVar(&w.Name, "worker-name", "", "its `NAME` in lists and logs (default: HOST:PID)")
	limitFlag(f, &w.DrainFor, time.ParseDuration, "drain-timeout", "30m", "0s", "give unfinished checks back this `TIME` after SIGTERM")
	// A forge's token can write, so a worker has no flag for one, and never reads its variable.
	w.Log = addDaemonFlags(f, p, &w.Machine, &w.Fleet, &w.Slots)
	return cmd
}
