package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/wire"
	"cordon/internal/service/volume"
)

// syncEvery is the least time between two looks at volumes that no request asked for.
const syncEvery = 2 * time.Second

// mount is a volume in a sandbox.
type mount struct {
	*volume.Mount
	path     string
	readOnly bool
}

// readOnlySuffix follows a volume's name in a mount that only reads. No name has a colon.
const readOnlySuffix = ":ro"

var systemFolders = []string{"/.cordon", "/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"}

// vetVolumes returns a request's volumes by their clean paths, and by name where it gave an ID.
func (m *machines) vetVolumes(ctx context.Context, asked map[string]string, onBase bool) (map[string]string, error) {
	if len(asked) == 0 {
		return nil, nil
	}
	taken := slices.Clone(systemFolders)
	if onBase {
		img, err := m.loadImage(ctx, settings.BaseImage)
		if err != nil {
			return nil, err
		}
		defer img.Close()
		for _, bind := range img.Root.Binds {
			taken = append(taken, bind.Guest)
		}
		for _, file := range img.Root.Files {
			if !file.Mode.IsDir() {
				taken = append(taken, file.Path)
			}
		}
	}
	vetted := map[string]string{}
	for _, given := range slices.Sorted(maps.Keys(asked)) {
		at := path.Clean(given)
		if !path.IsAbs(at) || at == "/" || len(at) > 255 || plain.Line(at, 255) != at || strings.ContainsFunc(at, unicode.IsControl) {
			return nil, api.Errorf(api.Invalid, "volumes: %.300q is no place for one; give an absolute path of up to 255 bytes, such as /data", given)
		}
		for _, other := range taken {
			if plain.Within(at, other) || plain.Within(other, at) {
				return nil, api.Errorf(api.Invalid, "volumes: %s overlaps %s, which is the system's or another volume's", at, other)
			}
		}
		ref, readOnly := strings.CutSuffix(asked[given], readOnlySuffix)
		v, err := m.Volumes.Find(ref)
		if err != nil {
			return nil, api.Errorf(api.NotFound, "volumes: %v; create it first", err)
		}
		name := v.Name
		if readOnly {
			name += readOnlySuffix
		} else if slices.Contains(slices.Collect(maps.Values(vetted)), name) {
			return nil, api.Errorf(api.Conflict, "volumes: %s can be mounted for writing only once; mount it again as %[1]s%s", name, readOnlySuffix)
		}
		vetted[at], taken = name, append(taken, at)
	}
	return vetted, nil
}

// attachVolumes is for a box that has been admitted. They are its own until it is deleted.
func (m *machines) attachVolumes(b *box) error {
	names := b.describe().Volumes
	for _, at := range slices.Sorted(maps.Keys(names)) {
		name, readOnly := strings.CutSuffix(names[at], readOnlySuffix)
		v, err := m.Volumes.Find(name)
		if err != nil {
			return err
		}
		if err := cmp.Or(v.Err, v.Attach(b.id, !readOnly)); err != nil {
			return err
		}
		b.mounts = append(b.mounts, &mount{path: at, readOnly: readOnly, Mount: v.Mount(func(op wire.VolumeOp, input func(io.Writer) error, output io.Writer) (wire.Reply, error) {
			reply, err := b.sandbox.Disk(at, b.user, readOnly)(op, input, output)
			if hit, ok := errors.AsType[*sandbox.LimitError](err); ok && hit.Limit == report.LimitDisk {
				err = v.Full()
			}
			return reply, err
		})})
	}
	return nil
}

// volumeDigests has one for each path at which the sandbox may write to a volume.
func (b *box) volumeDigests(ctx context.Context) (map[string]string, error) {
	digests := map[string]string{}
	return digests, b.eachMount("could not be read", func(m *mount) (err error) {
		if !m.readOnly {
			digests[m.path], err = m.Digest(ctx)
		}
		return err
	})
}

// replaceVolumes leaves an empty folder where a snapshot's sandbox had a volume and this one has none.
func (b *box) replaceVolumes(ctx context.Context, former map[string]string) error {
	for at := range former {
		if !slices.ContainsFunc(b.mounts, func(m *mount) bool { return plain.Within(at, m.path) }) {
			if _, err := b.sandbox.At(at, b.user).MakeFolder(ctx); err != nil {
				return b.explain(err)
			}
		}
	}
	return nil
}

func (b *box) disks() (disks []engine.Disk) {
	for _, m := range b.mounts {
		disks = append(disks, engine.Disk{Path: m.path, MiB: m.MiB})
	}
	return disks
}

// eachMount goes on after a failure, so that one full volume costs no other its changes.
func (b *box) eachMount(failure string, do func(*mount) error) (first error) {
	for _, m := range b.mounts {
		err := do(m)
		if _, refused := errors.AsType[*guest.RefusedError](err); refused {
			err = b.explain(err)
		}
		if err != nil && !api.Is(err, api.Internal) {
			known := api.AsError(err)
			first = cmp.Or(first, api.Errorf(known.Code, "%s %s: %s", m.path, failure, known.Message))
		} else if err != nil {
			first = cmp.Or(first, fmt.Errorf("%s %s: %w", m.path, failure, err))
		}
	}
	return first
}

// loadVolumes gives the guest what the host has.
func (b *box) loadVolumes() error {
	return b.eachMount("could not be loaded", func(m *mount) error { return m.Pull() })
}

// storeVolumes returns once what the guest has changed is on the host's disk.
// It takes no context, since a write is kept whether or not anyone waits for it.
func (b *box) storeVolumes() error {
	return b.eachMount("has changes that are not stored", func(m *mount) error {
		if m.readOnly {
			return nil
		}
		return m.Push()
	})
}

// syncVolumes serves whatever runs in the background, and spends at most a tenth of the time on it.
func (s *Sandboxes) syncVolumes(b *box) {
	for wait, failing := syncEvery, false; ; {
		select {
		case <-b.ctx.Done():
			return
		case <-time.After(wait):
		}
		b.awaitSaving()
		began := time.Now()
		err := cmp.Or(b.storeVolumes(), b.loadVolumes())
		if !failing && b.ctx.Err() == nil {
			s.warnIf(err, "could not keep a volume in step", "sandbox", b.id)
		}
		wait, failing = max(syncEvery, 9*time.Since(began)), err != nil
	}
}

// storeLast stores the volumes of a sandbox that is being deleted. A capture has done so already.
func (b *box) storeLast() error {
	if !slices.ContainsFunc(b.mounts, func(m *mount) bool { return !m.readOnly }) || b.stored.Load() || b.describe().Status != api.Deleted {
		return nil
	}
	ctx := context.WithoutCancel(b.ctx)
	if b.sandbox.Freeze(ctx) != nil {
		return errors.New("it ended before the last changes to its volumes could be stored")
	}
	return b.storeVolumes()
}
