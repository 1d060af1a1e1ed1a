package source

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestLocalRevisions(t *testing.T) {
	isolate(t)
	p := newProject(t)
	at := string(p.dir)

	expect(t, fetch(t, Request{Target: at}), p.main, p.main, "main")
	expect(t, fetch(t, Request{Target: at, Head: "v1", Base: "HEAD~2"}), p.fork, p.root, "HEAD~2")
	expect(t, fetch(t, Request{Target: at, Head: strings.ToUpper(p.pull[:8]), Base: "release"}), p.pull, p.release, "release")
	for _, rev := range []string{"nope", "--all", "-h", "main:who", "main^{tree}", "@{upstream}", "a\nmain", strings.Repeat("1", 40)} {
		refused(t, Request{Target: at, Head: rev}, "--head")
		refused(t, Request{Target: at, Base: rev}, "--base")
	}

	r := fetch(t, Request{Target: at, PR: 7, Head: p.pull[:7]})
	expect(t, r, p.pull, p.main, "main")
	expectMergeBase(t, r, p.fork)
	expect(t, fetch(t, Request{Target: at, PR: 8, Head: "refs/merge-requests/8/head"}), p.merge, p.main, "main")
	refused(t, Request{Target: at, PR: 7, Head: "release"}, "moved", p.release, p.pull)
	refused(t, Request{Target: at, PR: 9}, "no pull request 9")
	refused(t, Request{Target: at, PR: -1}, "--pr")
}

func TestLocalShapes(t *testing.T) {
	home := isolate(t)
	p := newProject(t)

	r := fetch(t, Request{Target: p.path("sub/dir")})
	if r.Subdir != "sub/dir" || r.Name != p.path("sub/dir") || !r.Head.Has("who") {
		t.Errorf("got sub-folder %q, name %q, files %v", r.Subdir, r.Name, r.Head.Files())
	}
	must(t, os.Mkdir(p.path("untracked"), 0o755))
	refused(t, Request{Target: p.path("untracked")}, "not a repository")
	refused(t, Request{Target: p.path("who")}, "is a file")
	refused(t, Request{Target: p.path("absent")}, "does not exist")
	refused(t, Request{Target: t.TempDir()}, "not a git repository")
	refused(t, Request{Target: string(newRepo(t))}, "empty")
	expect(t, fetch(t, Request{Target: p.path(".git")}), p.main, p.main, "main")

	t.Chdir(home)
	for _, name := range []string{"owner/repo#1", "--upload-pack=x"} {
		p.git(t, "worktree", "add", "--detach", dir(home).path(name), "release")
		expect(t, fetch(t, Request{Target: name}), p.release, p.main, "main")
	}

	shallow := p.clone(t, "--depth=1", "--no-single-branch")
	r = fetch(t, Request{Target: string(shallow), Head: "origin/release"})
	expect(t, r, p.release, p.main, "main")
	expectMergeBase(t, r, "")

	p.git(t, "config", "uploadpack.allowFilter", "true")
	partial := p.clone(t, "--filter=blob:none")
	expect(t, fetch(t, Request{Target: string(partial)}), p.main, p.main, "main")
	refused(t, Request{Target: string(partial), Head: "origin/release"}, "partial clone")

	t.Setenv("GIT_DIR", shallow.path(".git"))
	t.Setenv("GIT_OBJECT_DIRECTORY", t.TempDir())
	expect(t, fetch(t, Request{Target: string(p.dir), PR: 7}), p.pull, p.main, "main")
}

