package terminal

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// sizeChanges polls, since Windows has no signal for it.
func sizeChanges() (<-chan time.Time, func()) {
	ticker := time.NewTicker(250 * time.Millisecond)
	return ticker.C, ticker.Stop
}

// obeyEscapes makes a console act on escape sequences, as other terminals always do.
func obeyEscapes(out io.Writer) (restore func()) {
	var before uint32
	f, ok := out.(*os.File)
	if !ok || windows.GetConsoleMode(windows.Handle(f.Fd()), &before) != nil {
		return func() {}
	}
	_ = windows.SetConsoleMode(windows.Handle(f.Fd()), before|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	return func() { _ = windows.SetConsoleMode(windows.Handle(f.Fd()), before) }
}
