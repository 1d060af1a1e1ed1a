package cli

import (
	"github.com/spf13/pflag"

	"cordon/internal/rest"
	"cordon/internal/service"
)

// checksOptions is the part of serve that queues checks.
type checksOptions struct{}

func (*checksOptions) addFlags(*pflag.FlagSet) {}

// start opens the queue and adds its routes. stop returns once no check runs.
func (*checksOptions) start(*serveOptions, *service.Sandboxes, *rest.Server) (stop func(), err error) {
	return func() {}, nil
}

// busy reports whether a check is queued or running.
func (*checksOptions) busy() bool { return false }
