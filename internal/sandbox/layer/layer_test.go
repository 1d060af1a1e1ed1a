package layer

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cordon/internal/host/store"
	"cordon/internal/testbed"
)

var key = strings.Repeat("a", 64)

func newStore(t *testing.T) *store.Store {
	state, err := store.Open(t.TempDir())
	testbed.Must(t, err)
	return state
}

func dir(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeDir} }

func file(name string, size int64) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeReg, Size: size}
}

func link(kind byte, name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: kind, Linkname: target}
}

// stream gives each file at most a block of content, so a larger one is cut short.
func stream(entries ...tar.Header) func(io.Writer) error {
	return func(w io.Writer) error {
		archive := tar.NewWriter(w)
		for _, entry := range entries {
			if err := archive.WriteHeader(&entry); err != nil {
				return err
			} else if _, err := archive.Write(make([]byte, min(entry.Size, entryCost))); err != nil || entry.Size > entryCost {
				return err
			}
		}
		return archive.Close()
	}
}

func keep(t *testing.T, state *store.Store, key string) {
	l, err := Make(state, Record{Key: key, Private: []string{"secret"}}, 1<<20, stream(file("/a", 10)))
	if err == nil {
		err = errors.Join(l.Keep(t.Context(), state), l.Close())
	}
	if err != nil {
		t.Error(err)
	}
}

func found(t *testing.T, state *store.Store, key string) bool {
	l := Find(t.Context(), state, key)
	return l != nil && l.Close() == nil
}

func TestHostileStreams(t *testing.T) {
	const place, kind = "out of place", "no known kind"
	var many []tar.Header
	for i := range 255 {
		many = append(many, dir("/"+strings.Repeat("a", i+1)))
	}
	for name, c := range map[string]struct {
		export func(io.Writer) error
		want   string
	}{
		"every kind":         {stream(dir("/d"), file("/d/f", 5), link(tar.TypeLink, "/h", "/d/f"), link(tar.TypeSymlink, "/s", "/etc"), link(tar.TypeChar, "/gone", "")), ""},
		"longest name":       {stream(many[254]), ""},
		"longer name":        {stream(dir(many[254].Name + "a")), place},
		"relative":           {stream(file("a", 0)), place},
		"dots":               {stream(dir("/d"), file("/d/../a", 0)), place},
		"parent":             {stream(dir("/..")), place},
		"root":               {stream(dir("/")), place},
		"no folder":          {stream(file("/d/a", 0)), place},
		"twice":              {stream(dir("/d"), file("/d", 0)), place},
		"through a link":     {stream(dir("/d"), link(tar.TypeSymlink, "/s", "/d"), file("/s/a", 0)), place},
		"within a file":      {stream(file("/f", 0), file("/f/a", 0)), place},
		"long target":        {stream(link(tar.TypeSymlink, "/s", strings.Repeat("a", 9000))), place},
		"loop of folders":    {stream(dir("/d"), link(tar.TypeLink, "/d/up", "/d")), kind},
		"link to no entry":   {stream(link(tar.TypeLink, "/h", "/elsewhere")), kind},
		"device":             {stream(link(tar.TypeBlock, "/b", "")), kind},
		"huge file":          {stream(file("/f", 1<<62)), "larger than 1 MiB"},
		"many names":         {stream(append(many, dir("/b"), dir("/c"))...), "larger than 1 MiB"},
		"cut short":          {stream(file("/f", 2*entryCost)), "unexpected EOF"},
		"not an archive":     {func(w io.Writer) error { _, err := io.WriteString(w, strings.Repeat("x", 512)); return err }, "invalid tar header"},
		"whole, then failed": {func(w io.Writer) error { return errors.Join(stream()(w), errors.New("guest died")) }, "guest died"},
	} {
		t.Run(name, func(t *testing.T) {
			state := newStore(t)
			l, err := Make(state, Record{Key: key}, 1<<20, c.export)
			if err == nil {
				testbed.Must(t, l.Close())
			}
			if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if left, _ := filepath.Glob(filepath.Join(state.Home(), "*", "*")); len(left) > 0 {
				t.Errorf("left %q", left)
			}
		})
	}
}

func TestDamageIsFoundAndMended(t *testing.T) {
	for name, c := range map[string]struct {
		file string
		// change returns nil to remove the file.
		change func([]byte) []byte
	}{
		"flipped bit":    {contentFile, func(b []byte) []byte { b[len(b)-1] ^= 1; return b }},
		"cut":            {contentFile, func(b []byte) []byte { return b[:len(b)-1] }},
		"no content":     {contentFile, func([]byte) []byte { return nil }},
		"no record":      {recordFile, func([]byte) []byte { return nil }},
		"half a record":  {recordFile, func(b []byte) []byte { return b[:len(b)/2] }},
		"another's":      {recordFile, func(b []byte) []byte { return []byte(strings.Replace(string(b), "aaaa", "bbbb", 1)) }},
		"lost a private": {recordFile, func(b []byte) []byte { return []byte(strings.Replace(string(b), `"secret"`, "", 1)) }},
	} {
		t.Run(name, func(t *testing.T) {
			state := newStore(t)
			keep(t, state, key)
			path := filepath.Join(state.Layer(key), c.file)
			content, err := os.ReadFile(path)
			testbed.Must(t, errors.Join(err, os.Remove(path)))
			if content = c.change(content); content != nil {
				testbed.Must(t, os.WriteFile(path, content, 0o600))
			}
			if found(t, state, key) {
				t.Error("the damaged layer was found")
			}
			if keep(t, state, key); !found(t, state, key) {
				t.Error("its replacement was not found")
			}
		})
	}
}

func TestOneEntryIsSharedAndSparedWhileInUse(t *testing.T) {
	state, idle := newStore(t), strings.Repeat("b", 64)
	var makers sync.WaitGroup
	for range 8 {
		makers.Go(func() { keep(t, state, key) })
	}
	makers.Wait()
	keep(t, state, idle)
	used := Find(t.Context(), state, key)
	if used == nil || !found(t, state, idle) {
		t.Fatal("a kept layer was not found")
	}
	collect := func() (inUse, notInUse bool) {
		_, err := state.Collect(store.Bounds{MaxBytes: 1, MaxAge: store.DefaultBounds.MaxAge})
		testbed.Must(t, err)
		return found(t, state, key), found(t, state, idle)
	}
	if inUse, notInUse := collect(); !inUse || notInUse {
		t.Errorf("the layer in use stayed: %v; the other stayed: %v", inUse, notInUse)
	}
	testbed.Must(t, used.Close())
	if closed, _ := collect(); closed {
		t.Error("it stayed after it was closed")
	}
}
