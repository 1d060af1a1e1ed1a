package agent

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// writeTar archives the files, folders and links at a path, under the given name.
func writeTar(root, name string, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	archive := tar.NewWriter(buffered)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if ofTheKernel(path) {
			return fs.SkipDir
		}
		entry, err := describe(path)
		if err != nil {
			return err
		}
		header := &tar.Header{
			Name: filepath.Join(".", name, strings.TrimPrefix(path, root)), Mode: int64(entry.Mode.Perm()),
			Uid: entry.Owner.UID, Gid: entry.Owner.GID, ModTime: entry.Modified, Linkname: entry.Target,
		}
		switch entry.Mode.Type() {
		case 0:
			return addFile(archive, path, header)
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
		default:
			return nil
		}
		return archive.WriteHeader(header)
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func addFile(archive *tar.Writer, path string, header *tar.Header) error {
	f, info, err := openRegular(path)
	if err != nil {
		return err
	}
	defer f.Close()
	header.Size = info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, f, header.Size)
	return err
}

// extract merges a tar stream into a folder, as tar would.
func extract(dir string, owner account, stream *wire.Stream) error {
	if err := makeFolders(dir, owner); err != nil {
		return err
	}
	err := wire.EachEntry(stream, func(header *tar.Header, content io.Reader) error { return extractOne(dir, owner, header, content) })
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
		return unfit("the body is not a whole, uncompressed tar archive: %w", err)
	} else if err != nil {
		return err
	}
	return stream.Receive(io.Discard, &struct{}{})
}

func extractOne(dir string, owner account, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil // git archive starts with one.
	} else if !filepath.IsLocal(header.Name) || (header.Typeflag == tar.TypeLink && !filepath.IsLocal(header.Linkname)) {
		return unfit("the archive's %q leads out of the folder", header.Name)
	}
	path, mode := filepath.Join(dir, header.Name), header.FileInfo().Mode().Perm()
	if err := makeFolders(filepath.Dir(path), owner); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		if _, err := os.Lstat(path); err == nil {
			return makeFolders(path, owner)
		}
		return errors.Join(os.Mkdir(path, mode), os.Lchown(path, owner.Uid, owner.Gid))
	case tar.TypeSymlink:
		_ = unix.Unlink(path)
		return errors.Join(os.Symlink(header.Linkname, path), os.Lchown(path, owner.Uid, owner.Gid))
	case tar.TypeLink:
		_ = unix.Unlink(path)
		return os.Link(filepath.Join(dir, header.Linkname), path)
	case tar.TypeReg:
		err := replace(path, mode, owner, nil, func(w io.Writer) error {
			_, err := io.Copy(w, content)
			return err
		})
		if err != nil {
			return err
		}
		return os.Chtimes(path, header.ModTime, header.ModTime)
	}
	return unfit("the archive's %q is neither a file, a folder nor a link", header.Name)
}
