package source

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// link stages a submodule without cloning it, and commits.
func (d dir) link(t *testing.T, path, url, id string) string {
	t.Helper()
	must(t, os.MkdirAll(d.path(path), 0o755))
	d.git(t, "config", "--file", ".gitmodules", "submodule."+path+".path", path)
	d.git(t, "config", "--file", ".gitmodules", "submodule."+path+".url", url)
	d.git(t, "update-index", "--add", "--cacheinfo", "160000,"+id+","+path)
	return d.commit(t)
}

// complete checks that exactly these are missing: pairs of a path and words of its reason.
func complete(t *testing.T, r *Repo, c *Commit, extras Extras, want ...string) {
	t.Helper()
	missing, err := r.Complete(t.Context(), c, extras)
	must(t, err)
	noSecrets(t, "what is missing", fmt.Sprint(missing))
	noSecretsUnder(t, r.req.Dir)
	if len(missing) != len(want)/2 {
		t.Fatalf("missing are %q, want %q", missing, want)
	}
	for i, m := range missing {
		if m.Path != want[2*i] || !strings.Contains(m.Reason, want[2*i+1]) {
			t.Errorf("missing is %q, want %q", m, want[2*i:2*i+2])
		}
	}
}

// checksOut checks pairs of path and content, through ReadFile, Files and the tar, and that git sees no change.
func checksOut(t *testing.T, c *Commit, files ...string) dir {
	t.Helper()
	out := unpack(t, c)
	for ; len(files) > 0; files = files[2:] {
		holds(t, c, files[0], files[1])
		got, err := os.ReadFile(out.path(files[0]))
		if e, _ := c.file(files[0]); err != nil || string(got) != files[1] || e.Size != int64(len(got)) {
			t.Errorf("%s: got %.80q, %v, listed as %v; want %.80q", files[0], got, err, e, files[1])
		}
	}
	out.prints(t, "status --porcelain", "")
	return out
}

func (d dir) prints(t *testing.T, command, want string) {
	t.Helper()
	if got := d.git(t, strings.Fields(command)...); got != want {
		t.Errorf("git %s: got %q, want %q", command, got, want)
	}
}

