package source

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// modTime is every file's time. It is fixed so that the index can vouch for the files, and git status need not
// read them; the commit's own date is the stranger's to choose.
var modTime = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// WriteTar streams the commit's whole tree, byte for byte as committed, and a .git that knows only this commit and its base.
// Folders come before their content, and a gitlink is an empty folder. What Complete has added comes too.
func (c *Commit) WriteTar(ctx context.Context, w io.Writer) error {
	return c.WriteRest(ctx, w, nil)
}

func stream(w io.Writer, omits func(name string) bool, write func(archive) error) error {
	buffer := bufio.NewWriterSize(w, 64<<10)
	out := archive{Writer: tar.NewWriter(buffer), omits: omits}
	if err := write(out); err != nil {
		return err
	}
	if err := out.Close(); err != nil {
		return err
	}
	return buffer.Flush()
}

func (c *Commit) write(ctx context.Context, out archive) error {
	scratch, err := os.MkdirTemp(filepath.Dir(c.store.dir), "pack-")
	if err != nil {
		return fmt.Errorf("packing commit %.12s: %w", c.ID, err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	var pack string
	g, running := errgroup.WithContext(ctx)
	g.Go(func() (err error) { pack, err = c.pack(running, scratch, c.otherCommits()...); return err })
	g.Go(func() error { return c.writeTree(running, out) })
	if err := g.Wait(); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(c.checkout.modules)) {
		if err := c.checkout.modules[path].write(ctx, out.within(path)); err != nil {
			return err
		}
	}
	return c.writeGitDir(out, pack)
}

func (c *Commit) writeTree(ctx context.Context, out archive) error {
	if err := out.folders(c.folders...); err != nil {
		return err
	}
	chunk := make([]byte, 32<<10)
	files := slices.DeleteFunc(slices.Clone(c.files), func(e Entry) bool { return out.omits(out.prefix + e.Path) })
	return c.blobs(ctx, files, func(e Entry, r io.Reader) error {
		switch with, replaced := c.checkout.replaced[e.Path]; {
		case replaced:
			return out.copy(e.Path, with.file, e.Mode)
		case e.IsGitlink():
			return out.folders(e.Path)
		case e.IsSymlink():
			target, err := io.ReadAll(r)
			if err != nil {
				return err
			}
			if strings.Contains(string(target), "\x00") {
				return c.refuse(fmt.Errorf("the target of symlink %.200q holds a NUL", e.Path))
			}
			return out.begin(tar.Header{Typeflag: tar.TypeSymlink, Name: e.Path, Linkname: string(target), Mode: 0o777})
		}
		if err := out.begin(tar.Header{Name: e.Path, Size: e.Size, Mode: int64(e.Mode)}); err != nil {
			return err
		}
		_, err := io.CopyBuffer(out, r, chunk)
		return err
	})
}

// pack writes the commit and its tree, and any more commits of its store, to a pack under dir, and returns the pack's
// path without the extension. It works in a store of its own, whose history ends at those, and which does not count as fetched.
func (c *Commit) pack(ctx context.Context, dir string, more ...string) (string, error) {
	ids := lines(strings.Join(append([]string{c.ID}, more...), "\n"))
	s := &store{dir: dir}
	if err := cmp.Or(s.create(c.store.format), s.borrow(c.store.dir), s.write("shallow", ids)); err != nil {
		return "", err
	}
	path, err := s.pack(ctx, ids, "--revs", "--no-use-bitmap-index")
	if said(err, saysMalformed...) {
		return "", c.refuse(fmt.Errorf("its tree is malformed (%w)", err))
	}
	return path, err
}

func (c *Commit) writeGitDir(out archive, pack string) error {
	err := out.folders(".git", ".git/hooks", ".git/objects", ".git/objects/pack", ".git/refs", ".git/refs/heads", ".git/refs/tags")
	if err != nil {
		return err
	}
	// Inode, owner and ctime are the unpacker's, so git is told to go by size and mtime.
	config := c.store.config("\tbare = false\n\tcheckStat = minimal\n\ttrustCtime = false\n")
	if len(c.checkout.modules) > 0 {
		config += "[submodule]\n\tactive = .\n"
	}
	packs, shallow, tags := []string{pack + ".pack", pack + ".idx"}, c.ID+"\n", ""
	if h := c.checkout.history; h != nil {
		packs, shallow, tags = append(packs, h.pack+".pack", h.pack+".idx"), h.shallow, h.tags
	}
	head, originHead := c.ID+"\n", ""
	if o := c.checkout.origin; o != nil {
		head, originHead = "ref: refs/heads/"+o.branch+"\n", "ref: refs/remotes/origin/"+o.baseName+"\n"
		config, tags = config+o.config(), o.refs(c.ID)+tags
		if h := c.checkout.history; o.base != c.ID && (h == nil || !h.hasBase) {
			shallow += o.base + "\n"
		}
		if err := out.folders(".git/refs/remotes", ".git/refs/remotes/origin"); err != nil {
			return err
		}
	}
	for _, file := range [][2]string{{"HEAD", head}, {"config", config}, {"shallow", shallow}, {"packed-refs", tags}, {"refs/remotes/origin/HEAD", originHead}} {
		if file[1] == "" {
			continue
		}
		if err := out.file(".git/"+file[0], int64(len(file[1])), 0o644, strings.NewReader(file[1])); err != nil {
			return err
		}
	}
	for _, path := range packs {
		if err := out.copy(".git/objects/pack/"+filepath.Base(path), path, 0o644); err != nil {
			return err
		}
	}
	index := c.index()
	// Git trusts an index only about files that are older than it.
	if err := out.begin(tar.Header{Name: ".git/index", Size: int64(len(index)), Mode: 0o644, ModTime: modTime.Add(time.Minute)}); err != nil {
		return err
	}
	_, err = out.Write(index)
	return err
}

// An archive writes GNU's format, which takes any bytes in a name.
type archive struct {
	*tar.Writer
	prefix string // of every name
	omits  func(name string) bool
}

func (a archive) within(folder string) archive {
	a.prefix += folder + "/"
	return a
}

func (a archive) begin(h tar.Header) error {
	h.Format = tar.FormatGNU
	if h.ModTime.IsZero() {
		h.ModTime = modTime
	}
	h.Name = a.prefix + h.Name
	return a.WriteHeader(&h)
}

func (a archive) folders(paths ...string) error {
	for _, path := range paths {
		if a.omits(a.prefix + path) {
			continue
		}
		if err := a.begin(tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o755}); err != nil {
			return err
		}
	}
	return nil
}

func (a archive) file(name string, size int64, mode fs.FileMode, r io.Reader) error {
	if err := a.begin(tar.Header{Name: name, Size: size, Mode: int64(mode)}); err != nil {
		return err
	}
	_, err := io.Copy(a, r)
	return err
}

func (a archive) copy(name, path string, mode fs.FileMode) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return a.file(name, info.Size(), mode, f)
}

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
