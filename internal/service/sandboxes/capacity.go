package sandboxes

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"strconv"

	"cordon/internal/api"
	"cordon/internal/service/keys"
)

// Capacity bounds all sandboxes together.
type Capacity struct {
	MaxSandboxes int
	// MaxMemoryMiB bounds the sum of their limits.
	MaxMemoryMiB int64
	// MaxSavedMiB bounds paused sandboxes and snapshots.
	MaxSavedMiB int64
}

// DefaultCapacity promises more memory than there is, because few sandboxes are
// near their limits at once. admit also looks at what is really free.
func DefaultCapacity() Capacity {
	return Capacity{MaxSandboxes: 128, MaxMemoryMiB: 4 * hostMemoryMiB("MemTotal"), MaxSavedMiB: 50 << 10}
}

// reserveMiB is the free memory below which no sandbox starts.
const reserveMiB = 256

var memoryLine = regexp.MustCompile(`(?m)^(\w+): +(\d+) kB`)

func hostMemoryMiB(field string) int64 {
	text, _ := os.ReadFile("/proc/meminfo")
	for _, line := range memoryLine.FindAllSubmatch(text, 3) {
		if kib, err := strconv.ParseInt(string(line[2]), 10, 64); err == nil && string(line[1]) == field {
			return kib >> 10
		}
	}
	return 0
}

// mostMemoryMiB is what one sandbox could have, were it alone.
func (c Capacity) mostMemoryMiB() int64 { return min(c.MaxMemoryMiB, hostMemoryMiB("MemTotal")) }

func (c Capacity) defaultMemoryMiB() int64 { return min(1024, c.mostMemoryMiB()) }

// CheckDisk returns an error while the disk of the caches, or that of the service's state, has no room.
func (s *Sandboxes) CheckDisk() error {
	if s.Store.Full() {
		return api.Errorf(api.DiskFull, "the host's disk is full; run `cordon gc`, or delete snapshots, paused sandboxes or volumes")
	}
	return nil
}

// Explain blames a full disk for a failure that has no other known cause, since few of the parts that meet one name it.
func (s *Sandboxes) Explain(err error) error {
	if api.Is(err, api.Internal) && s.Store.Full() {
		return api.Errorf(api.DiskFull, "the host's disk is full: %v", err)
	}
	return err
}

// admit gives a sandbox its name and its share, or says why it can have neither.
func (s *Sandboxes) admit(b *box) error {
	lowOnMemory := hostMemoryMiB("MemAvailable") < reserveMiB
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	promised, owned, ownedMiB := b.memoryMiB, int64(0), b.memoryMiB
	for _, other := range s.index.held {
		promised += other.memoryMiB
		if other.owner == b.owner {
			owned, ownedMiB = owned+1, ownedMiB+other.memoryMiB
		}
	}
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case s.index.holder(b.name) != nil || (s.index.sleeper(b.name) != nil && s.index.paused[b.id] == nil):
		return api.Errorf(api.Conflict, "name: there is a sandbox %s already; delete it, or ask to replace it", b.name)
	case len(s.index.held) >= s.MaxSandboxes:
		return api.Errorf(api.Full, "the host is full: it has %d sandboxes (--max-sandboxes); delete one, or try again later", len(s.index.held))
	case promised > s.MaxMemoryMiB:
		return api.Errorf(api.Full, "the host is full: its sandboxes may have %d MiB between them (--max-memory); delete one, or try again later", s.MaxMemoryMiB)
	case lowOnMemory:
		return api.Errorf(api.Full, "the host is full: less than %d MiB of its memory is free; try again later", reserveMiB)
	case !b.owner.Limited():
	case owned >= cmp.Or(b.owner.MaxSandboxes, keys.Half(s.MaxSandboxes)):
		return api.Errorf(api.Full, "the key %s has its share, of %d sandboxes (--max-sandboxes of `cordon key create`); delete or pause one", b.owner.Name, owned)
	case ownedMiB > cmp.Or(b.owner.MaxMemoryMiB, max(keys.Half(s.MaxMemoryMiB), b.memoryMiB)):
		return api.Errorf(api.Full, "with this sandbox the key %s would have %d MiB, which is over its share (--max-memory of `cordon key create`); ask for less, or delete or pause one", b.owner.Name, ownedMiB)
	}
	s.index.held[b.id] = b
	s.work.Add(1)
	return nil
}

// release undoes admit.
func (s *Sandboxes) release(b *box) {
	info := b.describe()
	s.index.mu.Lock()
	delete(s.index.held, b.id)
	if info.Status == api.Paused {
		s.index.paused[b.id] = &sleeper{info: info}
	}
	// One whose resume failed is still paused.
	if info.Status == api.Deleted || s.index.paused[b.id] == nil {
		s.Volumes.Detach(b.id)
	}
	if s.index.paused[b.id] == nil || info.Status == api.Deleted {
		s.grants.Delete(b.id)
	}
	s.index.mu.Unlock()
	close(b.gone)
	s.work.Done()
}
