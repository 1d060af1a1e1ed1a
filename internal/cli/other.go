//go:build !linux

package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/server"
)

func hostCommands(Process) (all []*cobra.Command) {
	for _, name := range []string{"doctor", "setup", "gc", "backup", "serve", "worker"} {
		all = append(all, &cobra.Command{
			Use: name, Short: "(Linux only)", DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error { return server.ErrNeedsLinux },
		})
	}
	return all
}

func newLocalCheck(*checkOptions) (checker, error) { return nil, server.ErrNeedsLinux }
