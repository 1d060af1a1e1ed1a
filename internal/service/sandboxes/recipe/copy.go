package recipe

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/sandbox/wire"
)

// Copy is what a COPY takes from an archive. Of a folder it takes the content.
type Copy struct {
	// Archive names a tar file.
	Archive string
	Sources []string
	// Mode, if not zero, is that of every file and folder.
	Mode int64
}

// each visits the entries that are taken, by their paths from the destination. whole says that a source is the entry itself.
func (c Copy) each(visit func(h *tar.Header, content io.Reader, whole bool) error) error {
	f, err := os.Open(c.Archive)
	if err != nil {
		return err
	}
	defer f.Close()
	unmatched := slices.Clone(c.Sources)
	err = wire.EachEntry(f, func(h *tar.Header, content io.Reader) error {
		name := path.Clean("/" + h.Name)[1:]
		for _, source := range c.Sources {
			for top := name; name != ""; top = strings.TrimPrefix(path.Dir("/"+top), "/") {
				if ok, _ := doublestar.Match(path.Clean("/" + source)[1:], top); ok {
					unmatched = slices.DeleteFunc(unmatched, func(other string) bool { return other == source })
					taken := &tar.Header{Name: strings.TrimPrefix(name[len(top):], "/"), Typeflag: h.Typeflag, Linkname: h.Linkname, Size: h.Size, Mode: cmp.Or(c.Mode, h.Mode&0o777), ModTime: h.ModTime}
					if top == name && h.Typeflag == tar.TypeDir {
						return nil
					}
					taken.Name = cmp.Or(taken.Name, path.Base(name))
					return visit(taken, content, top == name)
				} else if top == "" {
					break
				}
			}
		}
		return nil
	})
	if err == nil && len(unmatched) > 0 {
		return fmt.Errorf("%.200q matches no file in the folder, or only ones that are ignored", unmatched[0])
	}
	return err
}

// Digest stands for the names, modes and contents, and not the times. single says that it is one file, which may get another name.
func (c Copy) Digest() (digest string, single bool, err error) {
	sum, count := sha256.New(), 0
	err = c.each(func(h *tar.Header, content io.Reader, whole bool) error {
		fmt.Fprintf(sum, "%q %q %d %d %d\n", h.Name, h.Linkname, h.Typeflag, h.Mode, h.Size)
		count, single = count+1, whole
		_, err := io.Copy(sum, content)
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), single && count == 1, err
}

// Write writes a tar stream. as, if not empty, names the single file.
func (c Copy) Write(w io.Writer, as string) error {
	out := tar.NewWriter(w)
	err := c.each(func(h *tar.Header, content io.Reader, _ bool) error {
		h.Name = cmp.Or(as, h.Name)
		if err := out.WriteHeader(h); err != nil {
			return err
		}
		_, err := io.Copy(out, content)
		return err
	})
	return cmp.Or(err, out.Close())
}
