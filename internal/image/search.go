package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cordon/internal/wire"
)

// Version changes when the set of read-only folders does, or a program is added
// to one, removed or replaced.
func (img *Image) Version() string {
	sum := sha256.New()
	for _, b := range img.Root.Binds {
		for _, path := range []string{b.Host, b.Host + "/bin", b.Host + "/local/bin"} {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprintln(sum, b.Guest, path, changed(info).UnixNano())
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// changed is a time that, unlike the modification time, no program can set back.
func changed(info fs.FileInfo) time.Time { return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()) }

// Search returns the guest's path of a file in the read-only folders that holds
// the value, or "". A file that has not changed since the value was born cannot
// hold it, and is not read.
func (img *Image) Search(ctx context.Context, needle wire.Needle, born time.Time) (found string, err error) {
	born = born.Add(-2 * time.Second) // File systems keep coarse time.
	buf := make([]byte, 256<<10)
	for _, b := range img.Root.Binds {
		err := filepath.WalkDir(b.Host, func(path string, entry fs.DirEntry, err error) error {
			guest := b.Guest + strings.TrimPrefix(path, b.Host)
			if err != nil {
				return unlessOutOfReach(err)
			}
			if entry.IsDir() && slices.Contains(img.Root.Hidden, guest) {
				return fs.SkipDir
			}
			info, err := entry.Info()
			if err != nil || changed(info).Before(born) {
				return errors.Join(unlessOutOfReach(err), ctx.Err())
			}
			holds, err := needle.InFile(path, entry.Type(), buf)
			if holds {
				found = guest
				return fs.SkipAll
			}
			return unlessOutOfReach(err)
		})
		if found != "" || err != nil {
			return found, err
		}
	}
	return "", nil
}

// unlessOutOfReach drops the errors of files that the guest cannot read either.
func unlessOutOfReach(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
