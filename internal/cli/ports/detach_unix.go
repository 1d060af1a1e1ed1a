//go:build unix

package ports

import "syscall"

// Detached lets a process outlive the terminal of the one that starts it.
var Detached = &syscall.SysProcAttr{Setsid: true}
