package ports

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// Detached lets a process outlive the console of the one that starts it.
var Detached = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
