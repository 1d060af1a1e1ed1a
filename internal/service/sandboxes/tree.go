package sandboxes

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"

	"cordon/internal/api"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/wire"
)

// Tree is a sandbox's files as one of its users names them: a relative path starts
// at that user's home, and what is created is theirs. Access is root's all the same.
// The Name of every entry that it returns is an absolute path.
type Tree struct {
	files     Files
	ref, user string
}

// Tree takes an empty user for the sandbox's own.
func (s Files) Tree(ref, user string) Tree { return Tree{s, ref, user} }

// Resolve makes a path absolute. An empty one is the home, as is "~".
func (t Tree) Resolve(ctx context.Context, name string) (string, error) {
	if err := cmp.Or(vetText("path", name), vetText("user", t.user)); err != nil || path.IsAbs(name) {
		return path.Clean(name), err
	} else if name == "~" || strings.HasPrefix(name, "~/") {
		name = name[1:]
	}
	b, done, err := t.files.index.use(ctx, t.ref)
	if err != nil {
		return "", err
	}
	defer done()
	home, err := b.sandbox.Home(ctx, cmp.Or(t.user, b.user))
	return path.Join(home, name), b.explain(err)
}

// visit resolves a name, and acts on it by way of Files.at or Files.look.
func (t Tree) visit(ctx context.Context, via func(context.Context, string, string, action) (api.Entry, error), name string, act action) (entry wire.Entry, err error) {
	name, err = t.Resolve(ctx, name)
	if err != nil {
		return entry, err
	}
	_, err = via(ctx, t.ref, name, func(p sandbox.Path) (_ wire.Entry, err error) {
		entry, err = act(p.For(t.user).Detailed(true))
		return entry, err
	})
	entry.Name = name
	return entry, err
}

// Stat describes a file, a folder, or a link itself.
func (t Tree) Stat(ctx context.Context, name string) (wire.Entry, error) {
	return t.visit(ctx, t.files.look, name, func(p sandbox.Path) (wire.Entry, error) { return p.StatLink(ctx) })
}

// MakeFolder makes a folder and those above it. If it is there already, that is a Conflict.
func (t Tree) MakeFolder(ctx context.Context, name string) (wire.Entry, error) {
	return t.visit(ctx, t.files.at, name, func(p sandbox.Path) (wire.Entry, error) {
		if old, err := p.Stat(ctx); err == nil && old.Mode.IsDir() {
			return old, api.Errorf(api.Conflict, "the folder %.200q exists already", name)
		}
		return p.MakeFolder(ctx)
	})
}

// Read copies a regular file.
func (t Tree) Read(ctx context.Context, name string, w io.Writer) error {
	_, err := t.visit(ctx, t.files.look, name, func(p sandbox.Path) (wire.Entry, error) { return wire.Entry{}, p.Read(ctx, w) })
	return err
}

// Write replaces a file and its extended attributes, whole or not at all.
func (t Tree) Write(ctx context.Context, name string, content io.Reader, attributes map[string]string) (wire.Entry, error) {
	return t.visit(ctx, t.files.at, name, func(p sandbox.Path) (wire.Entry, error) { return p.WriteWith(ctx, content, attributes) })
}

// Move renames within one file system, and makes the folders above the new name.
func (t Tree) Move(ctx context.Context, from, to string) (entry wire.Entry, err error) {
	to, err = t.Resolve(ctx, to)
	if err == nil {
		entry, err = t.visit(ctx, t.files.at, from, func(p sandbox.Path) (wire.Entry, error) { return p.Move(ctx, to) })
	}
	entry.Name = to
	return entry, err
}

// Remove removes whatever is there, if anything, with all that it holds.
func (t Tree) Remove(ctx context.Context, name string) error {
	_, err := t.visit(ctx, t.files.at, name, func(p sandbox.Path) (wire.Entry, error) { return wire.Entry{}, p.Remove(ctx) })
	return err
}

// Walk lists a folder down to a depth, depth first and by name.
func (t Tree) Walk(ctx context.Context, name string, depth int) (entries []wire.Entry, err error) {
	dir, err := t.visit(ctx, t.files.look, name, func(p sandbox.Path) (_ wire.Entry, err error) {
		entries, err = p.Walk(ctx, depth)
		return wire.Entry{}, err
	})
	for i := range entries {
		entries[i].Name = path.Join(dir.Name, entries[i].Name)
	}
	return entries, err
}

// Watch visits each change in a folder, down to a depth, until ctx or the sandbox ends or visit fails.
func (t Tree) Watch(ctx context.Context, name string, depth int, withEntries bool, visit func(wire.Change) error) (err error) {
	name, err = t.Resolve(ctx, name)
	if err != nil {
		return err
	}
	_, err = t.visit(ctx, t.files.look, name, func(p sandbox.Path) (wire.Entry, error) {
		return wire.Entry{}, p.Detailed(withEntries).Watch(ctx, depth, func(change wire.Change) error {
			if change.Entry != nil {
				change.Entry.Name = path.Join(name, change.Name)
			}
			return visit(change)
		})
	})
	return err
}
