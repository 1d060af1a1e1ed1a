package oci

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/sandbox/image/erofs"
)

// budget is what an image may still use, over all its layers.
type budget struct {
	bytes, entries int64
	// text counts the paths that are walked and the links that are kept, and so bounds time and memory.
	text int64
}

var limits = budget{bytes: 32 << 30, entries: 2_000_000, text: 1 << 30}

func (b *budget) spend(cost budget) error {
	switch {
	case cost.bytes > b.bytes:
		return unusable("it unpacks to more than %d GiB", limits.bytes>>30)
	case cost.entries > b.entries:
		return unusable("it has more than %d files", limits.entries)
	case cost.text > b.text:
		return unusable("its paths and links are too long")
	}
	b.bytes, b.entries, b.text = b.bytes-cost.bytes, b.entries-cost.entries, b.text-cost.text
	return nil
}

// tree is the file system that the layers so far add up to.
type tree struct {
	root *erofs.Node
	out  *erofs.Writer
	left budget
	// fresh holds what the current layer wrote, which its whiteouts spare, and
	// cleared the folders that hold nothing else.
	fresh   map[place]bool
	cleared map[*erofs.Node]bool
}

// place is a name in a folder.
type place struct {
	dir  *erofs.Node
	name string
}

func newTree(out *erofs.Writer) *tree {
	return &tree{root: newFolder(), out: out, left: limits, fresh: map[place]bool{}}
}

func newFolder() *erofs.Node {
	return &erofs.Node{Mode: syscall.S_IFDIR | 0o755, Children: map[string]*erofs.Node{}}
}

// trail is a path with no links in it: the root, and each step from there.
type trail []step

type step struct {
	name string
	*erofs.Node
}

func (t trail) node() *erofs.Node { return t[len(t)-1].Node }

func (t trail) path() string {
	names := []string{"/"}
	for _, s := range t {
		names = append(names, s.name)
	}
	return path.Join(names...)
}

// Linux's own bounds.
const maxName, maxPath, maxLinks = 255, 4095, 40

// walk follows a path as the guest would, so that links and ".." end at the
// image's root. With asFolder, it makes whatever is missing.
func (t *tree) walk(name string, asFolder bool) (trail, error) {
	at := trail{{"", t.root}}
	if err := t.left.spend(budget{text: int64(len(name))}); err != nil {
		return nil, err
	}
	for rest, links := name, 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		dir := at.node()
		next := dir.Children[part]
		switch {
		case part == "" || part == ".":
			continue
		case part == "..":
			at = at[:max(1, len(at)-1)]
			continue
		case next.Is(syscall.S_IFLNK):
			links++
			if links > maxLinks {
				return nil, unusable("%.200q leads through too many links", name)
			}
			if path.IsAbs(next.Target) {
				at = at[:1]
			}
			rest = next.Target + "/" + rest
			if err := t.left.spend(budget{text: int64(len(rest))}); err != nil {
				return nil, err
			}
			continue
		case next == nil && !asFolder:
			return nil, fs.ErrNotExist
		case next == nil:
			next = newFolder()
			if err := t.link(dir, part, next); err != nil {
				return nil, err
			}
		case !next.Is(syscall.S_IFDIR) && (asFolder || rest != ""):
			return nil, unusable("%.200q leads through a file that is no folder", name)
		case asFolder:
			t.fresh[place{dir, part}] = true
		}
		at = append(at, step{part, next})
	}
	return at, nil
}

// link gives a node a name in a folder.
func (t *tree) link(dir *erofs.Node, name string, n *erofs.Node) error {
	if len(name) > maxName || strings.Contains(name, "\x00") {
		return unusable("%.200q cannot be a file's name", name)
	}
	name = strings.Clone(name) // Or it would keep its whole path in memory.
	dir.Children[name], t.fresh[place{dir, name}] = n, true
	return t.left.spend(budget{entries: 1})
}

// put replaces what is at a clean, absolute path, even a link, with a node or with nothing.
func (t *tree) put(name string, n *erofs.Node) error {
	at, err := t.walk(path.Dir(name), true)
	if err != nil {
		return err
	}
	dir, base := at.node(), path.Base(name)
	old := dir.Children[base]
	if name == "/" {
		old = t.root
	}
	switch {
	case old.Is(syscall.S_IFDIR) && n.Is(syscall.S_IFDIR):
		old.Mode, old.UID, old.GID, old.Time = n.Mode, n.UID, n.GID, n.Time
		t.fresh[place{dir, base}] = true
		return t.left.spend(budget{entries: 1})
	case name == "/":
		return unusable("its root is not a folder")
	case n == nil:
		delete(dir.Children, base)
		return nil
	}
	return t.link(dir, base, n)
}

// find returns what is at a clean, absolute path, even a link, or nil.
func (t *tree) find(name string) (*erofs.Node, error) {
	at, err := t.walk(path.Dir(name), false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return at.node().Children[path.Base(name)], nil
}

// opens reports whether an account may pass through every folder of the trail.
func (t trail) opens(uid, gid int) bool {
	return !slices.ContainsFunc(t, func(s step) bool {
		switch {
		case int(s.UID) == uid:
			return s.Mode&0o100 == 0
		case int(s.GID) == gid:
			return s.Mode&0o010 == 0
		}
		return s.Mode&0o001 == 0
	})
}
