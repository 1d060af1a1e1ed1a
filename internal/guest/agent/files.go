package agent

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/wire"
)

// unpack extracts a tar stream that names each folder before its content. No
// entry can replace another or lead out of the folder.
func unpack(req *wire.Unpack, data io.Reader) error {
	if err := makeFolder(req.Dir, req.Owner); err != nil {
		return err
	}
	// os.Root will not do: on gVisor's overlay, opening a folder follows a link in
	// spite of O_NOFOLLOW. So an entry's parent must be a folder made here.
	folders := map[string]bool{".": true}
	buf := make([]byte, 256<<10)
	archive := tar.NewReader(data)
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, mode := filepath.Clean(entry.Name), entry.FileInfo().Mode().Perm()
		path := filepath.Join(req.Dir, name)
		switch {
		case !filepath.IsLocal(name) || !folders[filepath.Dir(name)]:
			err = fmt.Errorf("%s is not within a folder of the archive", name)
		case entry.Typeflag == tar.TypeDir:
			folders[name], err = true, os.Mkdir(path, mode)
		case entry.Typeflag == tar.TypeSymlink:
			err = os.Symlink(entry.Linkname, path)
		case entry.Typeflag == tar.TypeReg:
			// git's index holds the times, and trusts a file that still has them.
			if err = create(path, mode, archive, buf); err == nil {
				err = os.Chtimes(path, entry.ModTime, entry.ModTime)
			}
		default:
			err = fmt.Errorf("%s is neither a file, a folder nor a link", name)
		}
		if err != nil {
			return err
		}
		if err := os.Lchown(path, req.Owner.UID, req.Owner.GID); err != nil {
			return err
		}
	}
}

func makeFolder(dir string, owner wire.User) error {
	return errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, owner.UID, owner.GID))
}

func create(path string, mode fs.FileMode, content io.Reader, buf []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// Hiding the file's ReadFrom makes the copy use buf.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, buf)
	return errors.Join(err, f.Close())
}

// search returns the first file that holds the value. A file that cannot be
// read is an error, never a miss.
func search(req *wire.Search) (found string, err error) {
	buf := make([]byte, 256<<10)
	err = filepath.WalkDir("/", func(path string, entry fs.DirEntry, err error) error {
		skip := path == "/proc" || path == "/sys" || slices.Contains(req.Skip, path)
		switch {
		case err != nil:
			return err
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip:
			return nil
		}
		holds, err := req.Needle.InFile(path, entry.Type(), buf)
		if holds {
			found = path
			return fs.SkipAll
		}
		return err
	})
	return found, err
}
