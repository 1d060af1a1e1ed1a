package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/mcp"
)

func newMCPCommand(p Process) *cobra.Command {
	var service connection
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer sandboxes and checks to an agent, over MCP on standard input and output",
		Long: `Offer sandboxes and checks to an agent, over MCP on standard input and output.

The tools call the service at CORDON_URL, or else this user's own, which is
started when a tool needs it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return mcp.New(p.Version, service.connect).Run(cmd.Context(), p.Stdin, p.Stdout)
		},
	}
	service.addFlags(cmd.Flags())
	return cmd
}
