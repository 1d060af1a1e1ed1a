// Command gvisor_sentry is gVisor's kernel. cordon-runsc looks for it under
// this name in the gvisor-bin folder beside itself.
package main

import (
	"os"
	"slices"
	"strings"

	"gvisor.dev/gvisor/runsc/cli"
	"gvisor.dev/gvisor/runsc/cmd/sentry/sentrycmd"
	"gvisor.dev/gvisor/runsc/cmd/util"
	"gvisor.dev/gvisor/runsc/gvisorbinaries"

	"cordon/internal/sandbox/engine/gvisor/layout"
	"cordon/internal/sandbox/engine/gvisor/watch/sink"
)

func main() {
	// runsc takes the machine's size from a cgroup that it manages, and it
	// manages none here. Without these flags the guest would see all the host's
	// cores and memory, and test runners would size their pools by them.
	if flags, err := os.ReadFile(layout.BootFlags); err == nil && slices.Contains(os.Args, "boot") {
		os.Args = slices.Insert(os.Args, len(os.Args)-1, strings.Fields(string(flags))...)
	}
	sink.Register()
	cli.Run(&gvisorbinaries.GvisorSentry, map[util.SubCommand]string{
		new(sentrycmd.Boot):   "",
		new(sentrycmd.Umount): "",
	}, nil)
}
