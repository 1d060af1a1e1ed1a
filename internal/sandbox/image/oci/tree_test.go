package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
	reader "gvisor.dev/gvisor/pkg/erofs"

	"cordon/internal/sandbox/image/erofs"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

type entries = []testbed.Entry

func file(name, content string) testbed.Entry { return testbed.File(name, 0o644, content) }
func folder(name string, mode int64) testbed.Entry {
	return testbed.Special(tar.TypeDir, name, mode, "")
}
func symlink(name, to string) testbed.Entry  { return testbed.Special(tar.TypeSymlink, name, 0o777, to) }
func hardLink(name, to string) testbed.Entry { return testbed.Special(tar.TypeLink, name, 0, to) }

var shell = testbed.File("bin/sh", 0o755, "")

// packed is a tree and the file that it is written to.
type packed struct {
	*tree
	file *os.File
}

func newPacked(t testing.TB) packed {
	f, err := erofs.Create(filepath.Join(t.TempDir(), "root"))
	testbed.Must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return packed{newTree(erofs.NewWriter(f)), f}
}

func (p packed) applyAll(t testing.TB, layers ...entries) error {
	for _, layer := range layers {
		if err := p.apply(t.Context(), bytes.NewReader(testbed.Layer(t, layer...))); err != nil {
			return err
		}
	}
	return nil
}

// visit reads the finished file back with gVisor's own reader.
func (p packed) visit(t testing.TB, each func(path string, inode reader.Inode, content string)) {
	f, err := os.Open(p.file.Name())
	testbed.Must(t, err)
	img, err := reader.OpenImage(f)
	testbed.Must(t, err)
	defer img.Close()
	var walk func(path string, nid uint64)
	walk = func(path string, nid uint64) {
		inode, err := img.Inode(nid)
		testbed.Must(t, err)
		ranges, err := inode.DataRanges()
		testbed.Must(t, err)
		if each(path, inode, string(ranges[0].Bytes)); !inode.IsDir() {
			return
		}
		testbed.Must(t, inode.IterDirents(func(name string, _ uint8, nid uint64) error {
			if found, err := inode.Lookup(name); found != nid {
				return fmt.Errorf("%s/%s is listed but not found: %w", path, name, err)
			} else if name != "." && name != ".." {
				walk(path+"/"+name, nid)
			}
			return nil
		}))
	}
	walk("", img.RootNid())
}

// list finishes the tree as it is, and describes its files, links and empty folders.
func (p packed) list(t testing.TB) string {
	testbed.Must(t, p.out.Finish(p.root))
	var all []string
	p.visit(t, func(path string, inode reader.Inode, content string) {
		switch {
		case inode.IsSymlink():
			all = append(all, path+">"+content)
		case !inode.IsDir():
			all = append(all, path+"="+content)
		case len(content) == 2*reader.DirentSize+len("..."):
			all = append(all, path+"/")
		}
	})
	return strings.Join(all, " ")
}

