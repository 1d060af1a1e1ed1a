package microvm

import (
	"context"
	_ "embed"
	"os/exec"
)

//go:embed setup.sh
var setupScript string

// Setup returns the command that installs QEMU and the guest's kernel from the host's distribution.
func Setup(ctx context.Context) *exec.Cmd {
	return exec.CommandContext(ctx, "/bin/sh", "-c", setupScript, "cordon setup", kernelFolder)
}
