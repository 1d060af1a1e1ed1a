package source

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"cordon/internal/forge"
)

func TestRemoteRevisions(t *testing.T) {
	for _, version := range []string{"0", "2"} {
		t.Run("protocol "+version, func(t *testing.T) {
			isolate(t)
			p := newProject(t)
			p.git(t, "config", "--global", "protocol.version", version)
			at := new(server).start(t, p.dir).repo()

			expect(t, fetch(t, Request{Target: at}), p.main, p.main, "main")
			expect(t, fetch(t, Request{Target: at, Head: "release", Base: "v1"}), p.release, p.fork, "v1")
			expect(t, fetch(t, Request{Target: at, Head: p.root}), p.root, p.main, "main")
			expect(t, fetch(t, Request{Target: at, Head: strings.ToUpper(p.root[:9]), Base: "main~1"}), p.root, p.fork, "main~1")
			expect(t, fetch(t, Request{Target: at, Head: p.pull[:9]}), p.pull, p.main, "main")
			for _, rev := range []string{"nope", "--all", "*", "main:refs/x", "a b", "abcdef123", strings.Repeat("1", 40)} {
				refused(t, Request{Target: at, Head: rev}, "--head", rev)
				refused(t, Request{Target: at, PR: 7, Base: rev}, "--base", rev)
			}

			r := fetch(t, Request{Target: at, PR: 7, Head: strings.ToUpper(p.pull[:7])})
			expect(t, r, p.pull, p.main, "main")
			expectMergeBase(t, r, p.fork)
			expect(t, fetch(t, Request{Target: at, PR: 8, Head: p.merge}), p.merge, p.main, "main")
			refused(t, Request{Target: at, PR: 7, Head: p.fork}, "moved", p.fork, p.pull)
			refused(t, Request{Target: at, PR: 7, Head: "main"}, "not a commit ID")
			refused(t, Request{Target: at, PR: 9}, "no pull request 9")
		})
	}
}

func TestRemoteTargets(t *testing.T) {
	isolate(t)
	p := newProject(t)
	s := new(server).start(t, p.dir)
	refused(t, Request{Target: s.url + "/o/absent.git"}, "not found")
	refused(t, Request{Target: "file://" + t.TempDir()}, "not found")
	refused(t, Request{Target: "file://" + string(newRepo(t))}, "empty")
	for _, target := range []string{"", "o/r", "--upload-pack=x", "ext::true", "ftp://127.0.0.1:1/r", "ssh://-x/r", "http://u:" + token + "%@127.0.0.1:1/r"} {
		refused(t, Request{Target: target})
	}

	couldNotTell := func(target, want string) {
		t.Helper()
		_, err := try(t, Request{Target: target})
		if _, input := errors.AsType[*InputError](err); input || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %#v, want a plain error with %q", err, want)
		}
	}
	couldNotTell("http://127.0.0.1:1/r", "could not fetch")
	p.git(t, "config", "--global", "url.ext::true .insteadOf", "short:")
	p.git(t, "config", "--global", "protocol.ext.allow", "always")
	couldNotTell("short:r", "not allowed")

	p.git(t, "symbolic-ref", "HEAD", "refs/heads/gone")
	refused(t, Request{Target: s.repo()}, "--head")
	expect(t, fetch(t, Request{Target: s.repo(), PR: 7}), p.pull, p.main, "main")
	p.git(t, "branch", "-D", "main")
	expect(t, fetch(t, Request{Target: s.repo(), PR: 7}), p.pull, "", "", "--base")

	t.Setenv("PATH", t.TempDir())
	couldNotTell(s.repo(), "install git")
	couldNotTell(string(p.dir), "install git")
}

