package cli

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"cordon/internal/api/client"
)

// connection says which service a command calls.
type connection struct {
	url, key, home string
}

// errNoService means that no local service runs, and that none was to be started.
var errNoService = errors.New("no service is running")

func (c *connection) addFlags(f *pflag.FlagSet) {
	f.StringVar(&c.url, "url", "", "use the service at this `URL` instead of this machine's")
	f.StringVar(&c.key, "api-key", "", "that service's `KEY`; prefer the variable, which other users cannot see")
	f.StringVar(&c.home, "home", "", homeUsage)
}

// connect starts the user's own service if none is named and none runs.
func (c *connection) connect(ctx context.Context) (*client.Client, error) {
	service, err := c.existing(ctx)
	if errors.Is(err, errNoService) {
		return startLocalService(ctx, c.home)
	}
	return service, err
}

// keeper starts a service only if it would find something saved, and so may return errNoService.
func (c *connection) keeper(ctx context.Context) (*client.Client, error) {
	service, err := c.existing(ctx)
	if errors.Is(err, errNoService) && anythingSaved(c.home) {
		return startLocalService(ctx, c.home)
	}
	return service, err
}

// existing starts none, and so may return errNoService.
func (c *connection) existing(ctx context.Context) (*client.Client, error) {
	if c.url != "" {
		return client.New(c.url, c.key)
	}
	return localService(ctx, c.home)
}
