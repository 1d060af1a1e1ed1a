package cli

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"cordon/internal/api/client"
	"cordon/internal/server"
)

// connection says which service a command calls.
type connection struct {
	url, key, home string
}

func (c *connection) addFlags(f *pflag.FlagSet) {
	addServiceFlags(f, &c.url, &c.key)
	f.StringVar(&c.home, "home", "", homeUsage)
}

func addServiceFlags(f *pflag.FlagSet, url, key *string) {
	f.StringVar(url, "url", "", "the `URL` of a service, in place of this machine's own")
	f.StringVar(key, "api-key", "", "that service's `KEY`; prefer the variable")
}

// connect starts the user's own service if none is named and none runs.
func (c *connection) connect(ctx context.Context) (*client.Client, error) {
	service, err := c.existing()
	if errors.Is(err, server.ErrNoService) {
		return server.Start(ctx, c.home)
	}
	return service, err
}

// keeper starts a service only if it would find something saved, and so may return server.ErrNoService.
func (c *connection) keeper(ctx context.Context) (*client.Client, error) {
	service, err := c.existing()
	if errors.Is(err, server.ErrNoService) && server.AnythingSaved(c.home) {
		return server.Start(ctx, c.home)
	}
	return service, err
}

// existing starts none, and so may return server.ErrNoService.
func (c *connection) existing() (*client.Client, error) {
	if c.url != "" {
		return client.New(c.url, c.key)
	}
	return server.Dial(c.home)
}
