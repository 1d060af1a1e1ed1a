package queue

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/host/store"
)

// rename is replaced by tests that have only one file system.
var rename = os.Rename

// moveChecks moves the checks' folders out of the cache. Whatever is still in from is whole, and replaces
// any half of it in to, so the next call finishes a move that was interrupted.
func moveChecks(from, to string) error {
	moved := from + ".moved"
	old, err := os.Stat(from)
	if current, _ := os.Stat(to); errors.Is(err, fs.ErrNotExist) || os.SameFile(old, current) {
		return os.RemoveAll(moved)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		err := rename(source, target)
		if errors.Is(err, syscall.EXDEV) {
			err = copyTree(source, target)
		}
		if err != nil {
			return err
		}
	}
	// The copies reach the disk before the originals go, and those cannot come back once a copy may have changed.
	if err := errors.Join(syncDisk(to), os.RemoveAll(moved)); err != nil {
		return err
	}
	if err := os.Rename(from, moved); err != nil {
		return err
	}
	return errors.Join(syncDisk(moved), os.RemoveAll(moved))
}

// copyTree is not os.CopyFS, which refuses some of the names that a pull request can give an artifact.
func copyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		if err == nil && entry.IsDir() {
			err = os.Mkdir(target, 0o700)
		} else if err == nil && entry.Type().IsRegular() {
			err = store.CopyFile(path, target, 0o600)
		}
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return nil // It could not be opened in its new place either, and must not keep the service from starting.
		}
		return err
	})
}

func syncDisk(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}
