package sandboxes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/sandbox"
	"cordon/internal/service/saved"
)

// copyOf saves a sandbox, running or paused, into a draft, and leaves it as it was.
func (s *Sandboxes) copyOf(ctx context.Context, ref string, parts sandbox.Parts) (document, saved.Draft, error) {
	p, done, err := s.index.take(ctx, ref)
	if err != nil {
		return document{}, "", err
	} else if p != nil {
		defer done(false)
		return s.machines.borrow(saved.Paused, p.info.ID)
	}
	b, release, err := s.index.seize(ctx, ref)
	if err != nil {
		return document{}, "", err
	}
	defer release()
	defer b.thaw()
	return b.capture(parts)
}

// Fork starts a copy of a sandbox, with its processes, its policy and its lock.
func (s *Sandboxes) Fork(ctx context.Context, ref string, req api.Fork) (api.Sandbox, error) {
	copies, errs, err := s.ForkMany(ctx, ref, req, 1)
	if err != nil {
		return api.Sandbox{}, err
	}
	return copies[0], errs[0]
}

// ForkMany saves once for several copies, each of which starts or has its error.
func (s *Sandboxes) ForkMany(ctx context.Context, ref string, req api.Fork, count int) ([]api.Sandbox, []error, error) {
	if err := s.vet(api.CreateSandbox{Name: req.Name}); err != nil {
		return nil, nil, err
	}
	parent, _, err := s.index.lookUp(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	// The memory has the files too, so they are saved alone only if an upgrade keeps it from being restored.
	stale := parent != nil && !parent.adopted && parent.sandbox.Stale()
	doc, draft, err := s.copyOf(ctx, ref, sandbox.Parts{Files: stale, Memory: !stale})
	if err != nil {
		return nil, nil, err
	}
	defer draft.Discard()
	copies, errs := make([]api.Sandbox, count), make([]error, count)
	var all sync.WaitGroup
	for i := range count {
		b, err := doc.twin(ctx, newID(), req.Name, req.TimeoutS)
		if err == nil {
			err = b.recall(&s.grants, doc.Sandbox.ID, nil)
		}
		if err != nil {
			return nil, nil, err // It is the first, since all are alike.
		}
		all.Go(func() {
			b.info.CreatedAt, b.info.ForkedFrom = time.Time{}, doc.Sandbox.ID
			errs[i] = s.launch(ctx, b, false, func(ctx context.Context) error { return s.machines.restore(ctx, b, doc, draft) })
			if errs[i] == nil {
				copies[i] = b.describe()
			}
		})
	}
	all.Wait()
	return copies, errs, nil
}

// Snapshots are the sandboxes that are kept as templates.
type Snapshots struct{ of *Sandboxes }

// Create keeps a sandbox, running or paused, as a template.
func (s Snapshots) Create(ctx context.Context, ref string, req api.CreateSnapshot) (api.Snapshot, error) {
	name := cmp.Or(req.Name, "snap"+strings.ToLower(rand.Text()[:16]))
	taken := api.Errorf(api.Conflict, "name: there is a snapshot %s already; delete it, or ask to replace it", name)
	if err := vetSnapshotName(name); err != nil {
		return api.Snapshot{}, err
	} else if !req.Replace && s.of.Saved.Get(saved.Snapshots, name) != nil {
		return api.Snapshot{}, taken
	}
	doc, draft, err := s.of.copyOf(ctx, ref, sandbox.Parts{Files: true, Memory: true})
	if err != nil {
		return api.Snapshot{}, err
	}
	defer draft.Discard()
	doc.Annex, doc.SavedAt, doc.Requests = req.Annex, time.Now().UTC(), api.List[api.Request]{}
	entry, err := s.of.Saved.Put(draft, saved.Snapshots, name, doc, req.Replace)
	if errors.Is(err, fs.ErrExist) {
		return api.Snapshot{}, taken
	} else if err != nil {
		return api.Snapshot{}, err
	}
	return snapshotOf(entry), nil
}

func vetSnapshotName(name string) error {
	if strings.EqualFold(name, settings.BaseImage) || !fitName.MatchString(name) {
		return api.Errorf(api.Invalid, "name: a snapshot cannot be called %.200q", name)
	}
	return nil
}

func snapshotOf(entry *saved.Entry) api.Snapshot {
	doc, err := documentOf(entry)
	from := doc.Sandbox
	snapshot := api.Snapshot{
		Name: entry.Name, SandboxID: from.ID, Template: from.Template, VCPU: from.VCPU, MemoryMiB: from.MemoryMiB, DiskMiB: from.DiskMiB,
		Built: doc.Built != nil, HasMemory: len(doc.Machine.Memory) > 0, SavedBytes: entry.Bytes(), CreatedAt: doc.SavedAt, Annex: doc.Annex,
	}
	if err != nil {
		snapshot.Error = err.Error()
	}
	return snapshot
}

// List lists the snapshots by name.
func (s Snapshots) List() api.List[api.Snapshot] {
	list := api.List[api.Snapshot]{Items: []api.Snapshot{}}
	for _, entry := range s.of.Saved.List(saved.Snapshots) {
		list.Items = append(list.Items, snapshotOf(entry))
	}
	return list
}

// Get describes a snapshot.
func (s Snapshots) Get(_ context.Context, name string) (api.Snapshot, error) {
	if entry := s.of.Saved.Get(saved.Snapshots, name); entry != nil {
		return snapshotOf(entry), nil
	}
	return api.Snapshot{}, api.Errorf(api.NotFound, "there is no snapshot %.200q", name)
}

// Delete frees its space, but for what sandboxes that started from it still use.
func (s Snapshots) Delete(ctx context.Context, name string) (api.Snapshot, error) {
	snapshot, err := s.Get(ctx, name)
	if err == nil {
		err = s.of.Saved.Remove(saved.Snapshots, name)
		if errors.Is(err, fs.ErrNotExist) {
			err = api.Errorf(api.NotFound, "%s has just been deleted", name)
		}
	}
	return snapshot, err
}

// Verify reads all of a snapshot against its digests.
func (s Snapshots) Verify(ctx context.Context, name string) (api.Verification, error) {
	found := api.Verification{Name: name, Damaged: []string{}}
	if snapshot, err := s.Get(ctx, name); err != nil {
		return found, err
	} else if snapshot.Error != "" {
		return api.Verification{Name: name, Damaged: []string{"manifest.json"}}, nil
	}
	entry, draft, err := s.of.Saved.Borrow(saved.Snapshots, name)
	if errors.Is(err, fs.ErrNotExist) {
		return found, api.Errorf(api.NotFound, "%s has just been deleted", name)
	} else if err != nil {
		return found, err
	}
	defer draft.Discard()
	found.Damaged = append(found.Damaged, entry.Damaged(draft)...)
	found.OK = len(found.Damaged) == 0
	return found, nil
}

// Storage sums up what is saved.
func (s Snapshots) Storage() api.Storage {
	return api.Storage{SavedBytes: s.of.Saved.Used(), QuotaBytes: s.of.Saved.Quota}
}

// inherit fills in what a request for a sandbox from a snapshot leaves out. The
// deadline, the labels and the volumes are always the request's own.
func (doc document) inherit(req api.CreateSandbox) api.CreateSandbox {
	from, env := doc.Sandbox, maps.Clone(doc.Env)
	maps.Copy(env, req.Env)
	req.VCPU, req.MemoryMiB, req.DiskMiB = cmp.Or(req.VCPU, from.VCPU), cmp.Or(req.MemoryMiB, from.MemoryMiB), cmp.Or(req.DiskMiB, from.DiskMiB)
	req.Engine = cmp.Or(req.Engine, from.Engine)
	if img := doc.Machine.Image; img != nil && doc.User == img.Defaults.Root {
		doc.User = "" // It came of image_defaults, which is each request's own choice.
	}
	req.Env, req.User, req.Cwd = env, cmp.Or(req.User, doc.User), sandbox.Within(from.Cwd, req.Cwd)
	return req
}
