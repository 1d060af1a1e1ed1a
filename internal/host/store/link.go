package store

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// LinkOrCopy gives a file that never changes a second name, which may be on another file system.
func LinkOrCopy(from, to string) error {
	if err := os.Link(from, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	return CopyFile(from, to, 0o444)
}

// CopyFile makes a new file with exactly that mode, whatever the umask: an engine may read it as another user.
func CopyFile(from, to string, mode os.FileMode) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(mode), out.Close())
}
