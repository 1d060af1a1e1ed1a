package saved

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
)

const (
	manifestFile = "manifest.json"
	// version 2 may have public_only in its rules, and read-only volumes. Version 1 is read as it is.
	version = 2
)

// Entry is a paused sandbox or a snapshot. It never changes.
type Entry struct {
	Name string
	Manifest
	// Err is why its manifest cannot be read. It can then only be removed.
	Err error
}

// Manifest is the stored description of an entry.
type Manifest struct {
	Version int             `json:"version"`
	Files   map[string]File `json:"files"`
	// Document is the caller's, and Digest is that of its bytes.
	Document json.RawMessage `json:"document"`
	Digest   string          `json:"digest"`
}

// File is a file of an entry. Its digest catches damage, and is no defence against whoever can write here.
type File struct {
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
	inode  uint64
	// stored is its size without its holes.
	stored int64
}

// Read describes the entry in a folder.
func Read(dir string) *Entry {
	e := &Entry{Name: filepath.Base(dir)}
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err == nil {
		err = json.Unmarshal(text, &e.Manifest)
	}
	if err == nil && (e.Version < 1 || e.Version > version) {
		err = fmt.Errorf("it has version %d, and this cordon reads 1 to %d", e.Version, version)
	} else if err == nil && (len(e.Files) == 0 || e.Digest != digest(xxhash.Sum64(e.Document))) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return &Entry{Name: e.Name, Err: fmt.Errorf("cannot read %s: %w", filepath.Join(dir, manifestFile), err)}
	}
	for name, f := range e.Files {
		var stat syscall.Stat_t
		_ = syscall.Stat(filepath.Join(dir, name), &stat)
		e.Files[name] = f.at(stat)
	}
	return e
}

func (f File) at(stat syscall.Stat_t) File {
	f.inode, f.stored = stat.Ino, min(stat.Size, stat.Blocks*512)
	return f
}

func digest(sum uint64) string { return fmt.Sprintf("xxh64:%016x", sum) }

// Bytes is what the entry's files take on the disk.
func (e *Entry) Bytes() int64 { return used(map[string]*Entry{"": e}) }

// seal describes the files in a folder, and brings all of it to the disk.
func (e *Entry) seal(dir string) error {
	names, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	e.Files, e.Digest = map[string]File{}, digest(xxhash.Sum64(e.Document))
	var mu sync.Mutex
	var all errgroup.Group
	for _, name := range names {
		path := filepath.Join(dir, name.Name())
		all.Go(func() error { return syncPath(path) })
		all.Go(func() error {
			f, err := describe(path)
			mu.Lock()
			defer mu.Unlock()
			e.Files[name.Name()] = f
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	text, err := json.Marshal(e.Manifest)
	if err != nil {
		return err
	}
	manifest := filepath.Join(dir, manifestFile)
	return errors.Join(os.WriteFile(manifest, text, 0o600), syncPath(manifest), syncPath(dir))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

func describe(path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	var stat syscall.Stat_t
	sum := xxhash.New()
	size, err := io.CopyBuffer(sum, struct{ io.Reader }{f}, make([]byte, 256<<10))
	err = errors.Join(err, syscall.Fstat(int(f.Fd()), &stat))
	return File{Size: size, Digest: digest(sum.Sum64())}.at(stat), err
}

// Damaged reads the draft that Borrow made, and names the files that are not as they were saved.
func (e *Entry) Damaged(borrowed Draft) (names []string) {
	names = slices.Sorted(maps.Keys(e.Files))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			if is, err := describe(filepath.Join(string(borrowed), name)); err == nil && is.Size == e.Files[name].Size && is.Digest == e.Files[name].Digest {
				names[i] = ""
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
