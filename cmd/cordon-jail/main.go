// Command cordon-jail is the first process of the namespaces that gVisor runs in.
package main

import (
	"fmt"
	"os"

	"cordon/internal/engine/gvisor/jail"
)

func main() {
	if err := jail.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "cordon-jail:", err)
		os.Exit(1)
	}
}
