// Command cordon-runsc is gVisor's runtime, built from its Go module. It is a
// program of its own so that cordon links and starts quickly, and so that an
// official release can take its place.
package main

import (
	"gvisor.dev/gvisor/runsc/cli/maincli"

	"cordon/internal/sandbox/engine/gvisor/watch/sink"
)

func main() {
	sink.Register()
	maincli.Main()
}
