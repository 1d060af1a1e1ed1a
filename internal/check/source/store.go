package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Git's object formats.
const (
	sha1Format   = "sha1"
	sha256Format = "sha256"
)

func formatOf(id string) string {
	if len(id) == 64 {
		return sha256Format
	}
	return sha1Format
}

// A store is a bare repository of cordon's own.
type store struct {
	dir, format string
	reader      reader
}

func (s *store) git() git { return git{where: []string{"--git-dir=" + s.dir}} }

func (s *store) sealedGit() git { return git{where: s.git().where, sealed: true} }

// pack writes a pack under the store's folder, and returns its path without the extension.
func (s *store) pack(ctx context.Context, stdin string, options ...string) (string, error) {
	prefix := filepath.Join(s.dir, "pack")
	args := append([]string{"pack-objects", "--quiet", "--delta-base-offset", "--window=0", "--compression=1"}, options...)
	name, err := s.git().with(setting{"pack.packSizeLimit", "0"}).output(ctx, stdin, append(args, prefix)...)
	return prefix + "-" + name, err
}

// create does the work of git init, without a process and without the user's templates.
func (s *store) create(format string) error {
	s.format = format
	err := errors.Join(
		os.MkdirAll(filepath.Join(s.dir, "objects", "info"), 0o700),
		os.MkdirAll(filepath.Join(s.dir, "objects", "pack"), 0o700),
		os.MkdirAll(filepath.Join(s.dir, "refs"), 0o700),
		s.write("HEAD", "ref: refs/cordon/default\n"),
		s.write("config", s.config("\tbare = true\n\tlogAllRefUpdates = false\n")),
	)
	if err != nil {
		return fmt.Errorf("creating the scratch repository: %w", err)
	}
	return nil
}

// config returns a config file for the store's object format, with more lines for its core section.
func (s *store) config(core string) string {
	if s.format == sha1Format {
		return "[core]\n\trepositoryFormatVersion = 0\n" + core
	}
	return "[core]\n\trepositoryFormatVersion = 1\n" + core + "[extensions]\n\tobjectFormat = " + s.format + "\n"
}

// borrow lets the store read another repository's objects in place. It never writes there.
func (s *store) borrow(gitDir string) error {
	shallow, err := os.ReadFile(filepath.Join(gitDir, "shallow"))
	if err == nil {
		err = s.write("shallow", string(shallow))
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = s.write("objects/info/alternates", filepath.Join(gitDir, "objects")+"\n")
	}
	if err != nil {
		return fmt.Errorf("borrowing the objects of %s: %w", gitDir, err)
	}
	return nil
}

func (s *store) write(name, content string) error {
	return os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600)
}

// diskUse adds up the store's objects while git may be adding and renaming them.
func (s *store) diskUse() (total int64) {
	_ = filepath.WalkDir(filepath.Join(s.dir, "objects"), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
