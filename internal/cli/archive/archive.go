// Package archive moves one file or folder as a tar stream, whose first entry is
// that file or folder. It trusts no name, link or mode in a stream that it reads.
package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"cordon/internal/plain"
)

// Skip is told of each entry that is left out, and why.
type Skip func(name, why string)

const notCopied = "it is no file, folder or symbolic link"

// Pack writes a local file or folder under a name. It follows a link only if
// source itself is one.
func Pack(w io.Writer, source, name string, skip Skip) error {
	return PackSome(w, source, name, skip, func(string) (bool, bool) { return false, false })
}

// PackSome asks, of each path within source, whether to leave it out, and if so whether all within it too.
func PackSome(w io.Writer, source, name string, skip Skip, leave func(path string) (out, allWithin bool)) error {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	out := tar.NewWriter(w)
	err = filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		within, _ := filepath.Rel(source, file)
		if out, all := leave(within); out && all && info.IsDir() {
			return fs.SkipDir
		} else if out {
			return nil
		}
		h := &tar.Header{Name: path.Join(name, filepath.ToSlash(within)), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
		if runtime.GOOS == "windows" { // Its files have no modes, and any may be a script.
			h.Mode = 0o755
		}
		switch info.Mode().Type() {
		case 0:
			content, err := os.Open(file)
			if err != nil {
				return err
			}
			defer content.Close()
			h.Typeflag, h.Size = tar.TypeReg, info.Size()
			return add(out, h, io.LimitReader(content, h.Size))
		case fs.ModeDir:
			h.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			target, err := os.Readlink(file)
			if err != nil {
				return err
			}
			h.Typeflag, h.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
		default:
			if file == source {
				return fmt.Errorf("%s: %s", file, notCopied)
			}
			skip(file, notCopied)
			return nil
		}
		return addEntry(out, h, strings.NewReader(""))
	})
	if err != nil {
		return err
	}
	return out.Close()
}

// addEntry leaves out the folder ".", which exists and keeps its own mode.
func addEntry(out *tar.Writer, h *tar.Header, content io.Reader) error {
	if h.Name == "." && h.Typeflag == tar.TypeDir {
		return nil
	}
	return add(out, h, content)
}

func add(out *tar.Writer, h *tar.Header, content io.Reader) error {
	if err := out.WriteHeader(h); err != nil {
		return err
	}
	_, err := io.Copy(out, content)
	return err
}

// Program writes a stream that holds one executable file.
func Program(w io.Writer, name string, content []byte) error {
	out := tar.NewWriter(w)
	if err := add(out, &tar.Header{Name: name, Mode: 0o755, Size: int64(len(content)), ModTime: time.Now()}, bytes.NewReader(content)); err != nil {
		return err
	}
	return out.Close()
}

// Repack copies a sandbox's stream for another sandbox, under a name.
func Repack(w io.Writer, r io.Reader, name string, skip Skip) error {
	out := tar.NewWriter(w)
	err := read(r, skip, func(within []string, h *tar.Header, content io.Reader) error {
		h.Name = path.Join(name, path.Join(within...))
		return addEntry(out, h, content)
	})
	if err != nil {
		return err
	}
	return out.Close()
}

const maxDepth = 256

// read visits the files, folders and links of a sandbox's stream, each with its
// path within the first entry and a header that holds only what is copied.
func read(r io.Reader, skip Skip, visit func(within []string, h *tar.Header, content io.Reader) error) error {
	in := tar.NewReader(r)
	var top []string
	for first := true; ; first = false {
		h, err := in.Next()
		if errors.Is(err, io.EOF) && !first {
			_, err = io.Copy(io.Discard, r) // The service reports a failure at the very end.
			return err
		} else if err != nil {
			return fmt.Errorf("reading the sandbox's files: %w", err)
		}
		parts := slices.DeleteFunc(strings.Split(h.Name, "/"), func(part string) bool { return part == "" || part == "." })
		if first {
			top = parts
		}
		if len(parts) > maxDepth {
			return fmt.Errorf("the sandbox's folders are nested more than %d deep", maxDepth)
		} else if !first && (len(parts) <= len(top) || !slices.Equal(parts[:len(top)], top)) || slices.Contains(parts, "..") {
			return fmt.Errorf("the sandbox sent %q, which is outside what was asked for", h.Name)
		}
		within, why := parts[len(top):], ""
		clean := &tar.Header{Typeflag: h.Typeflag, Name: h.Name, Mode: h.Mode & 0o777, ModTime: h.ModTime}
		switch h.Typeflag {
		case tar.TypeDir:
		case tar.TypeReg:
			clean.Size = h.Size
		case tar.TypeSymlink:
			clean.Linkname = h.Linkname
			if !staysWithin(h.Linkname, len(within)-1) {
				why = fmt.Sprintf("it is a link to %q, which may lead out of the copy", h.Linkname)
			}
		default:
			why = notCopied
		}
		switch {
		case why != "" && first:
			return fmt.Errorf("%s: %s", h.Name, why)
		case why != "":
			skip(h.Name, why)
		default:
			if err := visit(within, clean, in); err != nil {
				return err
			}
		}
	}
}

// staysWithin reports whether a link that lies depth folders down cannot lead out.
// It may climb only at its start: after another link, ".." could lead anywhere.
func staysWithin(target string, depth int) bool {
	for plain.Within(target, "..") {
		target, depth = strings.TrimPrefix(target[2:], "/"), depth-1
	}
	return depth >= 0 && !path.IsAbs(target) && !strings.ContainsAny(target, `\:`) && !slices.Contains(strings.Split(target, "/"), "..")
}