func TestLocalDefaultBase(t *testing.T) {
	isolate(t)
	d := newRepo(t, "-b", "trunk")
	trunk := d.commit(t, "a", "trunk")
	expect(t, fetch(t, Request{Target: string(d)}), trunk, trunk, "trunk")

	clone, bare := d.clone(t), d.clone(t, "--bare")
	d.git(t, "switch", "-c", "stranger")
	stranger := d.commit(t, "a", "stranger")
	r := fetch(t, Request{Target: string(d)})
	expect(t, r, stranger, "", "", "--base")
	expectMergeBase(t, r, "")
	d.git(t, "branch", "master", trunk)
	expect(t, fetch(t, Request{Target: string(d)}), stranger, trunk, "master")

	bare.git(t, "branch", "main")
	expect(t, fetch(t, Request{Target: string(bare)}), trunk, trunk, "trunk")

	ahead := clone.commit(t, "a", "ahead")
	clone.git(t, "switch", "-c", "main")
	head := clone.commit(t, "a", "named main by the stranger")
	expect(t, fetch(t, Request{Target: string(clone)}), head, ahead, "trunk")
	clone.git(t, "branch", "-D", "trunk")
	expect(t, fetch(t, Request{Target: string(clone)}), head, trunk, "origin/trunk")
	clone.git(t, "branch", "-m", "stranger")
	clone.git(t, "remote", "set-head", "origin", "-d")
	expect(t, fetch(t, Request{Target: string(clone)}), head, "", "", "--base")
	clone.git(t, "update-ref", "refs/remotes/origin/main", trunk)
	expect(t, fetch(t, Request{Target: string(clone)}), head, trunk, "origin/main")
}

func TestUncommittedChangesWarn(t *testing.T) {
	isolate(t)
	p := newProject(t)
	p.write(t, "who", "stashed")
	p.git(t, "stash")
	for _, key := range []string{"status.branch", "status.showStash"} {
		p.git(t, "config", key, "true")
	}
	p.git(t, "config", "status.showUntrackedFiles", "no")
	at := string(p.dir)
	expect(t, fetch(t, Request{Target: at}), p.main, p.main, "main")

	for _, name := range []string{"who", "new"} {
		p.write(t, name, "uncommitted")
		expect(t, fetch(t, Request{Target: at}), p.main, p.main, "main", "left out")
		expect(t, fetch(t, Request{Target: at, Head: "release"}), p.release, p.main, "main")
		p.git(t, "restore", ".")
	}
}

func TestStatusRunsAndWritesNothing(t *testing.T) {
	home := dir(isolate(t))
	d := newRepo(t)
	head := d.commit(t, ".gitattributes", "a filter=x=y.z\nb filter=long\n", "a", "a", "b", "b")
	mark := func(name string) string { return "touch " + home.path("ran-"+name) }
	d.git(t, "config", "filter.x=y.z.clean", mark("clean")+"; cat")
	d.git(t, "config", "filter.x=y.z.required", "true")
	d.git(t, "config", "--global", "filter.long.process", mark("process"))
	d.git(t, "config", "core.fsmonitor", mark("fsmonitor")+"; false")
	must(t, os.WriteFile(d.path(".git/hooks/post-index-change"), []byte("#!/bin/sh\n"+mark("hook")), 0o755))
	for _, name := range []string{"a", "b"} {
		must(t, os.Chtimes(d.path(name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	ran := func(want bool) {
		t.Helper()
		for _, name := range []string{"clean", "process", "fsmonitor", "hook"} {
			if got := exists(home.path("ran-" + name)); got != want {
				t.Errorf("%s ran: %v, want %v", name, got, want)
			}
		}
	}

	before := snapshot(t, string(d))
	expect(t, fetch(t, Request{Target: string(d)}), head, head, "main")
	ran(false)
	if diff := cmp.Diff(before, snapshot(t, string(d))); diff != "" {
		t.Errorf("the repository changed:\n%s", diff)
	}

	d.git(t, "-c", "filter.long.process=", "status")
	must(t, os.Chtimes(d.path("b"), time.Time{}, time.Now()))
	_, _ = git{where: []string{"-C", string(d)}}.output(t.Context(), "", "status") // fails: the filter speaks no protocol
	ran(true)
}