func TestDisplay(t *testing.T) {
	for target, want := range map[string]string{
		"o/r#1":                                   "o/r",
		"https://u:p@h.invalid/o/r/pull/1":        "o/r",
		"https://u:p@h.invalid/r.git?token=p":     "https://h.invalid/r.git",
		"https://u:p/#%@h.invalid/r":              "https://h.invalid/r",
		"https://h.invalid/@scope/r":              "https://h.invalid/@scope/r",
		"git@h.invalid:o/r.git":                   "git@h.invalid:o/r.git",
		"u:p@h.invalid/o/r":                       "h.invalid/o/r",
		"ssh://git:p@h.invalid:22/r":              "ssh://h.invalid:22/r",
		"./absent":                                "./absent",
		"http://h.invalid/a/b/-/merge_requests/1": "a/b",
	} {
		if got := Display(target); got != want {
			t.Errorf("Display(%q) = %q, want %q", target, got, want)
		}
	}
}

func TestForgeNamesTheBase(t *testing.T) {
	isolate(t)
	p := newProject(t)
	ask := func(branch, head string) (*server, forge.Settings) {
		s := (&server{api: gitHubAnswer(branch, head, "")}).start(t, p.dir)
		return s, forge.Settings{GitHubServer: s.url}
	}

	s, settings := ask("release", p.pull)
	r := fetch(t, Request{Target: "o/r#7", Forge: settings})
	expect(t, r, p.pull, p.release, "release")
	if r.Name != "o/r" || r.PR != 7 || s.count("/info/refs") != 1 {
		t.Errorf("got %s#%d after %q; want o/r#7 after one fetch", r.Name, r.PR, s.seen)
	}
	expect(t, fetch(t, Request{Target: s.url + "/o/r/pull/7/files", PR: 7}), p.pull, p.release, "release")
	expect(t, fetch(t, Request{Target: s.repo(), PR: 7, Forge: settings}), p.pull, p.release, "release")
	expect(t, fetch(t, Request{Target: "o/r#7", Base: "main", Forge: settings}), p.pull, p.main, "main")
	refused(t, Request{Target: "o/r#7", PR: 8, Forge: settings}, "--pr 8", "o/r#7")

	elsewhere := (&server{api: gitHubAnswer("release", p.pull, s.repo())}).start(t, p.dir)
	expect(t, fetch(t, Request{Target: "old/name#7", Forge: forge.Settings{GitHubServer: elsewhere.url}}), p.pull, p.release, "release")

	_, settings = ask("release", p.fork)
	refused(t, Request{Target: "o/r#7", Forge: settings}, "moved", p.fork, p.pull)
	_, settings = ask("deleted", p.pull)
	expect(t, fetch(t, Request{Target: "o/r#7", Forge: settings}), p.pull, p.main, "main", "deleted")

	silent := new(server).start(t, p.dir)
	expect(t, fetch(t, Request{Target: silent.url + "/o/r/pull/7"}), p.pull, p.main, "main", "404")
	refused(t, Request{Target: silent.url + "/o/r/pull/9"}, "no pull request 9")

	p.git(t, "update-ref", "refs/pull/8/head", p.root)
	gitLab := (&server{api: fmt.Sprintf(`{"target_branch": "release", "sha": %q}`, p.merge)}).start(t, p.dir)
	expect(t, fetch(t, Request{Target: gitLab.url + "/o/r/-/merge_requests/8"}), p.merge, p.release, "release")
}

func TestLocalPullFromOrigin(t *testing.T) {
	isolate(t)
	p := newProject(t)
	s := (&server{password: token, api: gitHubAnswer("release", p.pull, "")}).start(t, p.dir)
	for _, clone := range []dir{p.clone(t), p.clone(t, "--depth=1")} {
		r := fetch(t, Request{Target: string(clone), PR: 8})
		expect(t, r, p.merge, p.main, "main")
		expectMergeBase(t, r, p.fork)
		refused(t, Request{Target: string(clone), PR: 9}, "no pull request 9")

		clone.git(t, "remote", "set-url", "origin", s.repo())
		refused(t, Request{Target: string(clone), PR: 7}, "CORDON_GIT_TOKEN")
		clone.git(t, "config", "credential.helper", "!echo username=u; echo password="+token+"; :")
		r = fetch(t, Request{Target: string(clone), PR: 7, Forge: forge.Settings{GitHubServer: s.url}})
		expect(t, r, p.pull, p.release, "release")
		expectMergeBase(t, r, p.fork)
	}

	clone := p.clone(t)
	unpushed := clone.commit(t)
	r := fetch(t, Request{Target: string(clone), PR: 7})
	expect(t, r, p.pull, unpushed, "main")
	expectMergeBase(t, r, p.fork)
}

