package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// A Commit is a vetted tree that can be read without a checkout.
type Commit struct {
	ID string

	store    *store
	files    []Entry // as committed, sorted by path
	folders  []string
	from     *provenance // nil in the check's own repository
	checkout checkout
}

// An Entry is a file, a symlink or a gitlink.
type Entry struct {
	Path   string      // from the root, with slashes; may hold any byte but NUL
	Mode   fs.FileMode // 0644, 0755, ModeSymlink|0777, or ModeDir|0755 for a gitlink
	Size   int64       // of the content or the symlink's target
	Object string      // git's ID of the content, or the commit that a gitlink pins
}

// IsGitlink reports whether the entry stands for a submodule.
func (e Entry) IsGitlink() bool { return e.Mode.IsDir() }

// IsSymlink reports whether the entry is a symlink.
func (e Entry) IsSymlink() bool { return e.Mode&fs.ModeSymlink != 0 }

const folderMode = "040000"

// modes are all that ls-tree prints, since it normalises the rest.
var modes = map[string]fs.FileMode{"100644": 0o644, "100755": 0o755, "120000": fs.ModeSymlink | 0o777, "160000": fs.ModeDir | 0o755}

// Files returns everything in the tree but its folders, sorted by path. The slice is shared: do not change it.
// After Complete, it has the files of each submodule in place of its gitlink, and the sizes of a checkout.
func (c *Commit) Files() []Entry {
	if c.checkout.files != nil {
		return c.checkout.files
	}
	return c.files
}

// Paths returns those of Files.
func (c *Commit) Paths() (all []string) {
	for _, f := range c.Files() {
		all = append(all, f.Path)
	}
	return all
}

func (c *Commit) allFolders() []string {
	if c.checkout.files != nil {
		return c.checkout.folders
	}
	return c.folders
}

func byPath(a, b Entry) int { return strings.Compare(a.Path, b.Path) }

// Has reports whether the tree has a file, a symlink, a gitlink or a folder at exactly that path.
func (c *Commit) Has(path string) bool {
	_, ok := c.file(path)
	return ok || c.isFolder(path)
}

// Submodules returns the paths of the gitlinks, whose content has not been fetched.
func (c *Commit) Submodules() []string {
	var paths []string
	for _, e := range c.Files() {
		if e.IsGitlink() {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// ObjectOf identifies a file's content. It is empty if there is no such file or commit.
func ObjectOf(c *Commit, path string) string {
	if c == nil {
		return ""
	}
	entry, _ := c.file(path)
	return entry.Object
}

func (c *Commit) file(path string) (Entry, bool) { return find(c.Files(), path) }

func find(sorted []Entry, path string) (Entry, bool) {
	i, ok := slices.BinarySearchFunc(sorted, Entry{Path: path}, byPath)
	if !ok {
		return Entry{}, false
	}
	return sorted[i], true
}

func (c *Commit) isFolder(path string) bool {
	_, ok := slices.BinarySearch(c.allFolders(), path)
	return ok
}

// list reads the tree as git walks it, and stops git at the first entry that is unsafe or past a limit.
func (c *Commit) list(ctx context.Context) error {
	v := vetter{isFolder: map[string]bool{}}
	err := c.store.git().stream(ctx, nil, func(r io.Reader) error {
		in := bufio.NewReaderSize(r, 64<<10)
		for {
			line, err := in.ReadSlice(0)
			switch {
			case errors.Is(err, bufio.ErrBufferFull):
				return c.refuse(pathTooLong())
			case errors.Is(err, io.EOF) && len(line) == 0:
				return nil
			case err != nil:
				return errCutShort
			}
			if err := c.add(&v, string(line[:len(line)-1])); err != nil {
				return err
			}
		}
	}, "ls-tree", "-r", "-t", "-l", "-z", "--full-tree", c.ID)
	switch {
	case said(err, saysMalformed...):
		return c.refuse(fmt.Errorf("its tree is malformed (%w)", err))
	case said(err, "Could not read", "could not get object info"):
		return c.incomplete()
	case err != nil:
		return err
	}
	slices.SortFunc(c.files, byPath)
	slices.Sort(c.folders)
	return nil
}

// add takes one line of ls-tree: "MODE TYPE OBJECT SIZE\tPATH".
func (c *Commit) add(v *vetter, line string) error {
	about, path, _ := strings.Cut(line, "\t")
	fields := strings.Fields(about)
	if len(fields) != 4 || fields[0] != folderMode && modes[fields[0]] == 0 {
		return fmt.Errorf("listing commit %.12s: git ls-tree printed %.80q", c.ID, line)
	}
	e := Entry{Path: path, Mode: modes[fields[0]], Object: fields[2]}
	if fields[1] == "blob" {
		var err error
		e.Size, err = strconv.ParseInt(fields[3], 10, 64)
		if err != nil {
			return c.incomplete()
		}
	}
	folder := fields[0] == folderMode
	if err := v.admit(e, folder); err != nil {
		return c.refuse(err)
	}
	if folder {
		c.folders = append(c.folders, path)
	} else {
		c.files = append(c.files, e)
	}
	return nil
}

func (c *Commit) refuse(why error) error {
	return badInput("commit %.12s cannot be checked until it is changed: %v", c.ID, why)
}

func (c *Commit) incomplete() error {
	return badInput("the repository lacks files of commit %.12s, as a partial clone does; check a full clone or the repository's URL instead", c.ID)
}

// A vetter admits the entries of one tree, each folder before its content. What it admits can be unpacked
// without writing outside the root, through a symlink, or into .git.
type vetter struct {
	isFolder   map[string]bool // has every path so far
	pathsBytes int
	treeBytes  int64
}

func (v *vetter) admit(e Entry, folder bool) error {
	v.pathsBytes += len(e.Path)
	switch {
	case len(v.isFolder) >= limits.entries:
		return fmt.Errorf("its tree is over the limit of %d entries", limits.entries)
	case e.Size > limits.treeBytes-v.treeBytes:
		return fmt.Errorf("its files are over the limit of %s", size(limits.treeBytes))
	case len(e.Path) > limits.pathLength:
		return pathTooLong()
	case v.pathsBytes > limits.pathsBytes:
		return fmt.Errorf("its paths together are over the limit of %s", size(int64(limits.pathsBytes)))
	case e.IsSymlink() && (e.Size == 0 || e.Size > int64(limits.pathLength)):
		return fmt.Errorf("the target of symlink %.200q is empty or over the limit of %d bytes", e.Path, limits.pathLength)
	}
	// A name in a hand-made tree can hold slashes, so the parent is not a given.
	slash := strings.LastIndexByte(e.Path, '/')
	name := e.Path[slash+1:]
	_, seen := v.isFolder[e.Path]
	switch {
	case name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git"):
		return fmt.Errorf("the path %.200q has the forbidden component %q", e.Path, name)
	case seen:
		return fmt.Errorf("the path %.200q appears twice", e.Path)
	case slash >= 0 && !v.isFolder[e.Path[:slash]]:
		return fmt.Errorf("the path %.200q lies under something that is not a folder", e.Path)
	}
	v.isFolder[e.Path] = folder
	v.treeBytes += e.Size
	return nil
}

func pathTooLong() error {
	return fmt.Errorf("a path is over the limit of %d bytes", limits.pathLength)
}
