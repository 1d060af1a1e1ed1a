package microvm

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"cordon/internal/plain"
)

const (
	// maxConsole is what a guest may print in a minute. A sound one prints nothing, and a panic a few pages.
	maxConsole = 256 << 10
	// consoleKept is enough for a panic's report, and consoleShown for an error.
	consoleKept, consoleShown = 32 << 10, 1000

	panicLine = "Kernel panic - not syncing: "
)

// console has the last of what the guest's kernel printed. The guest may have made it all up.
type console []byte

// listen returns nil once QEMU has gone.
func (c *console) listen(from io.Reader) error {
	buf, printed, since := make([]byte, 4096), 0, time.Now()
	for {
		n, ended := from.Read(buf)
		*c = append((*c)[max(0, len(*c)+n-consoleKept):], buf[:n]...)
		if time.Since(since) > time.Minute {
			printed, since = 0, time.Now()
		}
		printed += n
		if printed > maxConsole {
			return fmt.Errorf("the guest flooded its console with more than %d KiB in a minute", maxConsole>>10)
		} else if ended != nil {
			return nil //nolint:nilerr // The jail says why.
		}
	}
}

func (c console) panicked() bool { return bytes.Contains(c, []byte(panicLine)) }

func (c console) outOfMemory() bool {
	return bytes.Contains(c, []byte(panicLine+"Out of memory")) || bytes.Contains(c, []byte(panicLine+"System is deadlocked on memory"))
}

// tail ends with a panic's reason rather than with its stack.
func (c console) tail() string {
	if at := bytes.LastIndex(c, []byte(panicLine)); at >= 0 {
		reason, _, _ := bytes.Cut(c[at:], []byte("\n"))
		c = c[:at+len(reason)]
	}
	c = bytes.TrimSpace(c)
	if len(c) == 0 {
		return "its console is empty"
	}
	return "its console ends: " + plain.Line(string(c[max(0, len(c)-consoleShown):]), consoleShown)
}
