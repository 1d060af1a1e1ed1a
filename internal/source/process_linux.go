package source

import (
	"os/exec"
	"syscall"
)

// tieToParent makes git die with cordon, and git's whole process group die with the context.
// The group is a session too: with no terminal, ssh fails rather than waits for an answer.
func tieToParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
