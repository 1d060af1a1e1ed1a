package audit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"cordon/internal/host/store"
)

const (
	// answerLife is short, because a report of malware may come at any time.
	answerLife = time.Hour
	// recordLife can be long, because a record's key holds the time of its last change.
	recordLife = 7 * 24 * time.Hour
)

// cache holds one kind of answer from one service, in one file. Only whole,
// successful answers go in. It is an aid: a file that cannot be read is empty,
// and of two checks that save at once one loses its entries.
type cache[T any] struct {
	file string

	mu      sync.Mutex
	entries map[string]cached[T]
	grown   bool
}

type cached[T any] struct {
	At    time.Time `json:"at"`
	Value T         `json:"value"`
}

func (s service) cacheFile(dir, kind string) string {
	return filepath.Join(dir, fmt.Sprintf("%s-%x", kind, sha256.Sum256([]byte(s.base))))
}

// openCache keeps answers in memory alone if dir is empty.
func openCache[T any](dir string, s service, kind string, life time.Duration) *cache[T] {
	c := new(cache[T])
	if dir != "" {
		c.file = s.cacheFile(dir, kind)
	}
	if text, _ := os.ReadFile(c.file); json.Unmarshal(text, &c.entries) != nil || c.entries == nil {
		c.entries = map[string]cached[T]{}
	}
	maps.DeleteFunc(c.entries, func(_ string, e cached[T]) bool { return time.Since(e.At).Abs() > life })
	return c
}

func (c *cache[T]) get(key string) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries[key]
	return e.Value, ok
}

func (c *cache[T]) put(key string, value T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[key], c.grown = cached[T]{time.Now(), value}, true
}

func (c *cache[T]) save() {
	if c.grown && c.file != "" && os.MkdirAll(filepath.Dir(c.file), 0o700) == nil {
		_ = store.ReplaceFile(c.file, func(w io.Writer) error { return json.NewEncoder(w).Encode(c.entries) })
	}
}

// lacking returns the keys that have no entry.
func (c *cache[T]) lacking(keys []key) (missing []key) {
	for _, k := range keys {
		if _, ok := c.get(k.String()); !ok {
			missing = append(missing, k)
		}
	}
	return missing
}
