//go:build !linux

package cli

import "github.com/spf13/cobra"

func newWorkerCommand(Process) *cobra.Command {
	return linuxOnly("worker", "Run a service's checks, as Temporal hands them out")
}

func becomeFleet(Process, *cobra.Command) error { return nil }
