package source

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func (d dir) blob(t *testing.T, content string) string {
	t.Helper()
	return d.pipe(t, content, "hash-object", "-w", "--stdin")
}

// tree stores triples of mode, name and object as they are, with none of git's checks.
func (d dir) tree(t *testing.T, entries ...string) string {
	t.Helper()
	var raw []byte
	for ; len(entries) > 0; entries = entries[3:] {
		id, err := hex.DecodeString(entries[2])
		must(t, err)
		raw = fmt.Appendf(raw, "%s %s\x00%s", entries[0], entries[1], id)
	}
	return d.pipe(t, string(raw), "hash-object", "-w", "-t", "tree", "--literally", "--stdin")
}

// request makes a commit of a tree, and asks for it.
func (d dir) request(t *testing.T, tree string) Request {
	t.Helper()
	d.write(t, ".git/refs/pull/1/head", d.git(t, "commit-tree", "-m", "tree", tree)+"\n")
	return Request{Target: string(d), PR: 1}
}

func TestUnsafeTrees(t *testing.T) {
	isolate(t)
	d := newRepo(t)
	blob := d.blob(t, "x")
	folder := d.tree(t, "100644", "f", blob)
	fetch(t, d.request(t, d.tree(t, "100644", "...", blob, "100644", ".gitx", blob, "120000", "a", blob, "40000", "b", folder)))

	for _, c := range [][]string{
		{"twice", "100644", "a", blob, "100644", "a", blob},
		{"twice", "120000", "a", blob, "100644", "a.b", blob, "40000", "a", folder},
		{"twice", "40000", "a", folder, "100644", "a/f", blob},
		{"not a folder", "120000", "a", blob, "100644", "a/f", blob},
		{"not a folder", "100644", "a/f", blob, "100644", "a", blob},
		{"not a folder", "100644", "/a", blob},
		{"not a folder", "100644", "../a", blob},
		{"forbidden", "40000", "..", folder},
		{"forbidden", "40000", ".", folder},
		{"forbidden", "40000", ".GiT", folder},
		{"forbidden", "40000", "a", d.tree(t, "120000", ".git", blob)},
		{"symlink", "120000", "a", d.blob(t, "")},
		{"malformed", "100644", "", blob},
	} {
		req := d.request(t, d.tree(t, c[1:]...))
		refused(t, req, c[0])
		req.Target = "file://" + req.Target
		refused(t, req, c[0])
	}

	for _, entry := range [][]string{{"120000", "a", d.blob(t, "a\x00b")}, {"100644", "a", folder}} {
		isInputError(t, fetch(t, d.request(t, d.tree(t, entry...))).Head.WriteTar(t.Context(), io.Discard))
	}
	refused(t, d.request(t, d.tree(t, "40000", "a", blob)))
}

func TestTreeLimits(t *testing.T) {
	isolate(t)
	d := newRepo(t)
	blob := d.blob(t, "12345")
	req := d.request(t, d.tree(t, "40000", "dir", d.tree(t, "100644", "a", blob, "100644", "b", blob)))
	edge(t, req, &limits.entries, 3, "2 entries")
	edge(t, req, &limits.treeBytes, 10, "9 bytes")
	edge(t, req, &limits.pathLength, 5, "4 bytes")
	edge(t, req, &limits.pathsBytes, 13, "12 bytes")
	refused(t, d.request(t, d.tree(t, "100644", strings.Repeat("n", 1<<17), blob)), "4096 bytes")

	// A few objects that unfold to 2^40 folders.
	bomb := d.tree(t)
	for range 40 {
		bomb = d.tree(t, "40000", "a", bomb, "40000", "b", bomb)
	}
	req = d.request(t, bomb)
	req.Target = "file://" + req.Target
	refused(t, req, "500000 entries")
}

// edge checks that req gets through with the limit at fits, and not with one less.
func edge[T int | int64](t *testing.T, req Request, limit *T, fits T, words string) {
	t.Helper()
	defer func(old T) { *limit = old }(*limit)
	*limit = fits
	fetch(t, req)
	*limit--
	refused(t, req, "limit of "+words)
}

func TestReadFile(t *testing.T) {
	isolate(t)
	d := newRepo(t)
	d.write(t, "a/b/file", "12345")
	for name, target := range map[string]string{
		"link": "a/b/file", "deep": "a/b", "a/up": "../link", "back": "deep/../b/./file",
		"absolute": "/a/b/file", "out": "a/../../a/b/file", "loop": "loop", "dangling": "nothing",
	} {
		must(t, os.Symlink(target, d.path(name)))
	}
	d.commit(t, "a.txt", "")
	c := fetch(t, Request{Target: string(d)}).Head

	for _, name := range []string{"a/b/file", "./link", "deep/file", "a/up", "back"} {
		if data, err := c.ReadFile(t.Context(), name, 5); err != nil || string(data) != "12345" {
			t.Errorf("%s: got %q, %v", name, data, err)
		}
	}
	for _, name := range []string{"nothing", "dangling", "link/x", "nothing/../link"} {
		if _, err := c.ReadFile(t.Context(), name, 5); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want fs.ErrNotExist", name, err)
		}
	}
	for name, want := range map[string]string{"absolute": "outside", "out": "outside", "../x": "outside", "loop": "loop", "a": "folder", "link": "4 bytes"} {
		_, err := c.ReadFile(t.Context(), name, 4)
		isInputError(t, err, name, want)
	}
	if data, err := c.ReadFile(t.Context(), "a.txt", 0); err != nil || len(data) != 0 {
		t.Errorf("an empty file: got %q, %v", data, err)
	}

	want := []Entry{
		{Path: "a.txt", Mode: 0o644, Object: d.blob(t, "")},
		{Path: "a/b/file", Mode: 0o644, Size: 5, Object: d.blob(t, "12345")},
		{Path: "a/up", Mode: fs.ModeSymlink | 0o777, Size: 7, Object: d.blob(t, "../link")},
	}
	if diff := cmp.Diff(want, c.Files()[:3]); diff != "" {
		t.Error(diff)
	}
	if !c.Has("a/b") || !c.Has("dangling") || c.Has("a/b/f") {
		t.Error("Has disagrees with the tree")
	}
}
