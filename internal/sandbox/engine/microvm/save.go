package microvm

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
)

// A saved machine is one file: savedMagic, then the digest of its disks and QEMU's
// state as one run each, then the runs of its memory and of its writable disk. A run
// is an offset, a length and that many bytes, and an empty one ends a list.
const (
	savedFile  = "machine"
	savedMagic = "cordon microvm 1\n"
	// maxDevices bounds QEMU's state, which is about 1 MiB.
	maxDevices = 32 << 20
	// runSize is the grain at which zeros are left out.
	runSize = 64 << 10
)

var errDamaged = errors.New("the saved machine is damaged")

// Save implements engine.Machine.
func (m *machine) Save(ctx context.Context) error {
	if tree := m.disks.tree; tree != nil && !tree.Current() {
		return engine.ErrOutdated
	}
	defer context.AfterFunc(ctx, m.Destroy)()
	f, err := os.OpenFile(filepath.Join(m.saveTo, savedFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(m.saveInto(f, m.disks.digest(), m.disks.writable), f.Close())
	// Its clock stood still meanwhile.
	if failed := m.briefly(func() error { return m.wake(nil) }); failed != nil {
		return failed
	}
	return err
}

// briefly ends the machine unless do succeeds, in the time that a sound guest and QEMU need.
func (m *machine) briefly(do func() error) error {
	defer time.AfterFunc(time.Minute, func() { m.fail(errors.New("the guest did not answer within a minute")) }).Stop()
	if err := do(); err != nil {
		return m.explain(err)
	}
	return nil
}

// saveInto lets the machine go on even if the file cannot be written. disk may be nil.
func (m *machine) saveInto(f *os.File, digest string, disk *os.File) error {
	var devices []byte
	if err := m.briefly(func() (err error) {
		if err := errors.Join(m.awaitDelivery(), m.monitor.do("stop", object{})); err != nil {
			return err
		}
		return m.monitor.migrate("migrate", func(stream io.ReadWriter) error {
			devices, err = io.ReadAll(io.LimitReader(stream, maxDevices))
			return err
		})
	}); err != nil {
		return err
	}
	out := bufio.NewWriterSize(f, 1<<20)
	_, _ = out.WriteString(savedMagic)
	err := errors.Join(writeRun(out, 0, []byte(digest)), writeRun(out, 0, devices), writeRuns(out, m.memory), writeRuns(out, disk), out.Flush())
	return errors.Join(err, m.briefly(func() error { return m.monitor.do("cont", object{}) }))
}

// awaitDelivery returns once QEMU has read all that was written to the agent, which it puts straight into the guest's memory.
func (m *machine) awaitDelivery() error {
	socket, err := m.sockets[fdAgent].SyscallConn()
	for unread := 1; err == nil && unread > 0; time.Sleep(time.Millisecond) {
		if closed := socket.Control(func(fd uintptr) { unread, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) }); closed != nil {
			return closed
		}
	}
	return err
}

func writeRun(out io.Writer, offset int64, data []byte) error {
	_ = binary.Write(out, binary.BigEndian, [2]int64{offset, int64(len(data))})
	_, err := out.Write(data)
	return err
}

var zeros [runSize]byte

func writeRuns(out io.Writer, f *os.File) error {
	for buf, at := make([]byte, runSize), int64(0); f != nil; at += runSize {
		var err error
		at, err = f.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		} else if err != nil {
			return err
		}
		n, err := f.ReadAt(buf, at)
		if n > 0 && !bytes.Equal(buf[:n], zeros[:n]) {
			err = writeRun(out, at, buf[:n])
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return writeRun(out, 0, nil)
}

// readSaved fills the memory and the writable disk, and returns QEMU's state.
func (m *machine) readSaved(saved io.Reader, digest string) (devices []byte, err error) {
	in, magic := bufio.NewReaderSize(saved, 1<<20), make([]byte, len(savedMagic))
	if _, err := io.ReadFull(in, magic); err != nil || string(magic) != savedMagic {
		return nil, errDamaged
	}
	if _, had, err := readRun(in, nil); err != nil {
		return nil, err
	} else if string(had) != digest {
		return nil, engine.ErrOutdated
	}
	_, devices, err = readRun(in, nil)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, runSize)
	for _, f := range []*os.File{m.memory, m.disks.writable} {
		for {
			offset, data, err := readRun(in, buf)
			if err != nil {
				return nil, err
			} else if len(data) == 0 {
				break
			} else if _, err := f.WriteAt(data, offset); err != nil {
				return nil, fmt.Errorf("restoring the machine: %w", err)
			}
		}
	}
	return devices, nil
}

// readRun uses buf if that is large enough.
func readRun(in io.Reader, buf []byte) (offset int64, data []byte, err error) {
	var head [2]int64
	if binary.Read(in, binary.BigEndian, &head) != nil || head[0] < 0 || head[1] < 0 || head[1] > maxDevices {
		return 0, nil, errDamaged
	}
	if head[1] > int64(len(buf)) {
		buf = make([]byte, head[1])
	}
	if _, err := io.ReadFull(in, buf[:head[1]]); err != nil {
		return 0, nil, errDamaged
	}
	return head[0], buf[:head[1]], nil
}

func (m *machine) load(devices []byte) error {
	if err := m.monitor.migrate("migrate-incoming", func(stream io.ReadWriter) error {
		_, err := stream.Write(devices)
		return err
	}); err != nil {
		return err
	}
	return m.monitor.do("cont", object{})
}
