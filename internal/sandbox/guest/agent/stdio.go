package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// stdio is a command's three descriptors, and the agent's ends of them.
type stdio struct {
	theirs [3]*os.File
	// in and errs may be nil. On a terminal, in and out are its master side.
	in, out, errs *os.File
	terminal      bool
	copying       sync.WaitGroup
	stream        atomic.Pointer[wire.Stream]
}

func newStdio(req *wire.Exec, who account) (*stdio, error) {
	s := &stdio{terminal: req.Terminal != nil}
	err := s.open(req)
	for i, f := range s.theirs {
		// Their owner may open them again, as /dev/stdout and the like.
		if err == nil && (i > 0 || s.in != nil) {
			err = f.Chown(who.Uid, who.Gid)
		}
	}
	if err != nil {
		s.closeTheirs()
		s.close()
	}
	return s, err
}

func (s *stdio) open(req *wire.Exec) (err error) {
	if s.terminal {
		return s.openTerminal(*req.Terminal)
	}
	if req.Input {
		s.theirs[0], s.in, err = os.Pipe()
	} else {
		s.theirs[0], err = os.Open(os.DevNull)
	}
	if err == nil {
		s.out, s.theirs[1], err = os.Pipe()
	}
	s.theirs[2] = s.theirs[1]
	if err == nil && req.Split {
		s.errs, s.theirs[2], err = os.Pipe()
	}
	return err
}

func (s *stdio) openTerminal(size wire.Terminal) (err error) {
	s.out, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	s.in = s.out
	var number uint32
	err = withFD(s.out, func(fd int) (err error) {
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	})
	if err != nil {
		return err
	}
	tty, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.theirs = [3]*os.File{tty, tty, tty}
	return errors.Join(err, s.resize(size))
}

func (s *stdio) resize(size wire.Terminal) error {
	if !s.terminal {
		return unfit("the command has no terminal")
	}
	return withFD(s.out, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
	})
}

// withFD spares the file its Fd method, after which deadlines no longer work.
func withFD(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var used error
	err = raw.Control(func(fd uintptr) { used = use(int(fd)) })
	return errors.Join(err, used)
}

func (s *stdio) closeTheirs() {
	for _, f := range s.theirs {
		_ = f.Close()
	}
}

// connect makes a stream the source of the command's input, and the way out for its output.
func (s *stdio) connect(stream *wire.Stream) {
	s.stream.Store(stream)
	if s.in == nil {
		return
	}
	go func() {
		switch err := stream.Receive(sender(func(p []byte) { _, _ = s.in.Write(p) }), &struct{}{}); {
		case err != nil: // The next host may have more.
		case s.terminal:
			_, _ = s.in.Write([]byte{'D' & 0x1f})
		default:
			_ = s.in.Close()
		}
	}()
}

func (s *stdio) copyOut() {
	s.copying.Go(func() { copyOutput(sender(func(p []byte) { _, _ = s.stream.Load().Write(p) }), s.out) })
	if s.errs != nil {
		s.copying.Go(func() { copyOutput(sender(func(p []byte) { _, _ = s.stream.Load().ErrorWriter().Write(p) }), s.errs) })
	}
}

// sender is a writer that never fails, so that a command never blocks on a host that has gone.
type sender func([]byte)

func (send sender) Write(p []byte) (int, error) {
	send(p)
	return len(p), nil
}

// flush sends what the command wrote before it exited. A process left behind may
// hold the pipes open for ever, so their end is not waited for.
func (s *stdio) flush() {
	_, _ = s.out.SetReadDeadline(time.Now()), s.errs.SetReadDeadline(time.Now())
	s.copying.Wait()
}

// close hangs a terminal up. Pipes stay open, and what a process left behind
// prints is dropped, because closing them would kill it.
func (s *stdio) close() {
	_ = s.in.Close()
	for _, pipe := range []*os.File{s.out, s.errs} {
		if pipe.SetReadDeadline(time.Time{}) == nil {
			go func() {
				defer pipe.Close()
				_, _ = io.Copy(io.Discard, pipe)
			}()
		}
	}
}

// copyOutput copies until the file ends or its deadline passes, and then what is waiting in it.
func copyOutput(w io.Writer, f *os.File) {
	const largestPipe = 1 << 20
	buf := make([]byte, 64<<10)
	if _, err := io.CopyBuffer(w, struct{ io.Reader }{f}, buf); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	_ = withFD(f, func(fd int) error {
		for left := largestPipe; left > 0; {
			n, _ := unix.Read(fd, buf)
			if n <= 0 {
				break
			}
			_, _ = w.Write(buf[:n])
			left -= n
		}
		return nil
	})
}
