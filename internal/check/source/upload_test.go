package source

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func packed(t *testing.T, req Request, merge bool, extras Extras) []byte {
	t.Helper()
	u, err := fetch(t, req).Pack(t.Context(), merge, extras)
	must(t, err)
	var out bytes.Buffer
	must(t, u.WriteTar(&out))
	noSecrets(t, "the upload", out.String())
	return out.Bytes()
}

func uploadOf(t *testing.T, content []byte) Request {
	t.Helper()
	file := filepath.Join(t.TempDir(), "upload")
	must(t, os.WriteFile(file, content, 0o600))
	return Request{Target: "../mine", Upload: file}
}

func TestUploadHoldsJustTheCommits(t *testing.T) {
	isolate(t)
	p := newProject(t)
	clone := p.clone(t, "--depth=1")
	clone.git(t, "remote", "set-url", "origin", strings.Replace((&server{password: token}).start(t, p.dir).repo(), "://", "://me:"+token+"@", 1))

	for _, target := range []dir{p.dir, clone} {
		r := fetch(t, uploadOf(t, packed(t, Request{Target: target.path("sub/dir"), PR: 7}, false, Extras{})))
		expect(t, r, p.pull, p.main, "main")
		expectMergeBase(t, r, p.fork)
		if r.Name != "../mine" || r.Subdir != "sub/dir" || r.HostFolders != nil {
			t.Errorf("got the name %q, the folder %q and the host's folders %q", r.Name, r.Subdir, r.HostFolders)
		}
		checksOut(t, r.Head, "who", "refs/pull/7/head")
		objects := dir(r.store.dir).git(t, "cat-file", "--batch-all-objects", "--batch-check")
		if n := strings.Count(objects, " commit "); n != 3 || strings.Contains(objects, p.git(t, "rev-parse", p.root+":who")) {
			t.Errorf("the upload holds more than the head, the base and their merge base:\n%s", objects)
		}
		complete(t, r, r.Head, Extras{History: true}, ".git", "the history")
		_, err := r.Merge(t.Context())
		isInputError(t, err, "no merge")
	}

	p.write(t, "untracked", "")
	expect(t, fetch(t, uploadOf(t, packed(t, Request{Target: string(p.dir)}, false, Extras{}))), p.main, p.main, "main", "Uncommitted")
}

func TestUploadOfAMergeWithHistory(t *testing.T) {
	isolate(t)
	p := newProject(t)
	p.git(t, "switch", "-c", "clean", p.fork)
	clean := p.commit(t, "added", "added")
	r := fetch(t, uploadOf(t, packed(t, Request{Target: string(p.dir)}, true, Extras{History: true})))
	c, err := r.Merge(t.Context())
	must(t, err)
	complete(t, r, c, Extras{History: true})
	out := checksOut(t, c, "added", "added", "who", "main")
	out.prints(t, "log -1 --format=%P", p.main+" "+clean)
	out.prints(t, "describe --tags", "v1-3-g"+c.ID[:7])
}

func TestUploadBringsSubmodulesAndLFSFiles(t *testing.T) {
	isolate(t)
	lib, top := newRepo(t), newLFSRepo(t)
	lib.commit(t, "file", "lib")
	top.git(t, "-c", "protocol.file.allow=always", "submodule", "add", string(lib), "lib")
	top.git(t, "commit", "-m", "add")
	r := fetch(t, uploadOf(t, packed(t, Request{Target: string(top)}, false, Extras{})))
	hasLFSFiles(t, r, Extras{})
	checksOut(t, r.Head, "lib/file", "lib")

	// What stayed behind is asked for only where the Permit allows, the clone's origin included.
	origin := (&server{}).start(t, top)
	top.git(t, "remote", "add", "origin", origin.repo())
	r = fetch(t, uploadOf(t, packed(t, Request{Target: string(top)}, false, Extras{Omit: func(string) bool { return true }})))
	const words = "not an allowed source"
	complete(t, r, r.Head, Extras{}, "a.bin", words, "b.bin", words, "lib", "is not an https", "sub/same.bin", words)
	if origin.count("") != 0 {
		t.Errorf("the origin saw %q", origin.seen)
	}
}

