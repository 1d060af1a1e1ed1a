// Command cordon-guest is the agent, the first process of every sandbox.
package main

import (
	"fmt"
	"os"

	"cordon/internal/guest/agent"
	"cordon/internal/wire"
)

func main() {
	if os.Args[0] == agent.LimitedName {
		fmt.Fprintln(os.Stderr, agent.RunLimited(os.Args[1:]))
		os.Exit(126)
	}
	if err := agent.Serve(wire.Duplex{ReadCloser: os.Stdin, WriteCloser: os.Stdout}); err != nil {
		fmt.Fprintln(os.Stderr, "cordon-guest:", err)
		os.Exit(1)
	}
}
