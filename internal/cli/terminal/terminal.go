// Package terminal attaches the user's terminal to a command in a sandbox, and
// restores it. While it is attached, the guest's escape sequences reach the screen.
package terminal

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Size is a terminal's size in characters.
type Size struct{ Rows, Cols uint16 }

// Session is what a command needs of the user's terminal.
type Session struct {
	// Input gives each key as it is typed, Ctrl-C included. A Read that is waiting
	// when the session ends fails, and so takes no key from whoever reads next.
	Input io.Reader
	// Size is the size at the start. Resized gives each later one, and is closed
	// when the session ends.
	Size    Size
	Resized <-chan Size
}

// Attach puts the terminal in raw mode while use runs. A signal that would end the
// process restores it at once and ends use's context. If the streams are no
// terminal, input passes as it is and the size is 24 by 80.
func Attach(ctx context.Context, in io.Reader, out io.Writer, use func(context.Context, Session) error) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	resized := make(chan Size)
	session := Session{Input: in, Size: sizeOf(out, in), Resized: resized}
	if Is(in) {
		fd := int(in.(*os.File).Fd())
		before, err := term.MakeRaw(fd)
		if err != nil {
			return fmt.Errorf("taking over the terminal: %w", err)
		}
		restoreOutput := obeyEscapes(out)
		restore := sync.OnceFunc(func() {
			restoreOutput()
			_ = term.Restore(fd, before) // It fails only if the terminal has gone.
		})
		defer restore()
		context.AfterFunc(ctx, restore)

		keys, err := cancelreader.NewReader(in)
		if err != nil {
			return fmt.Errorf("reading the terminal: %w", err)
		}
		input := &input{keys: keys}
		defer input.end()
		session.Input = input
	}
	changes, stopChanges := sizeChanges()
	go func(last Size) {
		defer close(resized)
		defer stopChanges()
		for {
			// The first round covers a change from before anything listened.
			if now := sizeOf(out, in); now != last {
				select {
				case resized <- now:
					last = now
				case <-ctx.Done():
				}
			}
			select {
			case <-changes:
			case <-ctx.Done():
				return
			}
		}
	}(session.Size)
	return use(ctx, session)
}

// input closes its reader only once no Read is inside it.
type input struct {
	keys    cancelreader.CancelReader
	reading sync.Mutex
}

func (i *input) Read(p []byte) (int, error) {
	i.reading.Lock()
	defer i.reading.Unlock()
	return i.keys.Read(p)
}

func (i *input) end() {
	if i.keys.Cancel() {
		i.reading.Lock()
		defer i.reading.Unlock()
	}
	_ = i.keys.Close()
}

func sizeOf(streams ...any) Size {
	for _, stream := range streams {
		if f, ok := stream.(*os.File); ok {
			if cols, rows, err := term.GetSize(int(f.Fd())); err == nil && rows > 0 && cols > 0 {
				return Size{uint16(rows), uint16(cols)}
			}
		}
	}
	return Size{24, 80}
}
