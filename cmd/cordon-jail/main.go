// Command cordon-jail is the first process of the namespaces that an engine runs in.
package main

import (
	"fmt"
	"os"

	"cordon/internal/sandbox/engine/jail"
)

func main() {
	if err := jail.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "cordon-jail:", err)
		os.Exit(1)
	}
}
