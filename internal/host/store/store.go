// Package store keeps cordon's state on the host's disk. It trusts what it
// finds there, which only the user who runs cordon can write.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Store is cordon's home folder.
type Store struct {
	home string
	// durable is for what must outlast the emptying of a cache.
	durable string
	turns   sync.Map
}

// Open creates the home folder if need be. An empty home means the user's cache
// folder, and their state folder for the service's own files.
func Open(home string) (*Store, error) {
	var durable string
	if home == "" {
		if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
			durable = filepath.Join(state, "cordon")
		} else if user, err := os.UserHomeDir(); err == nil {
			durable = filepath.Join(user, ".local", "state", "cordon")
		}
	}
	home, err := Locate(home)
	if err != nil {
		return nil, err
	}
	s := &Store{home: home, durable: cmp.Or(durable, home)}
	if err := errors.Join(os.MkdirAll(s.scratchRoot(), 0o700), os.MkdirAll(s.markRoot(), 0o700)); err != nil {
		return nil, fmt.Errorf("cannot keep state in %s (%w); set CORDON_HOME to a writable folder", home, err)
	}
	return s, nil
}

// Locate returns the absolute path of the home folder that Open would use. It creates nothing.
func Locate(home string) (string, error) {
	if home == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no folder for cordon's state (%w); set CORDON_HOME", err)
		}
		home = filepath.Join(cache, "cordon")
	}
	return filepath.Abs(home)
}

// Home is the folder's absolute path.
func (s *Store) Home() string { return s.home }

// ServiceFolder holds the service's key, socket and database. It may not exist yet.
func (s *Store) ServiceFolder() string { return filepath.Join(s.durable, "service-v1") }

// ChecksFolder holds the logs, artifacts and uploads of the service's checks. It may not exist yet.
func (s *Store) ChecksFolder() string { return filepath.Join(s.durable, "checks-v1") }

// CachedChecksFolder is where a service moves them from, if it finds any there. It may be ChecksFolder itself.
func (s *Store) CachedChecksFolder() string { return filepath.Join(s.home, "checks-v1") }

// Each stored format has its version in its folder's name.
func (s *Store) scratchRoot() string { return filepath.Join(s.home, "scratch-v1") }
func (s *Store) markRoot() string    { return filepath.Join(s.home, "marks-v1") }

// Once calls do unless a call under the same name has succeeded before.
func (s *Store) Once(name string, do func() error) error {
	mark := filepath.Join(s.markRoot(), name)
	if _, err := os.Stat(mark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o600)
}
