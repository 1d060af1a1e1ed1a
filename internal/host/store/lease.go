package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Lease takes the shared lock that keeps Collect from a cache's entry, which need not exist yet.
func Lease(ctx context.Context, entry string) (*flock.Flock, error) {
	// The folder is private, as an image or a package may be.
	if err := os.MkdirAll(filepath.Dir(entry), 0o700); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(entry + ".lock")
		if _, err := lock.TryRLockContext(ctx, 50*time.Millisecond); err != nil {
			return nil, err
		}
		held, err := lock.Stat()
		if err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		// A lock on a file that Collect has just removed holds nothing.
		if named, err := os.Stat(lock.Path()); err == nil && os.SameFile(held, named) {
			return lock, nil
		}
		_ = lock.Close()
	}
}

const layerFolder, archiveFolder, resultFolder = "layers-v1", "archives-v1", "results-v1"

// BaseResult is the file of the base's result that has a key of 64 hexadecimal digits. Its folder may not exist yet.
func (s *Store) BaseResult(key string) string { return filepath.Join(s.home, resultFolder, key) }

// ArchiveCache is the folder for the packages' archives. It may not exist yet.
func (s *Store) ArchiveCache() string { return filepath.Join(s.home, archiveFolder) }

// Layer is the folder of the layer that has a key of 64 hexadecimal digits.
func (s *Store) Layer(key string) string { return filepath.Join(s.home, layerFolder, key) }

// DefaultBounds are the bounds of `cordon gc`, to which a check also holds the caches.
var DefaultBounds = Bounds{MaxBytes: 10 << 30, MaxAge: 30 * 24 * time.Hour}

const toolchainFolder = "toolchains-v1"

// Toolchains is the folder for those that cordon has downloaded, each named by 64 hexadecimal digits. It may not exist yet.
func (s *Store) Toolchains() string { return filepath.Join(s.home, toolchainFolder) }
