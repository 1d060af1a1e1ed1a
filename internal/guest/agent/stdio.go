package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// stdio is a command's three descriptors, and the agent's ends of them.
type stdio struct {
	theirs [3]*os.File
	// in and errs may be nil. On a terminal, in and out are its master side.
	in, out, errs *os.File
	terminal      bool
	copying       sync.WaitGroup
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
	if s.theirs[2] = s.theirs[1]; err == nil && req.Split {
		s.errs, s.theirs[2], err = os.Pipe()
	}
	return err
}

func (s *stdio) openTerminal(size wire.Terminal) (err error) {
	if s.out, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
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

// connect carries the command's input and output over the stream.
func (s *stdio) connect(stream *wire.Stream) {
	s.copying.Go(func() { copyOutput(tolerant{stream}, s.out) })
	if s.errs != nil {
		s.copying.Go(func() { copyOutput(tolerant{stream.ErrorWriter()}, s.errs) })
	}
	if s.in == nil {
		return
	}
	go func() {
		switch err := stream.Receive(tolerant{s.in}, &struct{}{}); {
		case !s.terminal:
			_ = s.in.Close()
		case err == nil:
			_, _ = s.in.Write([]byte{'D' & 0x1f})
		}
	}()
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

// tolerant drops what cannot be written, so that its writer never blocks on a reader that has gone.
type tolerant struct{ w io.Writer }

func (t tolerant) Write(p []byte) (int, error) {
	_, _ = t.w.Write(p)
	return len(p), nil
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
