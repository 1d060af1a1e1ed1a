package volume

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"cordon/internal/api"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

func openStore(t *testing.T, dir string) *Store {
	s, err := Open(dir)
	testbed.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

func newVolume(t *testing.T, mib int64) *Volume {
	s := openStore(t, filepath.Join(t.TempDir(), "a ?#% b"))
	testbed.Must(t, errOf(s.Create(t.Context(), api.CreateVolume{Name: "v-1", SizeMiB: mib})))
	v, err := s.Find("v-1")
	testbed.Must(t, err)
	return v
}

// holds compares all of a volume, with each file's content and each link's target.
func holds(t *testing.T, v *Volume, want string) {
	t.Helper()
	entries, err := v.List(t.Context(), "/", 100)
	testbed.Must(t, err)
	var got []string
	for _, e := range entries {
		var content bytes.Buffer
		if e.Type == "file" {
			testbed.Must(t, v.Read(t.Context(), e.Path, &content))
		}
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %d %.20s", e.Path, e.Mode, e.UID, e.Target+content.String())))
	}
	if text := strings.Join(got, ", "); text != want {
		t.Errorf("it holds %q, want %q", text, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

// record is a change as an agent sends it, but unvetted.
func record(mode uint32, path, content string) string {
	var out bytes.Buffer
	n := wire.Node{Path: strings.Repeat("x", min(len(path), 255)), Attributes: wire.Attributes{Mode: mode, UID: 7}}
	if n.Kind() == wire.KindLink {
		n.Target = content
	}
	w := bufio.NewWriter(&out)
	if len(path) > 255 {
		n.Path = path
	}
	if err := wire.WriteNode(w, n); err != nil {
		panic(err)
	} else if n.Kind() == wire.KindFile {
		_, _ = io.WriteString(wire.Chunks{To: w}, content)
		_ = wire.Chunks{To: w}.Close()
	}
	_ = w.Flush()
	return strings.Replace(out.String(), n.Path, path, 1)
}

func file(path, content string) string { return record(wire.KindFile|0o644, path, content) }

// push plays an agent that sends the records, and reports whether it was told that they are stored.
func push(v *Volume, ending error, records ...string) (told bool, err error) {
	err = v.Mount(func(op wire.VolumeOp, _ func(io.Writer) error, output io.Writer) (wire.Reply, error) {
		if told = op == wire.ChangesStored; told {
			return wire.Reply{}, nil
		}
		_, err := io.WriteString(output, strings.Join(records, ""))
		return wire.Reply{}, errors.Join(err, ending)
	}).Push()
	return told, err
}

func TestAPushIsWholeOrNothing(t *testing.T) {
	v := newVolume(t, 1)
	testbed.Must(t, errOf(push(v, nil, file("old", "kept"))))
	first := record(0, "old", "") + file("new", "stored")
	var many, long, deep string
	for i := range 256 {
		many += file(fmt.Sprint(i), "")
	}
	for i := range 40 {
		long += record(wire.KindLink|0o777, fmt.Sprint(i), strings.Repeat("t", 4000))
		deep += file(fmt.Sprint(i, strings.Repeat("/d", 2000)), "")
	}
	whole := file("cut", "content")
	for name, bad := range map[string]string{
		"up": file("../a", ""), "up and down": file("a/../b", ""), "absolute": file("/a", ""), "unclean": file("a//b", ""), "NUL": file("a\x00", ""),
		"the top as a file": file(".", ""), "the top removed": record(0, ".", ""), "a device": "\x00\x00\x21\xa4" + file("dev", "")[4:],
		"cut in the header": whole[:9], "cut in the content": whole[:len(whole)-6], "cut before the end": whole[:len(whole)-4],
		"too large": file("big", strings.Repeat("x", 1<<20)), "endless": strings.Repeat(file("same", strings.Repeat("x", 1<<19)), 5),
		"too many": many, "long names": long, "implied folders": deep, "idle records": strings.Repeat(record(0, "none", ""), 600),
	} {
		if told, err := push(v, nil, first, bad); told || err == nil {
			t.Errorf("%s: told %v, %v", name, told, err)
		}
		holds(t, v, "/old 0644 7 kept")
	}
	if told, err := push(v, io.ErrUnexpectedEOF, first); told || err == nil {
		t.Errorf("a stream with no reply: told %v, %v", told, err)
	}
	holds(t, v, "/old 0644 7 kept")
	if told, err := push(v, nil, first, file("big", strings.Repeat("x", 1<<20-page))); !told || err != nil {
		t.Errorf("exactly the limit: told %v, %v", told, err)
	}
	holds(t, v, "/big 0644 7 xxxxxxxxxxxxxxxxxxxx, /new 0644 7 stored")
}

func TestTheLastWriterWins(t *testing.T) {
	v := newVolume(t, 1)
	testbed.Must(t, errOf(push(v, nil, file("d/mine", "1"), file("d/theirs", "2"), file("d0", "3"), file("e/f", "4"), file("e.", "5"), file("g", "6"))))
	testbed.Must(t, errOf(push(v, nil, record(0, "d/mine", ""), record(0, "d", ""), file("e", "7"), file("g/h", "8"))))
	holds(t, v, "/d 0755 7, /d/theirs 0644 7 2, /d0 0644 7 3, /e 0644 7 7, /e. 0644 7 5, /g 0755 7, /g/h 0644 7 8")
}

func TestContentByPath(t *testing.T) {
	ctx, outside := t.Context(), t.TempDir()
	testbed.Files{"secret": "the host's"}.Write(t, outside)
	v := newVolume(t, 4)
	write := func(path, content string, o Options) error {
		return errOf(v.Write(ctx, path, strings.NewReader(content), o))
	}
	force, big := Options{Force: true}, strings.Repeat("0123456789", chunkSize/4)
	testbed.Must(t, errOf(push(v, nil, record(wire.KindLink|0o777, "out", outside))))
	testbed.Must(t, errors.Join(
		write("/../../a/b/f", "one", Options{Force: true, UID: new(uint32(5)), Mode: new(uint32(0o600))}), write("a/b/f", "two", force), write("big", big, Options{}),
		errOf(v.MakeFolder(ctx, "a/c", Options{})), errOf(v.MakeFolder(ctx, "a", force)), errOf(v.Change(ctx, "a/c/", Options{Mode: new(uint32(0o1777))})),
		errOf(v.Change(ctx, "", Options{UID: new(uint32(0))})),
	))
	for i, c := range []struct {
		err  error
		code api.Code
	}{
		{v.Read(ctx, "out", io.Discard), api.Invalid},
		{v.Read(ctx, "out/secret", io.Discard), api.NotFound},
		{errOf(v.List(ctx, "out", 1)), api.Invalid},
		{write("out", "", force), api.Conflict},
		{write("out/secret", "", force), api.Invalid},
		{errOf(v.MakeFolder(ctx, "out/d/e", force)), api.Invalid},
		{v.Remove(ctx, "out/secret"), api.NotFound},
		{v.Remove(ctx, "/"), api.Invalid},
		{write("a/b/f", "", Options{}), api.Conflict},
		{write("x/y", "", Options{}), api.NotFound},
		{write(strings.Repeat("n", 256), "", force), api.Invalid},
		{write(".cordon-1", "", force), api.Invalid},
		{write("second", big, force), api.DiskFull},
		{write("big", big+big, force), api.DiskFull},
		{errOf(v.Write(ctx, "big", iotest.TimeoutReader(strings.NewReader(big)), force)), api.Internal},
		{errOf(v.Change(ctx, "a", Options{Mode: new(uint32(0o10000))})), api.Invalid},
	} {
		if !api.Is(c.err, c.code) {
			t.Errorf("case %d: got %v, want %s", i, c.err, c.code)
		}
	}
	holds(t, v, fmt.Sprintf("/a 0755 5, /a/b 0755 5, /a/b/f 0600 5 two, /a/c 1777 1000, /big 0644 1000 %.20s, /out 0777 7 %.20s", big, outside))
	var content bytes.Buffer
	if err := v.Read(ctx, "big", &content); err != nil || content.String() != big {
		t.Errorf("read %d bytes of %d: %v", content.Len(), len(big), err)
	}
	if top, err := v.Stat(ctx, "/"); err != nil || top.UID != 0 || top.GID != defaultOwner || top.Type != "dir" {
		t.Errorf("the top: %+v, %v", top, err)
	}
	if list, err := v.List(ctx, "a", 1); err != nil || len(list) != 2 {
		t.Errorf("one level: %+v, %v", list, err)
	}

	testbed.Must(t, errors.Join(v.Remove(ctx, "a"), v.Remove(ctx, "out"), errOf(v.db.Exec(`DELETE FROM chunks WHERE start > 0`))))
	if err := v.Read(ctx, "big", io.Discard); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged file: %v", err)
	}
	testbed.Must(t, errors.Join(v.Remove(ctx, "big"), errOf(os.Stat(filepath.Join(outside, "secret"))), v.db.Close()))
	if info, err := os.Stat(filepath.Join(v.dir, "volume.db")); err != nil || info.Size() > 256<<10 {
		t.Errorf("an empty volume keeps its space: %v, %v", info.Size(), err)
	}
}

func TestStoredVolumesKeepOpening(t *testing.T) {
	dir := t.TempDir()
	fixture, err := zip.OpenReader("testdata/version-1.zip")
	testbed.Must(t, err)
	defer fixture.Close()
	testbed.Must(t, os.CopyFS(dir, fixture))
	testbed.Files{
		unfinished + "x/volume.db": "", "volaaaaaaaaaaaaaaaaa-broken/volume.db": "no database",
		"volbbbbbbbbbbbbbbbbb-emptied/volume.db": "", "volccccccccccccccccc-gone/other": "",
	}.Write(t, dir)
	s := openStore(t, dir)
	v, err := s.Find("kept-1")
	testbed.Must(t, err)
	holds(t, v, "/d 0755 7, /d/caf\xe9 0644 7 one, /link 0777 7 d")
	testbed.Must(t, errOf(push(v, nil, file("more", "two"))))
	if info := v.describe(t.Context()); info.SizeMiB != 2 || info.UsedBytes != 2*page || info.Error != "" {
		t.Errorf("%+v", info)
	}

	testbed.Must(t, errOf(v.db.Exec(`PRAGMA user_version = 2`)))
	s.Close()
	s = openStore(t, dir)
	for i, why := range []string{"cannot be read", "cannot be read", "cannot be read", "newer cordon"} {
		testbed.Contains(t, s.List(t.Context())[i].Error, why)
		testbed.Contains(t, fmt.Sprint(errOf(s.all()[i].MakeFolder(t.Context(), "new", Options{}))), why)
	}
	for _, v := range s.all() {
		testbed.Must(t, errOf(s.Delete(t.Context(), v.Name)))
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Error("left behind:", left)
	}
}
