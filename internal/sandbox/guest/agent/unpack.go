package agent

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// unpack extracts a tar stream that names each folder before its content. No
// entry can replace another or lead out of the folder.
func unpack(req *wire.Unpack, data io.Reader) error {
	if err := makeFolder(req.Dir, req.Owner); err != nil {
		return err
	}
	// os.Root will not do: on gVisor's overlay, opening a folder follows a link in
	// spite of O_NOFOLLOW. So an entry's parent must be a folder made or seen
	// here. It is false if something else is in its place.
	folders := map[string]bool{".": true}
	buf := make([]byte, 256<<10)
	return wire.EachEntry(data, func(entry *tar.Header, content io.Reader) (err error) {
		name, mode := filepath.Clean(entry.Name), entry.FileInfo().Mode().Perm()
		path := filepath.Join(req.Dir, name)
		ours, known := folders[filepath.Dir(name)]
		switch {
		case !filepath.IsLocal(name) || !known:
			err = fmt.Errorf("%s is not within a folder of the archive", name)
		case !ours:
			err = fs.ErrExist
		case entry.Typeflag == tar.TypeDir:
			folders[name], err = true, os.Mkdir(path, mode)
		case entry.Typeflag == tar.TypeSymlink:
			err = os.Symlink(entry.Linkname, path)
		case entry.Typeflag == tar.TypeReg:
			err = create(path, entry, content, buf)
		default:
			err = fmt.Errorf("%s is neither a file, a folder nor a link", name)
		}
		if req.Beneath && errors.Is(err, fs.ErrExist) {
			if entry.Typeflag == tar.TypeDir {
				info, err := os.Lstat(path)
				folders[name] = ours && err == nil && info.IsDir()
			}
			return nil
		} else if err != nil {
			return err
		}
		return os.Lchown(path, req.Owner.UID, req.Owner.GID)
	})
}

func makeFolder(dir string, owner wire.User) error {
	return errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, owner.UID, owner.GID))
}

// create makes the system calls itself, since those that package os adds would double the cost of a file.
func create(path string, entry *tar.Header, content io.Reader, buf []byte) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(entry.Mode&0o777))
	if err == nil {
		_, err = io.CopyBuffer(descriptor(fd), struct{ io.Reader }{content}, buf)
		err = errors.Join(err, unix.Close(fd))
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	// git's index holds the times, and trusts a file that still has them.
	return os.Chtimes(path, entry.ModTime, entry.ModTime)
}

type descriptor int

func (fd descriptor) Write(p []byte) (n int, err error) {
	for n < len(p) {
		wrote, err := unix.Write(int(fd), p[n:])
		if err != nil && !errors.Is(err, unix.EINTR) {
			return n, err
		}
		n += max(0, wrote)
	}
	return n, nil
}
