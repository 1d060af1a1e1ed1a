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

	"cordon/internal/sandbox/wire"
)

// Version changes when the set of read-only folders does, or a program is added
// to one, removed or replaced. For an OCI image it changes with the digest.
func (img *Image) Version() string {
	sum := sha256.New()
	fmt.Fprint(sum, img.Digest())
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
	if packed := img.Root.Packed; packed != nil {
		if holds, err := searchPacked(ctx, packed.Path, needle, born, buf); holds {
			return "/ (within the image " + packed.Digest + ")", nil
		} else if err != nil {
			return "", err
		}
	}
	for _, file := range img.Template.Layers {
		if holds, err := searchPacked(ctx, file, needle, born, buf); holds {
			return "/ (within the template)", nil
		} else if err != nil {
			return "", err
		}
	}
	for _, b := range img.Root.Binds {
		err := filepath.WalkDir(b.Host, func(path string, entry fs.DirEntry, err error) error {
			guest := b.Guest + strings.TrimPrefix(path, b.Host)
			if err != nil {
				return unlessOutOfReach(err)
			}
			if hidden := slices.Contains(img.Root.Hidden, guest); hidden && entry.IsDir() {
				return fs.SkipDir
			} else if hidden {
				return nil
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

// searchPacked reads the file system as one file, in which every name, link and
// content is a plain run of bytes.
func searchPacked(ctx context.Context, path string, needle wire.Needle, born time.Time, buf []byte) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || changed(info).Before(born) {
		return false, err
	}
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()
	return needle.In(f, buf)
}

// unlessOutOfReach drops the errors of files that the guest cannot read either.
func unlessOutOfReach(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
