// Package layer keeps what a sandbox installed as a read-only file system that
// later sandboxes start from. It trusts its caller that the key names all that
// went into it, and trusts neither the guest's stream nor the disk.
package layer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/host/store"
	"cordon/internal/report"
)

// The files in a layer's folder.
const (
	contentFile  = "layer.erofs"
	recordFile   = "layer.json"
	verifiedFile = "verified"
)

// Layer is a sound layer, which stays at Path until it is closed.
type Layer struct {
	Path string
	Record
	release func() error
}

// Record describes a layer.
type Record struct {
	Key string `json:"key"`
	// Sum is the size and checksum of the content, with the facts below. It catches
	// accidents: whoever could forge it could change cordon too.
	Sum string `json:"sum"`
	// Private lists the packages in it that were fetched with a credential.
	Private []string `json:"private"`
	// Tried lists where its install tried to go, which a check that reuses it does not see.
	Tried []report.Destination `json:"tried,omitempty"`
	// Served has the name and the version of each package in it, unless a lockfile pins them all.
	Served [][2]string `json:"served,omitempty"`
}

// Close lets the cache give the layer up.
func (l *Layer) Close() error { return l.release() }

// Find returns nil if there is no such layer. One that is damaged is removed.
func Find(ctx context.Context, state *store.Store, key string) *Layer {
	dir := state.Layer(key)
	if _, err := os.Stat(dir); err != nil {
		return nil
	}
	lease, err := store.Lease(ctx, dir)
	if err != nil {
		return nil
	}
	l := &Layer{Path: filepath.Join(dir, contentFile), release: lease.Close}
	text, _ := os.ReadFile(filepath.Join(dir, recordFile))
	if json.Unmarshal(text, &l.Record) == nil && l.Key == key {
		if l.sound(text) {
			_ = os.Chtimes(dir, time.Time{}, time.Now()) // Marks it as used.
			return l
		}
	}
	_, _ = os.RemoveAll(dir), lease.Close()
	return nil
}

// sound reads the content, unless it did so today and nothing has touched the content or the record since.
func (l *Layer) sound(record []byte) bool {
	var stat unix.Stat_t
	if unix.Stat(l.Path, &stat) != nil {
		return false
	}
	mark := filepath.Join(filepath.Dir(l.Path), verifiedFile)
	state := fmt.Sprint(stat.Ino, stat.Size, stat.Ctim, crc32.ChecksumIEEE(record), time.Now().UTC().Format(time.DateOnly))
	if was, _ := os.ReadFile(mark); string(was) == state {
		return true
	} else if sum, err := l.sum(); err != nil || sum != l.Sum {
		return false
	}
	// A change within the same tick of the clock would leave the time as it is.
	if time.Since(time.Unix(stat.Ctim.Unix())) > 2*time.Second {
		_ = os.WriteFile(mark, []byte(state), 0o600)
	}
	return true
}

func (l *Layer) sum() (string, error) {
	f, err := os.Open(l.Path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	fmt.Fprintf(sum, "%q %q", l.Private, l.Served)
	size, err := io.CopyBuffer(sum, struct{ io.Reader }{f}, make([]byte, 256<<10))
	return fmt.Sprintf("%d-%x", size, sum.Sum32()), err
}

// Make packs the tar stream that export writes, in the form of wire.Export, if it
// fits within a number of bytes. No one else finds the layer until it is kept.
func Make(state *store.Store, record Record, limit int64, export func(io.Writer) error) (*Layer, error) {
	scratch, err := state.NewScratch()
	if err != nil {
		return nil, err
	}
	l := &Layer{Path: filepath.Join(scratch.Path(), contentFile), Record: record, release: scratch.Remove}
	err = write(l.Path, limit, false, export)
	if err == nil {
		l.Sum, err = l.sum()
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Keep moves a copy of a layer from Make into the cache, whole or not at all. Of
// several with one key, the first stays.
func (l *Layer) Keep(ctx context.Context, state *store.Store) error {
	lease, err := store.Lease(ctx, state.Layer(l.Key))
	if err != nil {
		return err
	}
	defer lease.Close()
	made := filepath.Join(filepath.Dir(l.Path), "entry")
	text, _ := json.Marshal(l.Record)
	err = errors.Join(os.Mkdir(made, 0o700), os.Link(l.Path, filepath.Join(made, contentFile)), os.WriteFile(filepath.Join(made, recordFile), text, 0o600))
	if err == nil {
		err = os.Rename(made, state.Layer(l.Key))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
