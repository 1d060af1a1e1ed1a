//go:build !linux

package cli

import "github.com/spf13/cobra"

func newBackupCommand(Process) *cobra.Command {
	return linuxOnly("backup", "Copy the service's records, keys, checks, snapshots and volumes")
}
