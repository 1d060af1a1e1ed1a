package archive

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Unpack makes a sandbox's file or folder into name within the local folder dir.
// With the name ".", a folder's contents go into dir itself. It writes through no
// link, whether the stream brought it or it was there before.
func Unpack(r io.Reader, dir, name string, skip Skip) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	at := cursor{roots: []*os.Root{root}}
	defer at.leave(-1)
	spellings := map[string]string{}
	return read(r, skip, func(within []string, h *tar.Header, content io.Reader) error {
		if name != "." {
			within = slices.Concat([]string{name}, within)
		}
		file := filepath.Join(within...)
		if other := spellings[strings.ToLower(file)]; other != "" && other != file && same(root, file, other) {
			return fmt.Errorf("%s and %s differ only in letter case, so one would replace the other here", other, file)
		}
		spellings[strings.ToLower(file)] = file
		if err := at.write(within, h, content); err != nil {
			return fmt.Errorf("writing %s: %w", filepath.Join(dir, file), err)
		}
		return nil
	})
}

func same(root *os.Root, one, other string) bool {
	a, err := root.Lstat(one)
	b, missing := root.Lstat(other)
	return err == nil && missing == nil && os.SameFile(a, b)
}

// Content writes the bytes of a sandbox's file, for a destination such as a pipe.
func Content(w io.Writer, r io.Reader) error {
	return read(r, func(string, string) {}, func(within []string, h *tar.Header, content io.Reader) error {
		if len(within) > 0 || h.Typeflag != tar.TypeReg {
			return errors.New("the sandbox sent something other than one file")
		}
		_, err := io.Copy(w, content)
		return err
	})
}

// cursor holds open each folder from the destination down to the last entry's.
type cursor struct {
	roots []*os.Root
	// names[i] is the name of roots[i+1].
	names []string
}

func (c *cursor) leave(depth int) {
	for _, root := range c.roots[depth+1:] {
		_ = root.Close()
	}
	c.roots, c.names = c.roots[:depth+1], c.names[:max(depth, 0)]
}

// enter makes and opens real folders only.
func (c *cursor) enter(names []string, mode fs.FileMode) (*os.Root, error) {
	shared := 0
	for shared < min(len(names), len(c.names)) && names[shared] == c.names[shared] {
		shared++
	}
	c.leave(shared)
	for _, name := range names[shared:] {
		parent := c.roots[len(c.names)]
		if err := parent.Mkdir(name, mode|0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		if info, err := parent.Lstat(name); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is a link or a file, where a folder is needed", name)
		}
		child, err := parent.OpenRoot(name)
		if err != nil {
			return nil, err
		}
		c.roots, c.names = append(c.roots, child), append(c.names, name)
	}
	return c.roots[len(c.names)], nil
}

func (c *cursor) write(names []string, h *tar.Header, content io.Reader) error {
	// Windows has another separator, drives and reserved names.
	if slices.ContainsFunc(names, func(name string) bool {
		return !filepath.IsLocal(name) || strings.ContainsRune(name, filepath.Separator)
	}) {
		return errors.New("no file can have that name here")
	}
	if h.Typeflag == tar.TypeDir {
		_, err := c.enter(names, fs.FileMode(h.Mode))
		return err
	} else if len(names) == 0 {
		return errors.New("the sandbox sent a file in place of a folder")
	}
	folder, err := c.enter(names[:len(names)-1], 0o755)
	if err != nil {
		return err
	}
	// A rename replaces a link instead of following it, and leaves no half of a file.
	draft := ".cordon-" + rand.Text()
	if h.Typeflag == tar.TypeSymlink {
		err = folder.Symlink(filepath.FromSlash(h.Linkname), draft)
	} else {
		err = writeFile(folder, draft, h, content)
	}
	if err == nil {
		err = folder.Rename(draft, names[len(names)-1])
	}
	if err != nil {
		_ = folder.Remove(draft)
	}
	return err
}

func writeFile(folder *os.Root, name string, h *tar.Header, content io.Reader) error {
	f, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(h.Mode))
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close(), folder.Chtimes(name, h.ModTime, h.ModTime))
}
