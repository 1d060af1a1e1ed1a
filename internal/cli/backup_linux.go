package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/host/store"
	"cordon/internal/service/backup"
)

func newBackupCommand(p Process) *cobra.Command {
	var home string
	cmd := &cobra.Command{
		Use:   "backup FOLDER",
		Short: "Copy the service's records, keys, checks, snapshots and volumes",
		Long: `Copy the service's records, keys, checks, snapshots and volumes into a new folder.

It is safe while the service runs. The copy holds secrets, and no caches. To
restore it, start the service with that folder as CORDON_HOME.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			sayIfLocalOnly(p, "backup")
			state, err := store.Open(home)
			if err != nil {
				return err
			} else if err := backup.Make(cmd.Context(), state, args[0]); err != nil {
				return failure(fmt.Errorf("no backup was made: %w", err))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&home, "home", "", homeUsage)
	return cmd
}
