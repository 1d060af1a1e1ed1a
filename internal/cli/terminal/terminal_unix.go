//go:build unix

package terminal

import (
	"io"
	"os"
	"os/signal"
	"syscall"
)

func sizeChanges() (<-chan os.Signal, func()) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	return changes, func() { signal.Stop(changes) }
}

func obeyEscapes(io.Writer) (restore func()) { return func() {} }
