package agent

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"cordon/internal/wire"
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
			// git's index holds the times, and trusts a file that still has them.
			if err = create(path, mode, archive, buf); err == nil {
				err = os.Chtimes(path, entry.ModTime, entry.ModTime)
			}
		default:
			err = fmt.Errorf("%s is neither a file, a folder nor a link", name)
		}
		if req.Beneath && errors.Is(err, fs.ErrExist) {
			if entry.Typeflag == tar.TypeDir {
				info, err := os.Lstat(path)
				folders[name] = ours && err == nil && info.IsDir()
			}
			continue
		} else if err != nil {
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
