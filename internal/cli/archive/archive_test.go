package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

// listing describes a folder's files and links.
func listing(t *testing.T, dir string) string {
	t.Helper()
	var all []string
	testbed.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if target, err := os.Readlink(path); err == nil {
			all = append(all, path[len(dir)+1:]+">"+target)
		} else if content, err := os.ReadFile(path); err == nil {
			all = append(all, path[len(dir)+1:]+"="+string(content))
		}
		return nil
	}))
	return strings.Join(all, " ")
}

func TestAStreamStaysInItsCopy(t *testing.T) {
	dir := func(name string) testbed.Entry { return testbed.Special(tar.TypeDir, name, 0o2755, "") }
	link := func(name, target string) testbed.Entry { return testbed.Special(tar.TypeSymlink, name, 0o777, target) }
	file := func(name string) testbed.Entry { return testbed.File(name, 0o6755, "new") }
	type entries = []testbed.Entry
	for name, c := range map[string]struct {
		entries entries
		// made is what appears in the copy, and says is a part of the error or of a note.
		made, says string
	}{
		"honest":            {entries{dir("d"), dir("d/a"), file("d/a/f"), link("d/a/l", "../b"), file("d/b")}, "copy/a/f=new copy/a/l>../b copy/b=new", ""},
		"another top name":  {entries{dir("kept"), file("kept/f")}, "copy/f=new", ""},
		"climbing":          {entries{dir("d"), file("d/../kept")}, "", "outside"},
		"sibling":           {entries{dir("d"), file("kept")}, "", "outside"},
		"absolute":          {entries{dir("d"), file("/kept")}, "", "outside"},
		"top replaced":      {entries{dir("d"), file("d")}, "", "outside"},
		"top link":          {entries{link("d", "."), file("d/kept")}, "", "lead out"},
		"link out":          {entries{dir("d"), link("d/l", ".."), file("d/l/kept")}, "copy/l/kept=new", "lead out"},
		"absolute link":     {entries{dir("d"), link("d/l", "/tmp")}, "", "lead out"},
		"chain of links":    {entries{dir("d"), link("d/a", "."), link("d/b", "a/..")}, "copy/a>.", "lead out"},
		"link through link": {entries{dir("d"), link("d/a", "."), link("d/a/b", "..")}, "copy/a>.", "where a folder is needed"},
		"old link":          {entries{dir("d"), file("d/old/kept")}, "", "where a folder is needed"},
		"hard link":         {entries{dir("d"), testbed.Special(tar.TypeLink, "d/h", 0o644, "kept")}, "", "no file"},
		"pipe":              {entries{dir("d"), testbed.Special(tar.TypeFifo, "d/p", 0o644, "")}, "", "no file"},
		"deep":              {entries{dir("d"), file(strings.Repeat("d/", 300) + "f")}, "", "deep"},
		"empty":             {nil, "", "EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			home, said := t.TempDir(), ""
			testbed.Files{"kept": "old"}.Write(t, home)
			testbed.Must(t, os.Mkdir(home+"/copy", 0o755))
			testbed.Must(t, os.Symlink("..", home+"/copy/old"))
			if err := Unpack(bytes.NewReader(testbed.Layer(t, c.entries...)), home, "copy", func(_, why string) { said += why }); err != nil {
				said += err.Error()
			}
			if got, want := listing(t, home), strings.TrimSpace(c.made+" copy/old>.. kept=old"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if !strings.Contains(said, c.says) || (said == "") != (c.says == "") {
				t.Errorf("it said %q, want %q", said, c.says)
			}
		})
	}
}

func TestAFileArrivesWholeAndReplacesALink(t *testing.T) {
	home, stream := t.TempDir(), testbed.Layer(t, testbed.File("f", 0o644, "content"))
	testbed.Files{"kept": "old"}.Write(t, home)
	testbed.Must(t, os.Symlink("kept", home+"/f"))
	if err := Unpack(bytes.NewReader(stream[:515]), home, "f", nil); err == nil || listing(t, home) != "f>kept kept=old" {
		t.Errorf("a stream cut short gave %v and %s", err, listing(t, home))
	}
	if err := Unpack(bytes.NewReader(stream), home, "f", nil); err != nil || listing(t, home) != "f=content kept=old" {
		t.Errorf("a whole stream gave %v and %s", err, listing(t, home))
	}
}

func TestRoundTrip(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	testbed.Files{"a/ü b": "1", "run": "#!/bin/sh", strings.Repeat("long", 50): ""}.Write(t, from)
	testbed.Must(t, os.Symlink("a", from+"/l"))
	var packed, renamed bytes.Buffer
	testbed.Must(t, Pack(&packed, from, "first", nil))
	testbed.Must(t, Repack(&renamed, &packed, "second", nil))
	testbed.Must(t, Unpack(&renamed, to, ".", nil))
	info, err := os.Stat(to + "/run")
	if testbed.Must(t, err); listing(t, to) != listing(t, from) || info.Mode()&0o100 == 0 {
		t.Errorf("got %s, with mode %v; want %s", listing(t, to), info.Mode(), listing(t, from))
	}
}

// A hard link stands in for a file system on which two spellings are one file.
func TestOneSpellingNeverReplacesAnother(t *testing.T) {
	for _, folds := range []bool{false, true} {
		dir := t.TempDir()
		r, w := io.Pipe()
		go func() {
			out := tar.NewWriter(w)
			for _, h := range []*tar.Header{{Name: "d", Typeflag: tar.TypeDir}, {Name: "d/A", Mode: 0o644}, {Name: "d/b", Mode: 0o644}, {Name: "d/a", Mode: 0o644}} {
				if folds && h.Name == "d/a" {
					_ = os.Link(filepath.Join(dir, "A"), filepath.Join(dir, "a"))
				}
				_ = out.WriteHeader(h)
			}
			w.CloseWithError(out.Close())
		}()
		err := Unpack(r, dir, ".", func(string, string) {})
		_ = r.Close()
		if (err != nil) != folds {
			t.Errorf("where case folds (%v): %v", folds, err)
		}
	}
}