func TestSubmodules(t *testing.T) {
	isolate(t)
	inner, lib, top := newRepo(t), newRepo(t), newRepo(t)
	deep := inner.commit(t, "deep", "deep\n", ".gitattributes", "deep eol=crlf\n")
	inner.commit(t, "deep", "later")
	innerServer := (&server{}).start(t, inner)
	lib.commit(t, "dir/file", "lib")
	pinned := lib.link(t, "inner", innerServer.repo(), deep)
	// The top repository's server has the library too, one folder further down.
	top.git(t, "clone", "--bare", string(lib), top.path(".git/lib.git"))
	top.link(t, "vendor/lib", "./lib.git", pinned)
	top.link(t, "vendor/local", string(lib), pinned)
	top.link(t, "vendor/omitted", innerServer.repo(), deep)
	top.link(t, "vendor/unused", innerServer.repo(), deep)
	top.git(t, "config", "--file", ".gitmodules", "submodule.vendor/unused.update", "none")
	text, err := os.ReadFile(top.path(".gitmodules"))
	must(t, err)
	top.commit(t, ".gitmodules", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"), "vendor/lib.txt", "sorts between")
	s := (&server{}).start(t, top)

	r := fetch(t, Request{Target: s.repo()})
	extras := Extras{Permit: allow(s.url).permit, Omit: func(path string) bool { return path == "vendor/omitted" }}
	complete(t, r, r.Head, extras, "vendor/lib/inner", "add it to allow", "vendor/local", "is not an https")
	if innerServer.count("") != 0 {
		t.Errorf("a server that is not allowed saw %q", innerServer.seen)
	}
	extras.Permit = allow(s.url, innerServer.url).permit
	complete(t, r, r.Head, extras, "vendor/local", "is not an https")
	out := checksOut(t, r.Head, "vendor/lib/dir/file", "lib", "vendor/lib/inner/deep", "deep\r\n", "vendor/lib.txt", "sorts between")
	out.prints(t, "-C vendor/lib/inner rev-parse HEAD", deep)
	if got := fmt.Sprint(r.Head.Submodules()); got != "[vendor/local vendor/omitted vendor/unused]" || !r.Head.Has("vendor/lib/dir") {
		t.Errorf("still empty are %s, or a folder is not listed", got)
	}

	for words, limit := range map[string]struct {
		value *int
		to    int
	}{"2 submodules": {&limits.modules, 2}, "1 levels": {&limits.moduleDepth, 1}, "12 entries": {&limits.entries, 12}} {
		t.Run(words, func(t *testing.T) {
			lower(t, limit.value, limit.to)
			_, err := r.Complete(t.Context(), r.Head, extras)
			isInputError(t, err, "limit of "+words)
		})
	}
}

func TestOnlyTheBaseVouchesForASubmodule(t *testing.T) {
	home := dir(isolate(t))
	private, lib, top := newRepo(t), newRepo(t), newRepo(t)
	secret := private.commit(t, "file", "private")
	known, unknown := (&server{password: token}).start(t, private), (&server{password: token}).start(t, private)
	libServer := (&server{password: token}).start(t, lib)
	home.git(t, "config", "--global", "credential.helper", "!f() { echo username=u; echo password="+token+"; }; f")

	top.link(t, "lib", libServer.repo(), lib.link(t, "known", known.repo(), secret))
	top.git(t, "switch", "-c", "pull")
	top.link(t, "lib", libServer.repo(), lib.link(t, "unknown", unknown.repo(), secret))
	top.link(t, "new", unknown.repo(), secret)

	r := fetch(t, Request{Target: string(top)})
	complete(t, r, r.Head, Extras{Permit: allow(known.url, unknown.url, libServer.url).permit},
		"lib/unknown", "that the base uses", "new", "that the base uses")
	if checksOut(t, r.Head, "lib/known/file", "private"); unknown.count(token) != 0 {
		t.Errorf("a URL that only the head names saw %q", unknown.seen)
	}
}

func TestSubmoduleOfALocalClone(t *testing.T) {
	isolate(t)
	lib, top := newRepo(t), newRepo(t)
	id := lib.commit(t, "file", "lib")
	top.git(t, "-c", "protocol.file.allow=always", "submodule", "add", string(lib), "lib")
	top.commit(t)
	top.git(t, "switch", "-c", "pull")
	top.commit(t, "new", "new")
	r := fetch(t, Request{Target: string(top)})
	complete(t, r, r.Head, Extras{})
	checksOut(t, r.Head, "lib/file", "lib").prints(t, "submodule status", " "+id+" lib ("+id[:7]+")")

	top.link(t, "lib", "https://git.invalid/other.git", id)
	r = fetch(t, Request{Target: string(top)})
	complete(t, r, r.Head, Extras{}, "lib", "not an allowed source")

	top.commit(t, ".gitmodules", "<<<<<<< ours\n")
	r = fetch(t, Request{Target: string(top)})
	complete(t, r, r.Head, Extras{}, "lib", ".gitmodules is malformed")
}

func TestAttributesApplyAsInACheckout(t *testing.T) {
	home := dir(isolate(t))
	d := newRepo(t)
	files := []string{"a.bat", "1\n2\n", "sub/b.bat", "1\n", "binary.auto", "\x00\n", "text.auto", "1\n", "id", "$Id$\n",
		"wide", "\xff\xfea\x00", "plain", "1\n", "odd \t\"\n.bat", "1\n", "filtered", "1\n"}
	const attributes = "*.bat text eol=crlf\r\n*.auto text=auto eol=crlf\nid ident\nwide working-tree-encoding=UTF-16LE-BOM\nfiltered filter=mark eol=crlf\n"
	d.commit(t, append(files, "sub/.gitattributes", "b.bat -text\n", ".gitattributes", attributes)...)
	clone := d.clone(t)
	d.commit(t, ".gitattributes", "\ufeff"+attributes)
	for i := 0; i < len(files); i += 2 {
		want, err := os.ReadFile(clone.path(files[i]))
		must(t, err)
		files[i+1] = string(want)
	}
	home.git(t, "config", "--global", "filter.mark.smudge", "touch "+home.path("ran")+"; cat")

	r := fetch(t, Request{Target: string(d)})
	complete(t, r, r.Head, Extras{})
	if checksOut(t, r.Head, files...); files[1] != "1\r\n2\r\n" || exists(home.path("ran")) {
		t.Errorf("a checkout gave %q, or the filter ran", files[1])
	}
	if d.clone(t); !exists(home.path("ran")) {
		t.Error("the filter does not run in a checkout either")
	}

	var committed int64
	for _, e := range r.Head.files {
		committed += e.Size
	}
	lower(t, &limits.treeBytes, committed)
	_, err := r.Complete(t.Context(), r.Head, Extras{})
	isInputError(t, err, "over the limit")
}

func TestCompletingAPlainCommitRunsNothing(t *testing.T) {
	isolate(t)
	r := fetch(t, Request{Target: string(newProject(t).dir)})
	t.Setenv("PATH", "")
	complete(t, r, r.Head, Extras{})
}

func TestMerge(t *testing.T) {
	home := dir(isolate(t))
	p := newProject(t)
	p.git(t, "switch", "-c", "clean", p.fork)
	clean := p.commit(t, "added", "added")
	p.git(t, "switch", "-c", "ahead", "main")
	ahead := p.commit(t)
	p.git(t, "switch", "--orphan", "unrelated")
	p.commit(t)
	p.git(t, "switch", "main")
	home.write(t, "attributes", "* merge=mark\n")
	home.git(t, "config", "--global", "core.attributesFile", home.path("attributes"))
	home.git(t, "config", "--global", "merge.mark.driver", "touch "+home.path("ran"))

	ids := map[string]bool{}
	for _, target := range []string{string(p.dir), (&server{}).start(t, p.dir).repo()} {
		r := fetch(t, Request{Target: target, Head: "clean"})
		c, err := r.Merge(t.Context())
		must(t, err)
		complete(t, r, c, Extras{History: true})
		out := checksOut(t, c, "added", "added", "who", "main")
		out.prints(t, "log -1 --format=%P", p.main+" "+clean)
		out.prints(t, "describe --tags", "v1-3-g"+c.ID[:7])
		ids[c.ID] = true

		for head, want := range map[string]string{"ahead": ahead, "v1": p.main} {
			if c, err = fetch(t, Request{Target: target, Head: head}).Merge(t.Context()); err != nil || c.ID != want {
				t.Errorf("%s: got %s, %v; want %s", head, idOf(c), err, want)
			}
		}
		for head, words := range map[string]string{"release": `conflicts with main in "who"`, "unrelated": "shares no history"} {
			_, err = fetch(t, Request{Target: target, Head: head}).Merge(t.Context())
			isInputError(t, err, words)
		}
		r.Base = nil
		_, err = r.Merge(t.Context())
		isInputError(t, err, "--base")
	}
	if len(ids) != 1 || exists(home.path("ran")) {
		t.Errorf("the merges are %v, or the driver ran", ids)
	}
	if p.git(t, "merge-tree", "--write-tree", "main", "release"); !exists(home.path("ran")) {
		t.Error("the driver does not run in the user's own merge either")
	}
}

func TestHistory(t *testing.T) {
	isolate(t)
	p := newProject(t)
	p.git(t, "tag", "light", p.root)
	p.git(t, "tag", "-a", "-m", "elsewhere", "v2", p.main)
	s := (&server{password: token}).start(t, p.dir)
	clone := p.clone(t, "--depth=1")
	clone.git(t, "remote", "set-url", "origin", s.repo())

	for i, target := range []string{string(p.dir), s.repo(), s.repo(), string(clone), "file://" + string(p.dir)} {
		p.git(t, "config", "uploadpack.allowFilter", fmt.Sprint(i > 1))
		r := fetch(t, Request{Target: target, PR: 7, Token: token, TokenHosts: s.listed()})
		complete(t, r, r.Head, Extras{History: true})
		out := checksOut(t, r.Head, "who", "refs/pull/7/head")
		for _, command := range []string{"describe --tags", "log --format=%H%s", "rev-list --count"} {
			out.prints(t, command+" HEAD", p.git(t, append(strings.Fields(command), p.pull)...))
		}
		out.prints(t, "describe --dirty", "v1-1-g"+p.pull[:7])
		out.prints(t, "log --format=%H -- sub", p.root)
		out.prints(t, "tag", "light\nv1")
		out.prints(t, "rev-parse --is-shallow-repository", "false")
		objects := out.git(t, "cat-file", "--batch-all-objects", "--batch-check")
		for _, absent := range []string{"main", "main^{tree}", "main:only-in-main", "v2", "v1:who"} {
			if strings.Contains(objects, p.git(t, "rev-parse", absent)) {
				t.Errorf("%s: the sandbox got %s", target, absent)
			}
		}
		expectMergeBase(t, r, p.fork)
	}

	r := fetch(t, Request{Target: string(p.clone(t, "--depth=1", "--no-tags"))})
	complete(t, r, r.Head, Extras{History: true}, ".git", "--unshallow")
	checksOut(t, r.Head).prints(t, "log --format=%H", p.main)
}
