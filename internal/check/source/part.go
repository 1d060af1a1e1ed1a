package source

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
)

// WritePart streams some files as WriteTar would, with the folders above them and
// nothing else. The same files give the same bytes, whatever the commit.
func (c *Commit) WritePart(ctx context.Context, w io.Writer, files map[string]bool) error {
	part := maps.Clone(files)
	for file := range files {
		for dir := path.Dir(file); dir != "." && !part[dir]; dir = path.Dir(dir) {
			part[dir] = true
		}
	}
	return stream(w, func(name string) bool { return !part[name] }, func(out archive) error { return c.writePart(ctx, out) })
}

func (c *Commit) writePart(ctx context.Context, out archive) error {
	if err := c.writeTree(ctx, out); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(c.checkout.modules)) {
		if err := c.checkout.modules[path].writePart(ctx, out.within(path)); err != nil {
			return err
		}
	}
	return nil
}

// WriteRest is WriteTar without some files.
func (c *Commit) WriteRest(ctx context.Context, w io.Writer, files map[string]bool) error {
	return stream(w, func(name string) bool { return files[name] }, func(out archive) error { return c.write(ctx, out) })
}
