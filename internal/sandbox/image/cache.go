package image

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"cordon/internal/host/store"
	"cordon/internal/sandbox/image/oci"
)

// entry is the path of an image's folder in the cache.
type entry string

func (e entry) root() string   { return string(e) + "/root.erofs" }
func (e entry) record() string { return string(e) + "/image.json" }

// record describes an entry. The size and the architecture tell one that was cut
// short, or made by another machine that shares the folder.
type record struct {
	oci.Description
	Size int64  `json:"size"`
	Arch string `json:"arch"`
}

const lockRetry = 50 * time.Millisecond

// use reads a sound entry, and marks it as used now.
func (e entry) use() (*oci.Description, error) {
	text, err := os.ReadFile(e.record())
	if err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, err
	}
	if info, err := os.Stat(e.root()); err != nil || info.Size() != r.Size || r.Arch != runtime.GOARCH {
		return nil, errors.New("the cached image is damaged")
	}
	return &r.Description, os.Chtimes(string(e), time.Time{}, time.Now())
}

// fill makes the entry in a scratch folder, which a crash leaves to the next
// sweep, and moves it into place whole.
func (e entry) fill(ctx context.Context, source *oci.Source, state *store.Store) (*oci.Description, error) {
	// Checks that start together download once. Nothing else rests on this lock.
	turn := flock.New(string(e) + ".pull.lock")
	if _, err := turn.TryLockContext(ctx, lockRetry); err != nil {
		return nil, err
	}
	defer func() { _, _ = os.Remove(turn.Path()), turn.Close() }()
	if d, err := e.use(); err == nil {
		return d, nil
	}
	scratch, err := state.NewScratch()
	if err != nil {
		return nil, err
	}
	defer func() { _ = scratch.Remove() }() // Or the next sweep does.
	made := entry(filepath.Join(scratch.Path(), "image"))
	if err := made.pack(ctx, source, scratch.Path()); err != nil {
		return nil, err
	}
	if d, err := e.use(); err == nil {
		return d, nil
	}
	if err := os.Rename(string(e), filepath.Join(scratch.Path(), "damaged")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := os.Rename(string(made), string(e)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return e.use()
}

func (e entry) pack(ctx context.Context, source *oci.Source, work string) error {
	if err := os.Mkdir(string(e), 0o700); err != nil {
		return err
	}
	needs := oci.Needs{Supplied: supplied, CABundle: CABundle}
	for _, t := range toolchains {
		needs.Toolchains = append(needs.Toolchains, t.Toolchain)
	}
	d, err := source.Pack(ctx, work, e.root(), needs)
	if err != nil {
		return err
	}
	info, err := os.Stat(e.root())
	if err != nil {
		return err
	}
	text, err := json.Marshal(record{*d, info.Size(), runtime.GOARCH})
	if err != nil {
		return err
	}
	return os.WriteFile(e.record(), text, 0o600)
}