func TestUploadInSHA256(t *testing.T) {
	isolate(t)
	d := newRepo(t, "--object-format=sha256")
	id := d.commit(t, "file", "content")
	expect(t, fetch(t, uploadOf(t, packed(t, Request{Target: string(d)}, false, Extras{}))), id, id, "main")
}

func TestBadUploads(t *testing.T) {
	isolate(t)
	d := newRepo(t)
	id := d.commit(t, "file", "content")
	in := tar.NewReader(bytes.NewReader(packed(t, Request{Target: string(d)}, false, Extras{})))
	var pack []byte
	for _, err := in.Next(); err == nil; _, err = in.Next() {
		pack, _ = io.ReadAll(in)
	}
	build := func(fields string, entries ...string) Request {
		var out bytes.Buffer
		w := archive{Writer: tar.NewWriter(&out)}
		for entries = append([]string{manifestEntry, fmt.Sprintf(`{"version":1,"head":%q%s}`, id, fields)}, entries...); len(entries) > 0; entries = entries[2:] {
			must(t, w.file(entries[0], int64(len(entries[1])), 0o600, strings.NewReader(entries[1])))
		}
		must(t, w.Close())
		return uploadOf(t, out.Bytes())
	}
	good := string(pack)
	holds(t, fetch(t, build("", packEntry, good)).Head, "file", "content")

	refused(t, uploadOf(t, nil), "manifest")
	refused(t, uploadOf(t, pack), "manifest")
	refused(t, build(`,"version":2`, packEntry, good), "version 2")
	refused(t, build(`,"base":"--all"`, packEntry, good), "malformed")
	refused(t, build(`,"tags":"`+id+` refs/heads/main\n"`, packEntry, good), "malformed")
	refused(t, build(`,"subdir":"../.."`, packEntry, good), "not in its head")
	refused(t, build(`,"base":"`+d.git(t, "rev-parse", "HEAD:file")+`"`, packEntry, good), "lacks a commit")
	refused(t, build(""), "lacks a commit")
	refused(t, build("", packEntry, good[:len(good)-30]), "index-pack")
	refused(t, build("", packEntry, good, "../config", "[core]"), `holds "../config"`)
	refused(t, build("", packEntry, good, "objects/info/alternates", d.path(".git/objects")), "holds")
	refused(t, build("", packEntry, good, lfsEntry+strings.Repeat("0", 64), "other"), "does not match")
	lower(t, &limits.fetchBytes, 100)
	refused(t, build("", packEntry, good), "limit of 100 bytes")
}

func TestFailedUploadIsNoBadInput(t *testing.T) {
	var out bytes.Buffer
	must(t, FailedUpload(errors.New("origin is down")).WriteTar(&out))
	_, err := try(t, uploadOf(t, out.Bytes()))
	if _, bad := errors.AsType[*InputError](err); bad || err == nil || err.Error() != "origin is down" {
		t.Errorf("got %#v", err)
	}
}

func TestTargetsForAService(t *testing.T) {
	for target, want := range map[string]string{
		"o/r#1":                        "true o/r#1 false",
		"git@git.test:o/r.git":         "true git@git.test:o/r.git false",
		"ssh://git@git.test/o/r":       "true ssh://git@git.test/o/r false",
		"ssh://git:pw@git.test/o/r":    "true ssh://git.test/o/r true",
		"https://tok@git.test/o/r":     "true https://git.test/o/r true",
		"https://git.test/@o/r?t=x":    "true https://git.test/@o/r false",
		"https://me:p w@git.test/r":    "true https://git.test/r true",
		"file:///srv/r#1":              "false file:///srv/r#1 false",
		".":                            "false . false",
		"/no/such/folder":              "false /no/such/folder false",
		"no-such-folder-or-repository": "false no-such-folder-or-repository false",
	} {
		clean, had := Redact(target)
		if got := fmt.Sprint(OnServer(target), " ", clean, " ", had); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}
