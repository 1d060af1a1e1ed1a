// Command cordon-fleet is cordon with Temporal's SDK linked in, which would slow the start
// of every check. cordon turns into it for `worker` and for `serve --temporal`.
package main

import (
	"os"

	"cordon/cmd/cordon-fleet/temporal"
	"cordon/internal/cli"
)

// version is set by the Makefile.
var version = "unknown"

func main() {
	os.Exit(cli.Main(cli.Process{Args: os.Args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Version: version, DialTemporal: temporal.Dial}))
}