func TestServerThatCannotCutHistory(t *testing.T) {
	isolate(t)
	p := newProject(t)
	p.git(t, "update-server-info")
	files := http.StripPrefix("/o/r.git", http.FileServer(http.Dir(p.path(".git"))))
	s := (&server{intercept: func(w http.ResponseWriter, r *http.Request) bool {
		files.ServeHTTP(w, r)
		return true
	}}).start(t, p.dir)
	r := fetch(t, Request{Target: s.repo(), PR: 8})
	expect(t, r, p.merge, p.main, "main")
	expectMergeBase(t, r, p.fork)
}

func TestMergeBaseDeepensOnDemand(t *testing.T) {
	isolate(t)
	lower(t, &depths, []int{3, 5, fullHistory})
	p := newProject(t)
	s := new(server).start(t, p.dir)

	// The request reaches fork in one step, and the better ancestor, main, only by a long way.
	for range 8 {
		p.commit(t)
	}
	long := p.git(t, "commit-tree", "-m", "merge", "-p", p.fork, "-p", "HEAD", "HEAD^{tree}")
	p.git(t, "update-ref", "refs/pull/1/head", long)
	p.git(t, "update-ref", "refs/heads/main", p.main)
	p.git(t, "update-ref", "refs/pull/2/head", p.git(t, "commit-tree", "-m", "unrelated", "HEAD^{tree}"))

	r := fetch(t, Request{Target: s.repo(), PR: 1})
	if ids, err := r.store.git().commits(t.Context(), p.fork); err != nil || ids[0] != "" {
		t.Errorf("history came before it was asked for: %v, %v", ids, err)
	}
	p.git(t, "update-ref", "refs/heads/keep", long)
	p.git(t, "update-ref", "refs/pull/1/head", p.root)
	expectMergeBase(t, r, p.main)
	requests := s.count("")
	if c, err := r.MergeBase(t.Context()); err != nil || c != r.Base || s.count("") != requests {
		t.Errorf("a second call gave %v, %v, or fetched again", c, err)
	}
	expectMergeBase(t, fetch(t, Request{Target: s.repo(), PR: 2}), "")
}

func TestFetchLimit(t *testing.T) {
	isolate(t)
	p := newProject(t)
	at := new(server).start(t, p.dir).repo()
	noise := make([]byte, 128<<10)
	_, _ = rand.Read(noise)
	big := p.commit(t, "noise", string(noise))
	small := p.commit(t, "noise", "")
	lower(t, &limits.fetchBytes, 64<<10)

	refused(t, Request{Target: at, Head: big}, "64 KiB")
	r := fetch(t, Request{Target: at, PR: 7})
	expect(t, r, p.pull, small, "main")
	_, err := r.MergeBase(t.Context())
	isInputError(t, err, "64 KiB")
}

func TestCancelEndsTheConnection(t *testing.T) {
	isolate(t)
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan bool, 1)
	s := (&server{intercept: func(_ http.ResponseWriter, r *http.Request) bool {
		cancel()
		select {
		case <-r.Context().Done():
			hungUp <- true
		case <-time.After(10 * time.Second):
			hungUp <- false
		}
		return true
	}}).start(t, newRepo(t))
	_, err := Fetch(ctx, Request{Target: s.repo(), Base: "main", Dir: t.TempDir()})
	if !errors.Is(err, context.Canceled) || !<-hungUp {
		t.Errorf("got %v, or git's transport lived on", err)
	}
}
