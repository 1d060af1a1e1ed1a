package source

import (
	"os/exec"
	"strconv"
	"syscall"
)

// tieToParent makes git die with cordon, and git's whole process group die with the context.
// The group is a session too: with no terminal, ssh fails rather than waits for an answer.
func tieToParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// guard ends a process group if cordon dies before release is called. The parent-death signal reaches git alone,
// and would leave its transport waiting on the server. The guard is a shell that reads a pipe which only cordon holds.
func guard(group int) (release func()) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$0"`, strconv.Itoa(group))
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
