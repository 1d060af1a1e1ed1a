package volume

import (
	"context"
	"crypto/sha256"
	"fmt"

	"cordon/internal/api"
	"cordon/internal/sandbox/wire"
)

// Attach gives a sandbox the volume until Detach. A sandbox works on a copy and stores
// whole files, so a second writer would undo the first one's changes, and is refused.
func (v *Volume) Attach(sandbox string, write bool) error {
	v.writing.Lock() // So that no edit from the host ends after the sandbox has made its copy.
	defer v.writing.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.deleted.Load():
		return v.errDeleted()
	case write && v.writer != "" && v.writer != sandbox:
		return v.errBusy()
	case write:
		v.writer = sandbox
	}
	v.users[sandbox] = true
	return nil
}

// Detach frees every volume that a sandbox has.
func (s *Store) Detach(sandbox string) {
	for _, v := range s.all() {
		v.mu.Lock()
		delete(v.users, sandbox)
		if v.writer == sandbox {
			v.writer = ""
		}
		v.mu.Unlock()
	}
}

// checkNoWriter comes before each edit from the host.
func (v *Volume) checkNoWriter() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.writer != "" {
		return v.errBusy()
	}
	return nil
}

func (v *Volume) errBusy() error {
	return api.Errorf(api.Conflict, "the sandbox %s has the volume %s for writing, and there can be only one writer; delete that sandbox, or share the volume read-only, as %[2]s:ro (-v %[2]s:PATH:ro)", v.writer, v.Name)
}

func (v *Volume) errDeleted() error {
	return api.Errorf(api.NotFound, "the volume %s has been deleted", v.Name)
}

// Digest changes whenever an entry does.
func (v *Volume) Digest(ctx context.Context) (string, error) {
	sum := sha256.New()
	err := v.view(ctx, func(t *tree) error {
		return t.nodes(`ORDER BY path`, nil, func(r row) error { return wire.WriteNode(sum, r.Node) })
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
