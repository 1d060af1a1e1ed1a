package agent

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// exporter makes the system calls itself, since those that package os adds would
// double the cost of a file.
type exporter struct {
	skip    []string
	archive *tar.Writer
	buf     []byte
	// linked holds the first name of each file that has several.
	linked map[uint64]string
}

func (l layers) export(req *wire.Export, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 512<<10)
	e := &exporter{req.Skip, tar.NewWriter(buffered), make([]byte, 512<<10), map[uint64]string{}}
	if err := e.folder(unix.AT_FDCWD, l.upper, "", l.lower, false); err != nil {
		return err
	}
	return errors.Join(e.archive.Close(), buffered.Flush())
}

// folder writes what is in a folder of the writable layer. lower lists the layers
// that may have it too, and opaque says that their content is hidden.
func (e *exporter) folder(parent int, name, path string, lower []string, opaque bool) error {
	fd, err := unix.Openat(parent, name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("opening %s: %w", path, err)
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	slices.Sort(names)
	lower = slices.DeleteFunc(slices.Clone(lower), func(layer string) bool { return unix.Access(layer+path, unix.F_OK) != nil })
	if len(lower) > 0 && !opaque {
		n, _ := unix.Fgetxattr(fd, "trusted.overlay.opaque", e.buf[:1])
		opaque = n == 1
	}
	if opaque {
		if err := e.hide(path, names, lower); err != nil {
			return err
		}
	}
	for _, name := range names {
		child := path + "/" + name
		if slices.Contains(e.skip, child) {
			continue
		}
		isFolder, err := e.entry(fd, name, child)
		if err == nil && isFolder {
			err = e.folder(fd, name, child, lower, opaque)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hide marks each lower name as removed, because a layer has no place for the
// attribute that hides them all.
func (e *exporter) hide(path string, kept, lower []string) error {
	var gone []string
	for _, layer := range lower {
		entries, _ := os.ReadDir(layer + path) // It may be a file there.
		for _, entry := range entries {
			if _, found := slices.BinarySearch(kept, entry.Name()); !found {
				gone = append(gone, entry.Name())
			}
		}
	}
	slices.Sort(gone)
	for _, name := range slices.Compact(gone) {
		if err := e.archive.WriteHeader(&tar.Header{Name: path + "/" + name, Typeflag: tar.TypeChar}); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) entry(dir int, name, path string) (isFolder bool, err error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return false, fmt.Errorf("looking at %s: %w", path, err)
	}
	header := &tar.Header{
		Name: path, Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid), ModTime: time.Unix(stat.Mtim.Sec, 0), Format: tar.FormatGNU,
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		header.Typeflag = tar.TypeDir
	case unix.S_IFCHR:
		header.Typeflag = tar.TypeChar
	case unix.S_IFLNK:
		n, err := unix.Readlinkat(dir, name, e.buf)
		if err != nil {
			return false, fmt.Errorf("reading %s: %w", path, err)
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(e.buf[:n])
	case unix.S_IFREG:
		if header.Linkname = e.linked[stat.Ino]; header.Linkname != "" {
			header.Typeflag = tar.TypeLink
			break
		} else if stat.Nlink > 1 {
			e.linked[stat.Ino] = path
		}
		header.Typeflag, header.Size = tar.TypeReg, stat.Size
	default:
		return false, nil // A socket or a pipe means nothing without its process.
	}
	if err = e.archive.WriteHeader(header); err == nil && header.Size > 0 {
		err = e.content(dir, name, header.Size)
	}
	if err != nil {
		return false, fmt.Errorf("exporting %s: %w", path, err)
	}
	return header.Typeflag == tar.TypeDir, nil
}

func (e *exporter) content(dir int, name string, size int64) error {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for size > 0 {
		n, err := unix.Read(fd, e.buf[:min(size, int64(len(e.buf)))])
		if n <= 0 {
			return errors.Join(err, io.ErrUnexpectedEOF)
		} else if _, err := e.archive.Write(e.buf[:n]); err != nil {
			return err
		}
		size -= int64(n)
	}
	return nil
}
