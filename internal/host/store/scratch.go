package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cordon/internal/host/retry"

	"github.com/gofrs/flock"
)

// A scratch folder holds these two files beside whatever its user puts there.
const (
	// lockFile is locked for as long as the owner lives. The kernel lets go of it
	// however the owner dies.
	lockFile = "lock"
	// cgroupsFile lists, a path on each line, the cgroups to remove with the folder.
	cgroupsFile = "cgroups"
)

// Scratch is a folder that lasts no longer than the process that made it: if
// that process does not remove it, the next Sweep does.
type Scratch struct {
	store *Store
	path  string
	lock  *flock.Flock
}

// NewScratch makes a scratch folder with a random name.
func (s *Store) NewScratch() (*Scratch, error) {
	// Until it is locked, a new folder looks abandoned.
	noSweep := s.sweepLock()
	if err := noSweep.RLock(); err != nil {
		return nil, err
	}
	defer noSweep.Close()
	scratch := s.scratch(strings.ToLower(rand.Text()[:16]))
	if err := os.Mkdir(scratch.path, 0o700); err != nil {
		return nil, err
	}
	return scratch, scratch.lock.Lock()
}

func (s *Store) sweepLock() *flock.Flock { return flock.New(s.scratchRoot() + ".lock") }

func (s *Store) scratch(name string) *Scratch {
	path := filepath.Join(s.scratchRoot(), name)
	return &Scratch{store: s, path: path, lock: flock.New(filepath.Join(path, lockFile))}
}

// Sweep removes what dead processes left behind.
func (s *Store) Sweep() error {
	abandoned, err := s.claimAbandoned()
	for _, scratch := range abandoned {
		err = errors.Join(err, scratch.Remove())
	}
	return err
}

func (s *Store) claimAbandoned() ([]*Scratch, error) {
	sweeping := s.sweepLock()
	if err := sweeping.Lock(); err != nil {
		return nil, err
	}
	defer sweeping.Close()
	entries, err := os.ReadDir(s.scratchRoot())
	var abandoned []*Scratch
	for _, entry := range entries {
		scratch := s.scratch(entry.Name())
		// An error here means that the owner has just removed the folder.
		if locked, _ := scratch.lock.TryLock(); locked {
			abandoned = append(abandoned, scratch)
		}
	}
	return abandoned, err
}

// Path is the folder's absolute path. Its last element is unique on the host.
func (s *Scratch) Path() string { return s.path }

// Record notes a cgroup to remove with the folder.
func (s *Scratch) Record(cgroup string) error {
	f, err := os.OpenFile(filepath.Join(s.path, cgroupsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(cgroup + "\n")
	return errors.Join(err, f.Close())
}

// Remove removes the recorded cgroups and then the folder. After an error the
// record is still there for a later Sweep.
func (s *Scratch) Remove() error {
	defer s.lock.Close()
	record, err := os.ReadFile(filepath.Join(s.path, cgroupsFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range strings.Lines(string(record)) {
		// A line cut short by a crash would name some other cgroup.
		if cgroup, whole := strings.CutSuffix(line, "\n"); whole {
			if err := removeCgroup(cgroup); err != nil {
				return err
			}
		}
	}
	// A sweep that looked in just now would make the lock file anew.
	noSweep := s.store.sweepLock()
	if err := noSweep.RLock(); err != nil {
		return err
	}
	defer noSweep.Close()
	return os.RemoveAll(s.path)
}

// removeCgroup waits a little for the kernel to let go of the last processes.
func removeCgroup(path string) error {
	busy := func(err error) bool { return errors.Is(err, syscall.EBUSY) }
	pauses := retry.Backoff{First: time.Millisecond, Longest: 10 * time.Millisecond, For: 2 * time.Second, Transient: busy}
	if err := pauses.Do(context.Background(), func() error { return os.Remove(path) }); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
