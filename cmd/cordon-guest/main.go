// Command cordon-guest is the agent, the first process of every sandbox.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"cordon/internal/sandbox/engine/microvm/boot"
	"cordon/internal/sandbox/guest/agent"
	"cordon/internal/sandbox/wire"
)

func main() {
	if os.Args[0] == agent.LimitedName {
		fmt.Fprintln(os.Stderr, agent.RunLimited(os.Args[1:]))
		os.Exit(126)
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "cordon-guest:", err)
		os.Exit(1)
	}
}

func serve() error {
	if boot.Needed() {
		stream, root, err := boot.Run()
		if err != nil {
			return err
		}
		return agent.Serve(stream, root)
	}
	var root wire.Root
	_ = json.Unmarshal([]byte(os.Args[len(os.Args)-1]), &root) // Serve refuses to run outside a sandbox.
	return agent.Serve(wire.Duplex{ReadCloser: os.Stdin, WriteCloser: os.Stdout}, root)
}
