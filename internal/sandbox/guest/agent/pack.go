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

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/sandbox/wire"
)

func pack(req *wire.Pack, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	archive, packed := tar.NewWriter(buffered), map[string]bool{}
	add := func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case packed[path] && entry.IsDir():
			return fs.SkipDir
		case packed[path]:
			return nil
		}
		packed[path] = true
		if !entry.Type().IsRegular() {
			return nil
		}
		return addFile(archive, path, &tar.Header{Name: strings.TrimPrefix(path, req.Dir+"/"), Mode: 0o644})
	}
	for _, pattern := range req.Patterns {
		err := doublestar.GlobWalk(os.DirFS(req.Dir), pattern, func(match string, _ fs.DirEntry) error {
			// WithNoFollow does not cover the part of a pattern before its first wildcard.
			path := filepath.Join(req.Dir, match)
			if parent, _ := filepath.EvalSymlinks(filepath.Dir(path)); parent != filepath.Dir(path) {
				return nil
			}
			return filepath.WalkDir(path, add)
		}, doublestar.WithNoFollow())
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), buffered.Flush())
}
