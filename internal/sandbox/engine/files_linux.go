package engine

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// MemoryFile makes a file with no name. A size above zero is one that no holder can change.
func MemoryFile(name string, size int64) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("making the %s file in memory: %w", name, err)
	}
	f := os.NewFile(uintptr(fd), name)
	if size == 0 {
		return f, nil
	}
	sizing := f.Truncate(size)
	_, sealing := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	if err := errors.Join(sizing, sealing); err != nil {
		return nil, errors.Join(fmt.Errorf("sealing the %s file: %w", name, err), f.Close())
	}
	return f, nil
}

// SocketPair returns cordon's end first. With frames, each read takes one write.
func SocketPair(frames bool) (*net.UnixConn, *os.File, error) {
	kind := unix.SOCK_STREAM
	if frames {
		kind = unix.SOCK_DGRAM
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, fd := range pair {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 1<<20) // The kernel lowers this to the host's maximum.
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "socket"), os.NewFile(uintptr(pair[1]), "socket")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}

// RealPath is absolute, and has no link in it.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