func TestLayers(t *testing.T) {
	lower := entries{file("a/old", "1"), file("a/sub/old", "2"), file("b", "3")}
	const kept = "/a/old=1 /a/sub/old=2 /b=3"
	for name, c := range map[string]struct {
		upper entries
		want  string
	}{
		"nothing":                  {nil, kept},
		"spellings":                {entries{folder("./", 0o755), file("/c", "4"), file("./a/../d", "5")}, kept + " /c=4 /d=5"},
		"folders merge":            {entries{folder("a/", 0o700)}, kept},
		"kinds replace each other": {entries{file("a", "4"), folder("b", 0o755)}, "/a=4 /b/"},
		"whiteouts":                {entries{file("a/.wh.sub", ""), file(".wh.b", "")}, "/a/old=1"},
		"whiteouts of nothing":     {entries{file("c/.wh.d", ""), file("a/.wh...", ""), file("a/.wh.", "")}, kept},
		"whiteout after its layer": {entries{file("a/new", "4"), file(".wh.a", "")}, "/a/new=4 /b=3"},
		"opaque first":             {entries{file("a/.wh..wh..opq", ""), file("a/sub/new", "4")}, "/a/sub/new=4 /b=3"},
		"opaque last":              {entries{file("a/sub/new", "4"), file("a/.wh..wh..opq", "")}, "/a/sub/new=4 /b=3"},
		"hard link keeps content":  {entries{hardLink("c", "/b"), file("b", "4")}, "/a/old=1 /a/sub/old=2 /b=4 /c=3"},
		"write through links":      {entries{symlink("c", "../../../a"), symlink("c/d", "/"), file("c/d/e", "4")}, "/a/d>/ " + kept + " /c>../../../a /e=4"},
		"write onto a link":        {entries{symlink("c", "b"), file("c", "4")}, kept + " /c=4"},
		"devices and pipes": {entries{
			testbed.Special(tar.TypeBlock, "b", 0o666, ""), hardLink("c", "b"), testbed.Special(tar.TypeChar, "d", 0o666, ""), testbed.Special(tar.TypeFifo, "e", 0o666, ""),
		}, "/a/old=1 /a/sub/old=2"},
	} {
		p := newPacked(t)
		testbed.Must(t, p.applyAll(t, lower, c.upper))
		if got := p.list(t); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestHostileLayers(t *testing.T) {
	long := strings.Repeat
	for complaint, c := range map[string]struct{ hostile, control entries }{
		`"a/../../b" climbs out`: {entries{file("a/../../b", "")}, entries{file("a/../..b", "")}},
		`"/../b" climbs out`:     {entries{file("b", ""), hardLink("a", "/../b")}, entries{file("b", ""), hardLink("a", "/b")}},
		`"l/passwd", which is not a file`: {
			entries{symlink("l", "/etc"), hardLink("a", "l/passwd")}, entries{file("etc/passwd", ""), symlink("l", "/etc"), hardLink("a", "l/passwd")}},
		`"d", which is not a file`: {entries{folder("d", 0o755), hardLink("d/a", "d")}, entries{folder("d", 0o755), symlink("d/a", "/d")}},
		"too many links":           {entries{symlink("a", "a"), file("a/b", "")}, entries{symlink("a", "a")}},
		"no folder":                {entries{file("a", ""), file("a/b", "")}, entries{folder("a", 0o755), file("a/b", "")}},
		"root is not a folder":     {entries{symlink(".", "/etc")}, entries{folder(".", 0o755)}},
		"cannot be a file's name":  {entries{file(long("a", 256), "")}, entries{file(long("a", 255), "")}},
		"is too long":              {entries{file(long("a/", 2048)+"a", "")}, entries{file(long("a/", 2047)+"a", "")}},
		"impossible target":        {entries{symlink("a", "")}, entries{symlink("a", ".")}},
		"impossible owner":         {entries{file("a", "").Of(1 << 32)}, entries{file("a", "").Of(1 << 31)}},
	} {
		err := newPacked(t).applyAll(t, c.hostile)
		if _, ok := errors.AsType[Unusable](err); !ok || !strings.Contains(err.Error(), complaint) {
			t.Errorf("want %s, got %v", complaint, err)
		}
		if err := newPacked(t).applyAll(t, c.control); err != nil {
			t.Errorf("control of %s: %v", complaint, err)
		}
	}
}

func TestBoundsSpanLayers(t *testing.T) {
	layer := entries{file("folder/file", strings.Repeat("x", 10000))}
	for complaint, left := range map[string]budget{"GiB": {19000, 99, 999}, "files": {99000, 2, 999}, "too long": {99000, 99, 30}} {
		p := newPacked(t)
		p.left = left
		testbed.Must(t, p.applyAll(t, layer))
		if err := p.applyAll(t, layer); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("want %s, got %v", complaint, err)
		}
	}
}

func TestCompression(t *testing.T) {
	plain := testbed.Layer(t, file("a", "1"))
	var gzipped bytes.Buffer
	w := gzip.NewWriter(&gzipped)
	_, err := w.Write(plain)
	testbed.Must(t, errors.Join(err, w.Close()))
	encoder, err := zstd.NewWriter(nil)
	testbed.Must(t, err)
	for _, blob := range [][]byte{plain, gzipped.Bytes(), encoder.EncodeAll(plain, nil)} {
		p := newPacked(t)
		if err := p.apply(t.Context(), bytes.NewReader(blob)); err != nil || p.list(t) != "/a=1" {
			t.Errorf("%q: %v", blob[:4], err)
		}
		if _, ok := errors.AsType[Unusable](newPacked(t).apply(t.Context(), bytes.NewReader(blob[:30]))); !ok {
			t.Errorf("%q was accepted cut short", blob[:4])
		}
	}
}

func TestAccounts(t *testing.T) {
	const root, node = "root:x:0:0::/root:/bin/sh\n", "node:x:1000:1001::/home/node:/bin/bash\n"
	for _, c := range []struct {
		user, env, passwd string
		want              wire.User
		entry             string
	}{
		{"", "", "", wire.User{UID: 1000, GID: 1000}, "user:x:1000:1000::/home/user:/bin/sh"},
		{"", "HOME=/root", root + node, wire.User{UID: 1000, GID: 1001}, node},
		{"root:staff", "", root + node, wire.User{UID: 1000, GID: 1001}, node},
		{"0", "", "user:x:5:5::/:", wire.User{UID: 1000, GID: 1000}, "user1000:x:1000:1000::/home/user1000:/bin/sh"},
		{"node:staff", "", root + node, wire.User{UID: 1000, GID: 50}, node},
		{"node", "HOME=/srv/app", root + node, wire.User{UID: 1000, GID: 1001}, "node:x:1000:1001::/srv/app:/bin/bash"},
		{"node", "HOME=/root/in", root + node, wire.User{UID: 1000, GID: 1001}, node},
		{"node", "HOME=/proc/in", root + node, wire.User{UID: 1000, GID: 1001}, node},
		{"77", "", root, wire.User{UID: 77}, "user:x:77:0::/home/user:/bin/sh"},
		{"77:88", "", root, wire.User{UID: 77, GID: 88}, "user:x:77:88::/home/user:/bin/sh"},
		{"daemon", "", "daemon:x:2:2::/bin:/bin/false", wire.User{UID: 2, GID: 2}, "daemon:x:2:2::/home/daemon:/bin/false"},
	} {
		p := newPacked(t)
		testbed.Must(t, p.applyAll(t, entries{shell, folder("root", 0o700), file("etc/passwd", c.passwd), file("etc/group", "staff:x:50:")}))
		d, err := p.finish(v1.Config{User: c.user, Env: []string{c.env}}, Needs{})
		testbed.Must(t, err)
		passwd, _ := p.read("/etc/passwd")
		group, _ := p.read("/etc/group")
		fields := strings.Split(c.entry, ":")
		if d.User != c.want || d.Home != fields[5] || d.Env["HOME"] != d.Home || d.Env["USER"] != fields[0] ||
			!strings.Contains(string(passwd), c.entry) || strings.Count(string(passwd), fields[0]+":x") != 1 ||
			!strings.Contains(string(group), fmt.Sprintf(":x:%d:", c.want.GID)) {
			t.Errorf("%+v: got %+v\n%s\n%s", c, d, passwd, group)
		}
	}
}

func TestToolchainsAreFoundAlongPath(t *testing.T) {
	p := newPacked(t)
	testbed.Must(t, p.applyAll(t, entries{
		shell, folder("root", 0o700), folder("private", 0o700), file("first/go", "not executable"), symlink("second/go", "/root/sdk/bin/go"),
		testbed.File("root/sdk/bin/go", 0o755, ""), file("root/sdk/VERSION", "go1.22.3\ntime 2024"), testbed.File("third/go", 0o755, ""),
	}))
	pattern := regexp.MustCompile(`^go(\S+)`)
	d, err := p.finish(v1.Config{Env: []string{"PATH=/first:/second:/third:/root/sdk/bin"}}, Needs{Toolchains: []Toolchain{{"go", "VERSION", pattern}, {"node", "VERSION", pattern}}})
	testbed.Must(t, err)
	if diff := cmp.Diff([]map[string]string{{"go": "/root/sdk"}, {"go": "1.22.3"}}, []map[string]string{d.Prefixes, d.Versions}); diff != "" {
		t.Error(diff)
	}
	if root, private := p.root.Children["root"].Mode&0o777, p.root.Children["private"].Mode&0o777; root != 0o711 || private != 0o700 {
		t.Errorf("/root is %o and /private %o; only the way to PATH should open", root, private)
	}
}

// FuzzLayer takes a layer as lines of a kind, a name and a target, and as raw bytes.
func FuzzLayer(f *testing.F) {
	f.Add("5 a\n2 b a/../c\n0 b/d\n1 e b/d\n0 c/.wh..wh..opq\n0 .wh.a")
	f.Add("2 etc /tmp\n2 home ../proc\n2 opt opt\n3 bin/x")
	f.Fuzz(func(t *testing.T, text string) {
		p := newPacked(t)
		p.left = budget{1 << 20, 1000, 1 << 20}
		err := p.applyAll(t, entries{shell})
		_ = p.apply(t.Context(), strings.NewReader(text))
		for line := range strings.SplitSeq(text, "\n") {
			if fields := append(strings.Fields(line), ""); len(fields) > 2 && err == nil {
				err = p.add(&tar.Header{Typeflag: fields[0][0], Name: fields[1], Linkname: fields[2], Mode: 0o7777}, strings.NewReader(line))
			}
		}
		if err == nil {
			_, err = p.finish(v1.Config{}, Needs{Supplied: []string{"/etc/hosts"}})
		}
		if _, refused := errors.AsType[Unusable](err); refused {
			return
		}
		testbed.Must(t, err)
		p.visit(t, func(path string, inode reader.Inode, _ string) {
			if path == "/etc/hosts" || path == "/workspace" || !inode.IsDir() && (inode.Mode()&0o6000 != 0 || !inode.IsRegular() && !inode.IsSymlink()) {
				t.Errorf("%s is there, with mode %o", path, inode.Mode())
			}
		})
	})
}
