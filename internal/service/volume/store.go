// Package volume stores the files that outlive sandboxes. A volume is one SQLite
// database, with names, links and contents as rows, so nothing that a guest chose
// is ever a path on the host, and a change is one transaction. It trusts its own
// folder, and nothing that a guest sends. An error that is the request's doing is an *api.Error.
package volume

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cordon/internal/api"
)

// The sizes of a volume, in MiB.
const (
	defaultMiB = 1024
	mostMiB    = 1 << 20
)

var (
	fitName  = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}$`)
	likeAnID = regexp.MustCompile(`^vol[a-z2-7]{17}$`)
)

// unfinished starts the name of a folder that is being made or removed.
const unfinished = "unfinished."

// Store is a folder of volumes, each in a folder ID-NAME. One process has it open.
type Store struct {
	dir    string
	mu     sync.Mutex
	byName map[string]*Volume
}

// Open sweeps up after a crash. A volume that cannot be read is listed, and can only be deleted.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, byName: map[string]*Volume{}}
	folders, err := os.ReadDir(dir)
	for _, folder := range folders {
		if id, name, _ := strings.Cut(folder.Name(), "-"); likeAnID.MatchString(id) {
			s.byName[name] = open(filepath.Join(dir, folder.Name()), id, name)
		} else if strings.HasPrefix(id, unfinished) {
			_ = os.RemoveAll(filepath.Join(dir, folder.Name())) // Or the next start will.
		}
	}
	return s, err
}

// Close closes every volume.
func (s *Store) Close() {
	for _, v := range s.all() {
		_ = v.db.Close() // Every change is on the disk already.
	}
}

// Create makes an empty volume.
func (s *Store) Create(ctx context.Context, req api.CreateVolume) (none api.Volume, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !fitName.MatchString(req.Name):
		return none, api.Errorf(api.Invalid, "name: a volume cannot be called %.200q; use up to 128 letters, digits, _ and -", req.Name)
	case likeAnID.MatchString(req.Name):
		return none, api.Errorf(api.Invalid, "name: %s has the form of an ID; choose another", req.Name)
	case req.SizeMiB < 0 || req.SizeMiB > mostMiB:
		return none, api.Errorf(api.Invalid, "size_mib: give from 1 to %d", mostMiB)
	case s.byName[req.Name] != nil:
		return none, api.Errorf(api.Conflict, "name: there is a volume %s already", req.Name)
	}
	id := "vol" + strings.ToLower(rand.Text()[:17])
	draft, dir := filepath.Join(s.dir, unfinished+id), filepath.Join(s.dir, id+"-"+req.Name)
	defer func() { _ = os.RemoveAll(draft) }()
	err := create(draft, cmp.Or(req.SizeMiB, defaultMiB))
	if err == nil {
		err = s.rename(draft, dir)
	}
	if err != nil {
		return none, fmt.Errorf("creating the volume %s: %w", req.Name, err)
	}
	s.byName[req.Name] = open(dir, id, req.Name)
	return s.byName[req.Name].describe(ctx), nil
}

func (s *Store) rename(from, to string) error {
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(from, to), dir.Sync(), dir.Close())
}

// Find returns the volume that has a name or an ID. It needs no closing.
func (s *Store) Find(ref string) (*Volume, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, v := range s.byName {
		if name == ref || v.ID == ref {
			return v, nil
		}
	}
	return nil, api.Errorf(api.NotFound, "there is no volume %.200q", ref)
}

// Get describes a volume.
func (s *Store) Get(ctx context.Context, ref string) (api.Volume, error) {
	v, err := s.Find(ref)
	if err != nil {
		return api.Volume{}, err
	}
	return v.describe(ctx), nil
}

// List describes the volumes, by name.
func (s *Store) List(ctx context.Context) []api.Volume {
	list := []api.Volume{}
	for _, v := range s.all() {
		list = append(list, v.describe(ctx))
	}
	return list
}

func (s *Store) all() []*Volume {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Volume) int { return cmp.Compare(a.Name, b.Name) })
}

// Delete frees a volume's name and space, unless a sandbox has it.
func (s *Store) Delete(ctx context.Context, ref string) (api.Volume, error) {
	v, err := s.Find(ref)
	if err != nil {
		return api.Volume{}, err
	}
	v.writing.Lock() // Which keeps Attach out.
	defer v.writing.Unlock()
	info, gone := v.describe(ctx), filepath.Join(s.dir, unfinished+v.ID)
	if v.deleted.Load() {
		return info, v.errDeleted()
	} else if len(info.Sandboxes) > 0 {
		return info, api.Errorf(api.Conflict, "the volume %s is in use; first delete the sandbox %s", v.Name, strings.Join(info.Sandboxes, ", "))
	}
	if err := s.rename(v.dir, gone); err != nil {
		return info, fmt.Errorf("deleting the volume %s: %w", v.Name, err)
	}
	v.deleted.Store(true)
	s.mu.Lock()
	delete(s.byName, v.Name)
	s.mu.Unlock()
	return info, errors.Join(v.db.Close(), os.RemoveAll(gone))
}
