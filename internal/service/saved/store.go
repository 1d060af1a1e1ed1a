// Package saved keeps what users have saved: paused sandboxes and snapshots. Each
// is a folder that appears and goes whole, and nothing but a call to Remove takes
// one away. It trusts its caller, and checks the disk.
package saved

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/api"

	"golang.org/x/sys/unix"
)

// Kind is a folder of entries.
type Kind string

// The kinds.
const (
	Paused    Kind = "paused"
	Snapshots Kind = "snapshots"
	// Steps are what the steps of templates made. They are a cache.
	Steps Kind = "steps"
)

// Store is the folder of one service.
type Store struct {
	root string
	// Quota bounds Used, in bytes.
	Quota int64

	mu      sync.Mutex
	entries map[string]*Entry
}

// Open drops the drafts that a crash left, and reads the entries.
func Open(root string, quota int64) (*Store, error) {
	s := &Store{root: root, Quota: quota, entries: map[string]*Entry{}}
	if err := errors.Join(os.RemoveAll(s.Work()), os.MkdirAll(s.Work(), 0o700)); err != nil {
		return nil, err
	}
	for _, kind := range []Kind{Paused, Snapshots, Steps} {
		if err := os.MkdirAll(s.path(kind, ""), 0o700); err != nil {
			return nil, err
		}
		names, err := os.ReadDir(s.path(kind, ""))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			s.entries[s.path(kind, name.Name())] = Read(s.path(kind, name.Name()))
		}
	}
	return s, nil
}

// Work is a folder on the store's file system that the next Open empties.
func (s *Store) Work() string { return filepath.Join(s.root, "work") }

func (s *Store) path(kind Kind, name string) string { return filepath.Join(s.root, string(kind), name) }

// Draft is a folder to fill and then Put, or else to Discard.
type Draft string

// NewDraft makes an empty one.
func (s *Store) NewDraft() (Draft, error) {
	dir, err := os.MkdirTemp(s.Work(), "draft-")
	return Draft(dir), err
}

// Discard does nothing to a draft that has been Put.
func (d Draft) Discard() { _ = os.RemoveAll(string(d)) }

// Put makes an entry of a draft, and returns once a power cut would spare it.
// name must be fit for a file. With replace, the draft takes any earlier entry's
// place in one step, and that entry is then the draft.
func (s *Store) Put(draft Draft, kind Kind, name string, document any, replace bool) (*Entry, error) {
	e := &Entry{Name: name, Manifest: Manifest{Version: version}}
	var err error
	e.Document, err = json.Marshal(document)
	if err != nil {
		return nil, err
	} else if err := e.seal(string(draft)); err != nil {
		return nil, err
	}
	if s.Used()+e.Bytes() > s.Quota {
		for _, step := range s.List(Steps) {
			if kind != Steps { // A build needs its last step.
				_ = s.Remove(Steps, step.Name)
			}
		}
	}
	path := s.path(kind, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	old, after := s.entries[path], maps.Clone(s.entries)
	after[path] = e
	how := uint(unix.RENAME_NOREPLACE)
	if old != nil && !replace {
		return nil, fs.ErrExist
	} else if old != nil {
		how = unix.RENAME_EXCHANGE
	}
	if need := used(after); need > s.Quota && need > used(s.entries) {
		return nil, api.Errorf(api.DiskFull, "the quota is used up: with this, %d MiB would be saved, and %d may be (--max-saved); delete a snapshot or a paused sandbox", need>>20, s.Quota>>20)
	} else if err := unix.Renameat2(unix.AT_FDCWD, string(draft), unix.AT_FDCWD, path, how); err != nil {
		return nil, &fs.PathError{Op: "rename", Path: path, Err: err}
	}
	s.entries = after
	_ = syncPath(filepath.Dir(path)) // It is in place, and failing now would say that it is not.
	return e, nil
}

// Get returns nil if there is no such entry.
func (s *Store) Get(kind Kind, name string) *Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(kind, name)
}

func (s *Store) find(kind Kind, name string) *Entry {
	if e := s.entries[s.path(kind, name)]; e != nil && e.Name == name {
		return e
	}
	return nil
}

// List returns the entries by name.
func (s *Store) List(kind Kind) (all []*Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(s.entries)) {
		if filepath.Dir(path) == s.path(kind, "") {
			all = append(all, s.entries[path])
		}
	}
	return all
}

// Borrow links an entry's files into a draft, which outlasts the entry's removal.
// A file that has gone is left out.
func (s *Store) Borrow(kind Kind, name string) (*Entry, Draft, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(kind, name)
	if e == nil {
		return nil, "", fs.ErrNotExist
	} else if e.Err != nil {
		return nil, "", e.Err
	}
	draft, err := s.NewDraft()
	for file := range e.Files {
		if err == nil {
			err = os.Link(filepath.Join(s.path(kind, name), file), filepath.Join(string(draft), file))
		}
		if errors.Is(err, fs.ErrNotExist) && draft != "" {
			err = nil
		}
	}
	if err != nil {
		draft.Discard()
	}
	return e, draft, err
}

// Remove needs no room on the disk.
func (s *Store) Remove(kind Kind, name string) error {
	doomed := filepath.Join(s.Work(), "gone-"+rand.Text())
	defer Draft(doomed).Discard()
	// First, or a power cut could bring back an entry without its files.
	defer syncPath(s.path(kind, "")) //nolint:errcheck // It is gone either way.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(kind, name) == nil {
		return fs.ErrNotExist
	} else if err := os.Rename(s.path(kind, name), doomed); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(s.entries, s.path(kind, name))
	return nil
}

// Used is what all entries take on the disk. A file that several share counts once.
func (s *Store) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return used(s.entries)
}

func used(entries map[string]*Entry) (total int64) {
	seen := map[uint64]bool{}
	for _, e := range entries {
		for _, f := range e.Files {
			if !seen[f.inode] {
				seen[f.inode], total = true, total+f.stored
			}
		}
	}
	return total
}
