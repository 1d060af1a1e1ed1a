package cli

import (
	"context"

	"github.com/spf13/pflag"

	"cordon/internal/rest"
)

// hooksOptions is the part of serve that takes a forge's events.
type hooksOptions struct{}

func (*hooksOptions) addFlags(*pflag.FlagSet) {}

// start is called once c.queue is open, and before it runs any check. stop is called before it closes.
func (*hooksOptions) start(*serveOptions, *checksOptions, *rest.Server) (stop func(), err error) {
	return func() {}, nil
}

// readToken is the queue's Config.ReadToken.
func (*hooksOptions) readToken(context.Context, string) (string, error) { return "", nil }
