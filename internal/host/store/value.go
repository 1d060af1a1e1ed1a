package store

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A kept value is gzipped JSON, whose checksum shows damage.

// FindValue reads what KeepValue left in a file. It returns nil if there is none, or it is damaged.
func FindValue[T any](file string) *T {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, err := gzip.NewReader(f)
	if err != nil {
		return nil
	}
	var value T
	content := json.NewDecoder(text)
	if content.Decode(&value) != nil {
		return nil
	}
	// The checksum is verified at the end.
	if _, err := content.Token(); !errors.Is(err, io.EOF) {
		return nil
	}
	_ = os.Chtimes(file, time.Time{}, time.Now()) // Marks it as used.
	return &value
}

// KeepValue stores a value in a file of a cache, whole or not at all.
func KeepValue(file string, value any) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return ReplaceFile(file, func(w io.Writer) error {
		text, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		return errors.Join(json.NewEncoder(text).Encode(value), text.Close())
	})
}

// ReplaceFile has a file appear whole or not at all.
func ReplaceFile(file string, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(file), filepath.Base(file)+".new")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(write(f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), file)
}

// Key is the digest of some values, as JSON, by which a cache names what was made from them.
func Key(parts ...any) string {
	text, _ := json.Marshal(parts) // Callers give only what JSON can hold.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// Turn waits until nobody else in this process is making the entry of a cache that has a key, so that
// checks which run together make it once. It gives up when ctx ends. end may be called again.
func (s *Store) Turn(ctx context.Context, key string) (end func(), waited bool) {
	mine := make(chan struct{})
	for {
		other, taken := s.turns.LoadOrStore(key, mine)
		if !taken {
			return sync.OnceFunc(func() { s.turns.Delete(key); close(mine) }), waited
		}
		select {
		case <-other.(chan struct{}):
			waited = true
		case <-ctx.Done():
			return func() {}, true
		}
	}
}
