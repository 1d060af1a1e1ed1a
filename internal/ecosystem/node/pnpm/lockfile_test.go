package pnpm

import (
	"strings"
	"testing"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

func TestEachVersionOfTheLockfile(t *testing.T) {
	for _, c := range []struct {
		head, key string
		major     uint64
	}{
		{"lockfileVersion: 5.3", "/@s/a_b/1.0.0_p@2.0.0", 6},
		{"lockfileVersion: 5.4", "r.test/@s/a_b/1.0.0", 7},
		{"lockfileVersion: '6.0'", "/@s/a_b@1.0.0(@s/p@2.0.0)", 8},
		{"lockfileVersion: '9.0'", "@s/a_b@1.0.0", 10},
		{"---\npackages: {pnpm@12.0.0: {}}\n---\nlockfileVersion: '9.0'", "@s/a_b@1.0.0", 12},
	} {
		var lock lockfile
		err := lock.parse([]byte(c.head + "\npackages:\n  '" + c.key + "': {os: [darwin]}\n"))
		if err != nil || len(lock.entries) != 1 || lock.entries[0].String() != "@s/a_b@1.0.0" || !lock.entries[0].Elsewhere || lock.majors("20.0.0")[0] != c.major {
			t.Errorf("%s: got %+v, pnpm %v, %v", c.key, lock.entries, lock.majors("20.0.0"), err)
		}
	}
}

func TestDownloadsStayInTheSandbox(t *testing.T) {
	var lock, again lockfile
	err := lock.parse([]byte("lockfileVersion: '9.0'\npnpmfileChecksum: x\npackages:\n" +
		"  a@1.0.0: {resolution: {tarball: https://r.test/a/-/a-1.0.0.tgz}}\n" +
		"  b@x: {resolution: {tarball: https://codeload.github.com/o/b/tar.gz/" + commit + "}}\n"))
	if err == nil {
		err = again.parse([]byte(lock.forSandbox()))
	}
	if err != nil || again.entries[0].Source != "http://npm.cordon.internal/a/-/a-1.0.0.tgz" ||
		again.entries[1].Source != "file:///opt/cordon/git/"+commit+"#"+commit || strings.Contains(string(again.text), "Checksum") {
		t.Errorf("got %s, %v", again.text, err)
	}
}

func TestBadLockfilesAreRefused(t *testing.T) {
	for _, text := range []string{"", "- a", "a: [", "lockfileVersion: 9\na: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "lockfileVersion: 9\na: &a [*a, *a]"} {
		if new(lockfile).parse([]byte(text)) == nil {
			t.Errorf("%.40q was taken", text)
		}
	}
}

func FuzzLockfile(f *testing.F) {
	f.Add("lockfileVersion: 5.4\npackages:\n  /a/1.0.0: {resolution: {tarball: https://r.test/a/-/a-1.0.0.tgz}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		var lock lockfile
		if lock.parse([]byte(text)) == nil && (lock.forSandbox() == "" && !strings.HasPrefix(text, "pnpmfile") || len(lock.majors("")) == 0) {
			t.Errorf("nothing to install %q with", text)
		}
	})
}
