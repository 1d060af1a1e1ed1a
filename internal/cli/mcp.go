package cli

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/api/mcp"
	"cordon/internal/check/source"
)

func newMCPCommand(p Process) *cobra.Command {
	var service connection
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer sandboxes and checks to an agent, over MCP",
		Long: `Offer sandboxes and checks to an agent, over MCP on standard input and output.

The tools call the service at CORDON_URL, or else this user's own, which is
started when a tool needs it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tools := mcp.New(p.Version, service.connect)
			tools.Prepare = uploadPath
			if service.url == "" {
				tools = mcp.New(p.Version, func(ctx context.Context) (*client.Client, error) { return service.connectAlike(ctx, p.Version) })
				tools.Prepare = resolvePath
				tools.CheckService = func(ctx context.Context, c *client.Client) error { return sameSettings(ctx, c, p.Version) }
			}
			return tools.Run(cmd.Context(), p.Stdin, p.Stdout)
		},
	}
	service.addFlags(cmd.Flags())
	return cmd
}

// resolvePath is for the local service, whose working folder is not the agent's.
func resolvePath(_ context.Context, _ *client.Client, req *api.CreateCheck) (err error) {
	req.Target = source.WithNumber(req.Target, req.PR)
	if !source.OnServer(req.Target) && !strings.HasPrefix(req.Target, "file://") {
		req.Target, err = filepath.Abs(req.Target)
	}
	return err
}

// uploadPath sends the commits of a target on this machine, as `cordon check` does.
func uploadPath(ctx context.Context, service *client.Client, req *api.CreateCheck) (err error) {
	req.Target = source.WithNumber(req.Target, req.PR)
	err = uploadIfLocal(ctx, service, req, source.Request{}.WithToken(req.GitToken), &progress{screen: io.Discard})
	if end, ok := errors.AsType[*exit](err); ok {
		return end.cause
	} else if _, bad := errors.AsType[*source.InputError](err); bad {
		return api.Errorf(api.Invalid, "%v", err)
	}
	return err
}
