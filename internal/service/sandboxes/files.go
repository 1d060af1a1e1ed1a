package sandboxes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"

	"cordon/internal/api"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/wire"
)

// Files reads and writes the files of sandboxes.
type Files struct{ index *index }

// action describes a path with the entry that it returns.
type action = func(sandbox.Path) (wire.Entry, error)

// at acts on a path, absolute or relative to the sandbox's cwd. What that leaves in a volume is stored on return.
func (s Files) at(ctx context.Context, ref, name string, act action) (api.Entry, error) {
	return s.visit(ctx, ref, name, func(b *box, p sandbox.Path) (wire.Entry, error) {
		entry, err := act(p)
		if b.frozen.Load() {
			b.awaitSaving()
			if b.describe().Status == api.Paused {
				return wire.Entry{}, api.Errorf(api.Conflict, "the sandbox %s was paused meanwhile, perhaps without this change", b.id)
			}
		}
		return entry, cmp.Or(err, b.storeVolumes())
	})
}

// look is at for an action that changes nothing.
func (s Files) look(ctx context.Context, ref, name string, act action) (api.Entry, error) {
	return s.visit(ctx, ref, name, func(_ *box, p sandbox.Path) (wire.Entry, error) { return act(p) })
}

func (s Files) visit(ctx context.Context, ref, name string, act func(*box, sandbox.Path) (wire.Entry, error)) (api.Entry, error) {
	if err := vetText("path", name); err != nil {
		return api.Entry{}, err
	}
	b, done, err := s.index.use(ctx, ref)
	if err != nil {
		return api.Entry{}, err
	}
	defer done()
	if err := b.loadVolumes(); err != nil {
		return api.Entry{}, b.explain(err)
	}
	name = sandbox.Within(b.describe().Cwd, name)
	entry, err := act(b, b.sandbox.At(name, b.user))
	err = b.explain(err)
	if api.Is(err, api.Invalid) {
		err = api.Errorf(api.Invalid, "path: %v", err)
	}
	entry.Name = path.Base(name)
	return describe(path.Dir(name), entry), err
}

func describe(dir string, e wire.Entry) api.Entry {
	kind, known := map[fs.FileMode]string{0: "file", fs.ModeDir: "dir", fs.ModeSymlink: "symlink"}[e.Mode.Type()]
	if !known {
		kind = "other"
	}
	return api.Entry{
		Name: e.Name, Path: path.Join(dir, e.Name), Type: kind, Size: e.Size, Mode: fmt.Sprintf("%04o", uint32(e.Mode.Perm())),
		UID: e.Owner.UID, GID: e.Owner.GID, ModifiedAt: e.Modified, Target: e.Target,
	}
}

// Stat describes what a path leads to.
func (s Files) Stat(ctx context.Context, ref, name string) (api.Entry, error) {
	return s.look(ctx, ref, name, func(p sandbox.Path) (wire.Entry, error) { return p.Stat(ctx) })
}

// WriteFile replaces a file whole or not at all, and makes its folders.
func (s Files) WriteFile(ctx context.Context, ref, name string, content io.Reader) (api.Entry, error) {
	return s.at(ctx, ref, name, func(p sandbox.Path) (wire.Entry, error) { return p.Write(ctx, content) })
}

// WriteArchive merges a tar stream into a folder.
func (s Files) WriteArchive(ctx context.Context, ref, dir string, archive io.Reader) (api.Entry, error) {
	return s.at(ctx, ref, dir, func(p sandbox.Path) (wire.Entry, error) { return p.WriteArchive(ctx, archive) })
}

// ReadFile copies a regular file.
func (s Files) ReadFile(ctx context.Context, ref, name string, w io.Writer) error {
	_, err := s.look(ctx, ref, name, func(p sandbox.Path) (wire.Entry, error) { return wire.Entry{}, p.Read(ctx, w) })
	return err
}

// ReadArchive writes a tar stream of a file or a folder.
func (s Files) ReadArchive(ctx context.Context, ref, name string, w io.Writer) error {
	_, err := s.look(ctx, ref, name, func(p sandbox.Path) (wire.Entry, error) { return wire.Entry{}, p.ReadArchive(ctx, w) })
	return err
}

// Dir lists a folder by name.
func (s Files) Dir(ctx context.Context, ref, name string) (api.List[api.Entry], error) {
	list := api.List[api.Entry]{Items: []api.Entry{}}
	var entries []wire.Entry
	dir, err := s.look(ctx, ref, name, func(p sandbox.Path) (_ wire.Entry, err error) {
		entries, list.Dropped, err = p.List(ctx)
		return wire.Entry{}, err
	})
	for _, e := range entries {
		list.Items = append(list.Items, describe(dir.Path, e))
	}
	return list, err
}
