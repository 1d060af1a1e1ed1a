package request

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/forge"
	"cordon/internal/testbed"
)

func expect(t *testing.T, r Request, want bool, targets string) {
	t.Helper()
	for target := range strings.FieldsSeq(targets) {
		if r.Trusts(target) != want {
			t.Errorf("%q trusts %s: want %v", r.Trust, target, want)
		}
	}
}

func trusting(t *testing.T, pattern string) Request {
	t.Helper()
	pattern, err := ParsePattern(pattern)
	testbed.Must(t, err)
	return Request{Trust: []string{pattern}}
}

func TestEverySpellingAndNoLookAlike(t *testing.T) {
	const spellings = `acme/app#7 Acme/App#7 https://github.com/acme/app https://GitHub.COM:443/acme/app.git/ https://github.com/acme/app/pull/7/files
		https://www.github.com/acme/app/pull/7 git@github.com:acme/app.git ssh://git@github.com:22/acme/app`
	for pattern := range strings.FieldsSeq(spellings + " acme/app acme/app.git acme/* acme/a* github.com/acme/app GITHUB.com/acme/** git@github.com:acme/*") {
		r := trusting(t, pattern)
		expect(t, r, true, spellings+" https://user:secret@github.com/acme/app")
		expect(t, r, false, `acme-evil/app#7 evil/acme#7 acme/app https://github.com/xacme/app https://github.com.evil.test/acme/app https://evilgithub.com/acme/app
			https://github.com@evil.test/acme/app https://evil.test/github.com/acme/app https://evil.test/acme/app/pull/7 https://evil.test#@github.com/acme/app
			https://evil.test\@github.com/acme/app https://github.com:8443/acme/app http://github.com/acme/app git://github.com/acme/app https://gıthub.com/acme/app
			https://github.com/acme/app/../../evil/app https://github.com/acme/app/%2e%2e/%2e%2e/evil/app https://github.com/acme%2Fapp https://github.com/acme/..
			git@evil.test:acme/app evil.test:x@github.com:acme/app file://github.com/acme/app /acme/app`)
	}
	expect(t, trusting(t, "acme/app"), false, "acme/app-evil#7 acme/app.js#7 https://github.com/acme/app/more https://github.com/acme/app.git.git")
	expect(t, Request{}, false, spellings)
	expect(t, trusting(t, "*"), true, spellings+" . http://any.test/a")
}

func TestOtherServers(t *testing.T) {
	for pattern, targets := range map[string][2]string{
		"gitlab.com/group/*":      {"https://gitlab.com/Group/a/-/merge_requests/1", "https://gitlab.com/group/sub/a/-/merge_requests/1 group/a#1"},
		"gitlab.com/group/**":     {"https://gitlab.com/group/sub/a/-/merge_requests/1", "https://gitlab.com/group2/a"},
		"git.test:8443/a":         {"https://git.test:8443/a.git", "https://git.test/a https://git.test:8443/A"},
		"http://git.test/a":       {"http://git.test/a https://git.test/a", "http://git.test:81/a"},
		"ann@git.test:a":          {"ann@git.test:a.git", "bob@git.test:a git.test:a"},
		"http://127.0.0.1:81/a/*": {"http://127.0.0.1:81/a/b/pull/1", "http://127.0.0.1:82/a/b/pull/1"},
	} {
		expect(t, trusting(t, pattern), true, targets[0])
		expect(t, trusting(t, pattern), false, targets[1])
	}
	r := Request{PR: 7}.On(trusting(t, "acme/app"), forge.Settings{GitHubServer: "https://ghe.test/"})
	expect(t, r, true, "acme/app acme/app#7 https://ghe.test/ACME/app")
	expect(t, r, false, "https://github.com/acme/app")
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"own/app/.git", "own-evil/app", "acme/app"} {
		testbed.Must(t, os.MkdirAll(name, 0o700))
	}
	testbed.Must(t, os.Symlink(filepath.Join(dir, "own-evil/app"), "own/link"))
	for _, pattern := range []string{"./own/app", dir + "/own/*", "file://" + dir + "/own/app/"} {
		expect(t, trusting(t, pattern), true, "own/app ./own/app/.git file://"+dir+"/own/app")
		expect(t, trusting(t, pattern), false, "own own-evil/app own/link own/link/../app own/app#1")
	}
	expect(t, trusting(t, "acme/app"), false, "acme/app")
}

func TestAMachineDoesNotTrustAnUploadForItsName(t *testing.T) {
	machine := trusting(t, "*")
	expect(t, Request{}.On(machine, forge.Settings{}), true, "acme/app#1")
	expect(t, Request{Upload: "up_1"}.On(machine, forge.Settings{}), false, "acme/app#1")
}

func TestBadPatterns(t *testing.T) {
	for _, pattern := range []string{"", "acme", "a b/c", "a/b/c", "*.test/a", "https://github.com*/a/b", "./*", "acme/../x", "https://u:hunter2@a.test/b", "ftp://a.test/b"} {
		if _, err := ParsePattern(pattern); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", pattern, err)
		}
	}
}

func TestTheSuggestedFlagTrustsTheTarget(t *testing.T) {
	dir := t.TempDir()
	testbed.Files{"acme/app/a": ""}.Write(t, dir)
	t.Chdir(dir)
	for _, r := range []Request{
		{Target: "."}, {Target: "acme/app"}, {Target: dir}, {Target: "file://" + dir}, {Target: "o/r#1"}, {Target: "o/r", PR: 1},
		{Target: "https://me:secret@git.test/o/r.git"}, {Target: "https://gitlab.com/a/b/c/-/merge_requests/2"}, {Target: "git@git.test:o/r"},
	} {
		r.Trust = trusting(t, strings.TrimPrefix(r.TrustFlag(), "--trust ")).Trust
		if !r.Trusts(r.Target) || r.Trusts("https://git.test/other/r") {
			t.Errorf("%s: %s", r.Target, r.TrustFlag())
		}
	}
}
