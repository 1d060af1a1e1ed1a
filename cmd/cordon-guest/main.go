// Command cordon-guest is the agent, the first process of every sandbox.
package main

import (
	"fmt"
	"os"

	"cordon/internal/guest/agent"
	"cordon/internal/wire"
)

func main() {
	if err := agent.Serve(wire.Duplex{ReadCloser: os.Stdin, WriteCloser: os.Stdout}); err != nil {
		fmt.Fprintln(os.Stderr, "cordon-guest:", err)
		os.Exit(1)
	}
}
