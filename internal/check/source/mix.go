package source

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A Change is a file, a symlink or a gitlink that differs between two commits.
type Change struct {
	Path           string
	Added, Deleted bool
}

// ChangesSince lists what c has changed.
func (c *Commit) ChangesSince(before *Commit) (changes []Change) {
	for _, is := range c.files {
		if was, had := find(before.files, is.Path); was != is {
			changes = append(changes, Change{Path: is.Path, Added: !had})
		}
	}
	for _, was := range before.files {
		if _, has := find(c.files, was.Path); !has {
			changes = append(changes, Change{Path: was.Path, Deleted: true})
		}
	}
	return changes
}

// Copy returns the same commit, which Complete may change while c is in use.
func (c *Commit) Copy() *Commit {
	return &Commit{ID: c.ID, store: c.store, files: c.files, folders: c.folders, from: c.from}
}

// Mix returns a child of c in which the changed paths are as in other. Both are commits of r.
func (r *Repo) Mix(ctx context.Context, c, other *Commit, changes []Change) (_ *Commit, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("mixing commits %.12s and %.12s: %w", c.ID, other.ID, err)
		}
	}()
	dir, err := os.MkdirTemp(filepath.Dir(r.store.dir), "mix-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// Nothing is checked out, so a name that Windows would misread is as good as any.
	g := r.store.sealedGit().with(setting{"core.protectNTFS", "false"}, setting{"core.protectHFS", "false"})
	g.always = []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index")}

	replaced := map[string]bool{}
	for _, change := range changes {
		replaced[change.Path] = true
	}
	var index strings.Builder
	// Where one has a file and the other a folder, the later entry wins.
	for _, from := range []*Commit{c, other} {
		for _, e := range from.files {
			if replaced[e.Path] == (from == other) {
				fmt.Fprintf(&index, "%o %s\t%s\x00", gitMode(e), e.Object, e.Path)
			}
		}
	}
	if _, err := g.output(ctx, index.String(), "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	tree, err := g.output(ctx, "", "write-tree")
	if err != nil {
		return nil, err
	}
	return r.newCommit(ctx, tree, modTime.Unix(), "Take files from "+other.ID, c.ID)
}

func gitMode(e Entry) uint32 {
	switch {
	case e.IsSymlink():
		return 0o120000
	case e.IsGitlink():
		return 0o160000
	}
	return 0o100000 | uint32(e.Mode.Perm())
}

// Fingerprint writes what a sandbox would get of c, in a form that depends on nothing else.
// It has the bytes, and not only git's names for them, which a local repository can fake.
func (c *Commit) Fingerprint(ctx context.Context, w io.Writer) error {
	if h := c.checkout.history; h != nil {
		fmt.Fprintf(w, "%q %q ", h.tags, h.shallow)
	}
	fmt.Fprintln(w, c.ID, c.checkout.origin)
	return stream(w, func(string) bool { return false }, func(out archive) error { return c.writePart(ctx, out) })
}
