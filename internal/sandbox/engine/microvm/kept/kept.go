// Package kept is the microVM engine's cache: single files that are replaced whole,
// and that serve whoever has them open even once they are removed. It trusts what
// it finds, which only cordon's user can write.
package kept

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// Folder is the cache, and where files for it are drafted.
type Folder struct {
	Path string
	// Drafts is on the same file system, and is emptied after a crash.
	Drafts string
}

// Open marks the file as used.
func (c Folder) Open(name string) (*os.File, error) {
	path := filepath.Join(c.Path, name)
	_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst it is collected early.
	return os.Open(path)
}

// Put has write fill an empty file, and gives that the name.
func (c Folder) Put(name string, write func(*os.File) error) error {
	f, err := os.CreateTemp(c.Drafts, name)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := errors.Join(write(f), f.Sync(), os.MkdirAll(c.Path, 0o700)); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), filepath.Join(c.Path, name))
}
