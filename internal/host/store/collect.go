package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"cordon/internal/plain"

	"github.com/gofrs/flock"
)

// Bounds is what Collect leaves of the caches.
type Bounds struct {
	MaxBytes int64
	// MaxAge counts from an entry's last use.
	MaxAge time.Duration
	// DryRun removes nothing, and reports the same.
	DryRun bool
}

// Collection is what Collect did.
type Collection struct {
	Removed []Entry
	// KeptBytes includes InUse, the entries that the bounds would have removed.
	KeptBytes int64
	InUse     []Entry
}

// Entry is a file or folder of the store.
type Entry struct {
	Path  string
	Bytes int64
	used  time.Time
	// locked says that users hold a shared lock on Path + ".lock".
	locked bool
}

// doomed marks an entry that is being removed, so that no user finds half of one.
const doomed = ".gone"

const auditFolder = "audit-v1"

// AuditCache is the folder for the answers of deps.dev and OSV. It may not exist yet.
func (s *Store) AuditCache() string { return filepath.Join(s.home, auditFolder) }

// caches lists the folders that Collect bounds. It leaves alone every name that
// does not match: an entry, and then perhaps a suffix.
var caches = []struct {
	folder string
	name   *regexp.Regexp
	locked bool
}{
	{"marks-v1", regexp.MustCompile(`^([a-z]+-[0-9a-f]{32,})(?:\.gone)?$`), false},
	{auditFolder, regexp.MustCompile(`^([a-z]+-[0-9a-f]{64}(?:\.new\d+)?)(?:\.gone)?$`), false},
	{"images-v1", regexp.MustCompile(`^([0-9a-f]{64,})(?:\.gone|\.lock)?$`), true},
	{archiveFolder, regexp.MustCompile(`^([0-9a-f]{64}(?:\.new\d+)?)(?:\.gone)?$`), false},
	{resultFolder, regexp.MustCompile(`^([0-9a-f]{64}(?:\.new\d+)?)(?:\.gone)?$`), false},
	{"microvm-v1", regexp.MustCompile(`^((?:root|machine)-[0-9a-f]{64})(?:\.gone)?$`), false},
	{toolchainFolder, regexp.MustCompile(`^([0-9a-f]{64})(?:\.gone|\.lock)?$`), true},
	{layerFolder, regexp.MustCompile(`^([0-9a-f]{64})(?:\.gone|\.lock)?$`), true},
}

// Collect removes what dead processes left, and then the least recently used
// entries until the caches are within bounds. It goes on after an error.
func (s *Store) Collect(bounds Bounds) (c Collection, err error) {
	abandoned, err := s.claimAbandoned()
	for _, scratch := range abandoned {
		e := Entry{Path: scratch.path, Bytes: diskUse(scratch.path)}
		end := scratch.lock.Close
		if !bounds.DryRun {
			makeRemovable(scratch.path)
			end = scratch.Remove
		}
		if failed := end(); failed != nil {
			err = errors.Join(err, failed)
		} else {
			c.Removed = append(c.Removed, e)
		}
	}

	entries, failed := s.entries()
	err = errors.Join(err, failed)
	for _, e := range entries {
		c.KeptBytes += e.Bytes
	}
	for _, e := range entries {
		if time.Since(e.used) <= bounds.MaxAge && (c.KeptBytes <= bounds.MaxBytes || e.Bytes == 0) {
			continue
		}
		switch free, failed := e.evict(bounds.DryRun); {
		case failed != nil:
			err = errors.Join(err, failed)
		case free:
			c.Removed, c.KeptBytes = append(c.Removed, e), c.KeptBytes-e.Bytes
		default:
			c.InUse = append(c.InUse, e)
		}
	}
	return c, err
}

// Tidy holds the caches to the bounds of `cordon gc`, unless that was done within ten minutes.
// Its only error is a variable that it cannot read; `cordon gc` says what cannot be removed.
func (s *Store) Tidy() (err error) {
	bounds, stamp := DefaultBounds, filepath.Join(s.markRoot(), "tidied")
	if size := strings.TrimSpace(os.Getenv("CORDON_MAX_SIZE")); size != "" {
		bounds.MaxBytes, err = plain.Size(size)
		if err != nil {
			return fmt.Errorf("CORDON_MAX_SIZE is %q; give a size such as 10G", size)
		}
	}
	if time.Since(lastUse(stamp)).Abs() > 10*time.Minute && os.WriteFile(stamp, []byte("\n"), 0o600) == nil {
		_, _ = s.Collect(bounds)
	}
	return nil
}

// entries lists the caches, least recently used first. What is left of an entry
// that is not there, such as the lock of a failed download, counts as never used.
func (s *Store) entries() (entries []Entry, err error) {
	seen := map[string]bool{}
	for _, cache := range caches {
		files, failed := os.ReadDir(filepath.Join(s.home, cache.folder))
		if !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
		for _, file := range files {
			match := cache.name.FindStringSubmatch(file.Name())
			if match == nil {
				continue
			}
			if path := filepath.Join(s.home, cache.folder, match[1]); !seen[path] {
				seen[path] = true
				entries = append(entries, Entry{path, diskUse(path) + diskUse(path+doomed), lastUse(path), cache.locked})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.used.Compare(b.used) })
	return entries, err
}

func lastUse(path string) time.Time {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// evict removes an entry, unless it is in use or has been since it was listed.
func (e Entry) evict(dryRun bool) (free bool, err error) {
	lockPath := e.Path + ".lock"
	// Locking makes the file, which a dry run must not.
	if e.locked && (!dryRun || !lastUse(lockPath).IsZero()) {
		lock := flock.New(lockPath)
		defer lock.Close()
		if free, err := lock.TryLock(); !free {
			return false, err
		}
		// Another Collect may have removed this file, and a user locked a new one.
		held, err := lock.Stat()
		if named, gone := os.Stat(lockPath); err != nil || gone != nil || !os.SameFile(held, named) {
			return false, err
		}
	}
	free = lastUse(e.Path).Equal(e.used)
	if !free || dryRun {
		return free, nil
	}
	if err := removeTree(e.Path + doomed); err != nil {
		return false, err
	}
	if err := os.Rename(e.Path, e.Path+doomed); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	// The lock goes last. A user who was waiting on it sees that, and makes a new one.
	return true, errors.Join(removeTree(e.Path+doomed), os.RemoveAll(lockPath))
}

// diskUse counts blocks, since a sandbox's disk is sparse. It follows no link.
func diskUse(root string) (bytes int64) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil {
			bytes += stored(info)
		}
		return nil
	})
	return bytes
}

func removeTree(root string) error {
	makeRemovable(root)
	return os.RemoveAll(root)
}

// makeRemovable opens up read-only folders, which only root could empty.
func makeRemovable(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // If this mattered, the removal says so.
		}
		return nil
	})
}
