package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// hostCommands act on this machine, and so need Linux.
func hostCommands(p Process) []*cobra.Command {
	return []*cobra.Command{
		newScanCommand(p), newTriageCommand(p), newTryCommand(p),
		newDoctorCommand(p), newSetupCommand(p), newGCCommand(p), newBackupCommand(p), newServeCommand(p), newWorkerCommand(p),
	}
}

// sayIfLocalOnly is for the commands that no service offers.
func sayIfLocalOnly(p Process, command string) {
	if os.Getenv("CORDON_URL") != "" {
		fmt.Fprintf(p.Stderr, "cordon: %s acts on this machine, not on the service at CORDON_URL; for that, run it there\n", command)
	}
}
