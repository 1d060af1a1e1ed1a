package volume

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/sandbox/wire"
)

// defaultOwner is the ordinary user of template base.
const defaultOwner = 1000

// Options set the owner and mode of an entry. One that is nil stays as it is.
type Options struct {
	UID, GID, Mode *uint32
	// Force makes missing folders, replaces a file, and takes a folder that is there already.
	Force bool
}

func (o Options) apply(a *wire.Attributes) error {
	mode := a.Mode &^ wire.KindMask
	for into, value := range map[*uint32]*uint32{&a.UID: o.UID, &a.GID: o.GID, &mode: o.Mode} {
		if value != nil {
			*into = *value
		}
	}
	if mode > 0o7777 || max(a.UID, a.GID) == 1<<32-1 {
		return api.Errorf(api.Invalid, "mode, uid or gid: it is out of range")
	}
	a.Mode = a.Kind() | mode
	return nil
}

func fresh(name string, mode uint32, at time.Time) wire.Node {
	return wire.Node{Path: name, Attributes: wire.Attributes{Mode: mode, UID: defaultOwner, GID: defaultOwner, Modified: at.UnixNano()}}
}

// find takes a user's path, in which .. stops at the top. It returns a missing row with its path.
func (t *tree) find(name string) (row, error) {
	top := fresh(wire.Top, wire.KindFolder|0o755, t.volume.created)
	asked := top
	asked.Path = path.Join(wire.Top, path.Join("/", name))
	if asked.Vet() != nil {
		return row{}, api.Errorf(api.Invalid, "path: %v", asked.Vet())
	}
	r, err := t.get(asked.Path)
	r.Path = asked.Path
	if r.Mode == 0 && r.Path == wire.Top {
		r.Node = top
	}
	return r, err
}

// need is find for an entry that must be there, and of the kind unless that is zero.
func (t *tree) need(name string, kind uint32) (row, error) {
	r, err := t.find(name)
	if err == nil && r.Mode == 0 {
		err = api.Errorf(api.NotFound, "the volume %s has no %.200q", t.volume.Name, name)
	} else if err == nil && kind != 0 && r.Kind() != kind {
		err = api.Errorf(api.Invalid, "path: %.200q is a %s, not a %s", name, kinds[r.Kind()], kinds[kind])
	}
	return r, err
}

var kinds = map[uint32]string{wire.KindFile: "file", wire.KindFolder: "dir", wire.KindLink: "symlink"}

func (r row) entry() api.Entry {
	name := path.Join("/", r.Path)
	return api.Entry{
		Name: path.Base(name), Path: name, Type: kinds[r.Kind()], Size: r.Size + int64(len(r.Target)), Mode: fmt.Sprintf("%04o", r.Mode&^wire.KindMask),
		UID: int(r.UID), GID: int(r.GID), ModifiedAt: time.Unix(0, r.Modified).UTC(), Target: r.Target,
	}
}

// Stat describes an entry. Like the other methods that take a path, it follows no link.
func (v *Volume) Stat(ctx context.Context, name string) (entry api.Entry, err error) {
	err = v.view(ctx, func(t *tree) error {
		r, err := t.need(name, 0)
		entry = r.entry()
		return err
	})
	return entry, err
}

// List returns, by path, what is in a folder down to a depth, which is at least 1.
func (v *Volume) List(ctx context.Context, name string, depth int) ([]api.Entry, error) {
	entries := []api.Entry{}
	err := v.view(ctx, func(t *tree) error {
		dir, err := t.need(name, wire.KindFolder)
		if err != nil {
			return err
		}
		clause := beneath
		if dir.Path == wire.Top {
			clause = `path != ?1`
		}
		return t.nodes(`WHERE `+clause+` ORDER BY path`, []any{dir.Path}, func(r row) error {
			if strings.Count(strings.TrimPrefix(r.Path, dir.Path+"/"), "/") >= max(1, depth) {
				return nil
			}
			entries = append(entries, r.entry())
			if len(entries) > wire.MaxEntries {
				return api.Errorf(api.TooLarge, "%.200q has more than %d entries; list less of it", name, wire.MaxEntries)
			}
			return nil
		})
	})
	return entries, err
}

// Read copies a file.
func (v *Volume) Read(ctx context.Context, name string, w io.Writer) error {
	return v.view(ctx, func(t *tree) error {
		r, err := t.need(name, wire.KindFile)
		if err != nil {
			return err
		}
		return t.read(r, w)
	})
}

// Write stores a file whole or not at all. One that it replaces keeps its owner and mode.
func (v *Volume) Write(ctx context.Context, name string, content io.Reader, o Options) (api.Entry, error) {
	spool := &spool{volume: v, left: v.MiB << 20}
	defer spool.close()
	if _, err := io.Copy(spool, content); err != nil {
		return api.Entry{}, err
	}
	return v.add(ctx, name, wire.KindFile|0o644, spool.reader(), o)
}

// MakeFolder makes a folder.
func (v *Volume) MakeFolder(ctx context.Context, name string, o Options) (api.Entry, error) {
	return v.add(ctx, name, wire.KindFolder|0o755, nil, o)
}

func (v *Volume) add(ctx context.Context, name string, mode uint32, content io.Reader, o Options) (api.Entry, error) {
	return v.edit(ctx, name, func(t *tree) error {
		old, err := t.find(name)
		n := fresh(old.Path, mode, time.Now())
		if err != nil {
			return err
		} else if err := n.Vet(); err != nil {
			return api.Errorf(api.Invalid, "path: %v", err)
		} else if old.Mode != 0 && (!o.Force || old.Kind() != n.Kind()) {
			return api.Errorf(api.Conflict, "path: there is a %s %.200q already", kinds[old.Kind()], name)
		} else if old.Mode != 0 {
			n.Mode, n.UID, n.GID = old.Mode, old.UID, old.GID
		}
		for dir := path.Dir(n.Path); ; dir = path.Dir(dir) {
			_, err = t.need(dir, wire.KindFolder)
			if !o.Force || !api.Is(err, api.NotFound) {
				break
			}
		}
		if err != nil {
			return err
		} else if err := o.apply(&n.Attributes); err != nil {
			return err
		}
		return t.put(n, content)
	})
}

// Change sets an entry's owner and mode.
func (v *Volume) Change(ctx context.Context, name string, o Options) (api.Entry, error) {
	return v.edit(ctx, name, func(t *tree) error {
		r, err := t.need(name, 0)
		if r.Kind() == wire.KindLink {
			o.Mode = nil // A link has none of its own.
		}
		if err != nil {
			return err
		} else if err := o.apply(&r.Attributes); err != nil {
			return err
		} else if r.Path == wire.Top {
			return t.put(r.Node, nil)
		}
		return t.setAttributes(r)
	})
}

// Remove removes an entry, with all that is in it.
func (v *Volume) Remove(ctx context.Context, name string) error {
	_, err := v.edit(ctx, name, func(t *tree) error {
		r, err := t.need(name, 0)
		if err != nil {
			return err
		} else if r.Path == wire.Top {
			return api.Errorf(api.Invalid, "path: the top folder goes only with the volume")
		}
		return t.remove(r)
	})
	return err
}

// edit makes a change from the host, and describes the path as that left it.
func (v *Volume) edit(ctx context.Context, name string, change func(*tree) error) (entry api.Entry, err error) {
	_, err = v.update(ctx, func(t *tree) error {
		if err := v.checkNoWriter(); err != nil {
			return err
		}
		if err := change(t); err != nil {
			return err
		}
		r, err := t.find(name)
		entry = r.entry()
		return err
	})
	return entry, err
}
