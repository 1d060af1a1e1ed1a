package agent

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// exporter makes the system calls itself, since those that package os adds would
// double the cost of a file.
type exporter struct {
	skip, only []string
	archive    *tar.Writer
	buf        []byte
	// linked holds the first name of each file that has several.
	linked map[inode]string
}

type inode struct {
	layer          int
	device, number uint64
}

// source is an open folder of one of the layers that are exported. Layer 0 is the writable one.
type source struct{ layer, fd int }

// merged is the layer of a folder that is read through the overlay.
const merged = -1

func (l layers) export(req *wire.Export, w io.Writer) error {
	var roots []source
	for i, root := range append([]string{l.upper}, l.lower[:req.Merge]...) {
		fd, err := unix.Open(root, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		roots = append(roots, source{i, fd})
	}
	buffered := bufio.NewWriterSize(w, 512<<10)
	e := &exporter{req.Skip, req.Only, tar.NewWriter(buffered), make([]byte, 512<<10), map[inode]string{}}
	if err := e.folder(roots, ".", "", l.lower[req.Merge:], false); err != nil {
		return err
	}
	return errors.Join(e.archive.Close(), buffered.Flush())
}

// folder writes what the exported layers have in a folder, as the overlay shows it. lower
// lists the other layers that may have it too, and opaque says that their content is hidden.
func (e *exporter) folder(parents []source, name, path string, lower []string, opaque bool) error {
	lower = slices.DeleteFunc(slices.Clone(lower), func(layer string) bool { return unix.Access(layer+path, unix.F_OK) != nil })
	var dirs []source
	topmost := map[string]source{}
	for _, parent := range parents {
		fd, err := unix.Openat(parent.fd, name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.ENOENT) {
			continue
		}
		if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			opaque = true
			break
		} else if err != nil {
			return fmt.Errorf("opening %s: %w", path, err)
		}
		// Linux renames a lower folder by noting its old name, for which a layer has no place.
		if n, _ := unix.Fgetxattr(fd, "trusted.overlay.redirect", e.buf[:unix.PathMax]); n > 0 && parent.layer == 0 {
			_ = unix.Close(fd)
			fd, err = unix.Open(path, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
			if err != nil {
				return fmt.Errorf("opening %s: %w", path, err)
			}
			parent.layer, opaque = merged, true
		}
		dir := os.NewFile(uintptr(fd), path)
		defer dir.Close()
		names, err := dir.Readdirnames(-1)
		if err != nil {
			return err
		}
		dirs = append(dirs, source{parent.layer, fd})
		for _, name := range names {
			if _, covered := topmost[name]; !covered {
				topmost[name] = source{parent.layer, fd}
			}
		}
		if parent.layer == merged {
			break
		} else if parent.layer == 0 && (len(parents) > 1 || (len(lower) > 0 && !opaque)) {
			if n, _ := unix.Fgetxattr(fd, "trusted.overlay.opaque", e.buf[:1]); n == 1 {
				opaque = true
				break
			}
		}
	}
	names := slices.Sorted(maps.Keys(topmost))
	if opaque {
		if err := e.hide(path, names, lower); err != nil {
			return err
		}
	}
	for _, name := range names {
		child := path + "/" + name
		wanted := func(folder string) bool {
			return strings.HasPrefix(child+"/", folder+"/") || strings.HasPrefix(folder, child+"/")
		}
		if slices.Contains(e.skip, child) || len(e.only) > 0 && !slices.ContainsFunc(e.only, wanted) {
			continue
		}
		isFolder, err := e.entry(topmost[name], name, child)
		if err == nil && isFolder {
			err = e.folder(dirs, name, child, lower, opaque)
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

func (e *exporter) entry(dir source, name, path string) (isFolder bool, err error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
		return false, nil // A transfer's draft, since the agent itself is never frozen.
	} else if err != nil {
		return false, fmt.Errorf("looking at %s: %w", path, err)
	}
	header := &tar.Header{
		Name: path, Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid),
		ModTime: time.Unix(stat.Mtim.Sec, 0), Devminor: stat.Mtim.Nsec, Format: tar.FormatGNU,
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		header.Typeflag = tar.TypeDir
	case unix.S_IFCHR:
		header.Typeflag = tar.TypeChar
	case unix.S_IFLNK:
		n, err := unix.Readlinkat(dir.fd, name, e.buf)
		if err != nil {
			return false, fmt.Errorf("reading %s: %w", path, err)
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(e.buf[:n])
	case unix.S_IFREG:
		header.Linkname = e.linked[inode{dir.layer, stat.Dev, stat.Ino}]
		if header.Linkname != "" {
			header.Typeflag = tar.TypeLink
			break
		} else if stat.Nlink > 1 {
			e.linked[inode{dir.layer, stat.Dev, stat.Ino}] = path
		}
		header.Typeflag, header.Size = tar.TypeReg, stat.Size
	default:
		return false, nil // A socket or a pipe means nothing without its process.
	}
	err = e.archive.WriteHeader(header)
	if err == nil && header.Size > 0 {
		err = e.content(dir.fd, name, header.Size)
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
