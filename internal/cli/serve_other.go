//go:build !linux

package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"cordon/internal/api/client"
)

var errNeedsLinux = errors.New("sandboxes run on Linux; set CORDON_URL and CORDON_API_KEY to a service there, such as one in Lima or WSL 2")

func localService(context.Context, string) (*client.Client, error) { return nil, errNeedsLinux }

func startLocalService(context.Context, string) (*client.Client, error) { return nil, errNeedsLinux }

func anythingSaved(string) bool { return false }

func newServeCommand(Process) *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Serve sandboxes and checks over REST and MCP (Linux only)", DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return errNeedsLinux },
	}
}
