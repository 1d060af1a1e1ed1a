package berry

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"cordon/internal/ecosystem/node"
	"cordon/internal/testbed"
)

const sample = `__metadata:
  version: 8
  cacheKey: 10c0

"alias@npm:@s/a@^1":
  version: 1.10.0
  resolution: "@s/a@npm:1.10.0::__archiveUrl=https%3A%2F%2Fone.invalid%2Fa.tgz"
  conditions: (os=darwin | os=linux)

"b@npm:1":
  resolution: "b@npm:1.0.0"
  conditions: os=darwin & cpu=arm64

"b@patch:b@npm%3A1#./b.patch":
  resolution: "b@patch:b@npm%3A1.0.0#./b.patch::version=1.0.0"

"c@exec:./c.js":
  resolution: "c@exec:./c.js"

"root@workspace:.":
  resolution: "root@workspace:."
`

func TestLockfile(t *testing.T) {
	for _, text := range []string{sample, strings.ReplaceAll(sample, "\n", "\r\n\r\n")} {
		var lock lockfile
		testbed.Must(t, lock.parse([]byte(text)))
		if diff := cmp.Diff([]node.Locked{
			{Package: node.Package{Name: "@s/a", Version: "1.10.0"}, Source: "https://one.invalid/a.tgz"},
			{Package: node.Package{Name: "b", Version: "1.0.0"}, Elsewhere: true},
			{Package: node.Package{Name: "c"}, Source: "exec:./c.js"},
		}, lock.packages, cmpopts.IgnoreFields(node.Locked{}, "Wanted", "Digest")); diff != "" {
			t.Error(diff)
		}
	}
	for text, want := range map[string]string{
		sample + "<<<<<<< HEAD\na: 1\n=======\n": "not valid YAML",
		sample + "d: {}\n":                       "no resolution",
		"a@1:\n  version \"1.0.0\"\n":            "Yarn 1's",
	} {
		if err := new(lockfile).parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestRelease(t *testing.T) {
	for _, c := range []struct {
		pin, format, want string
		exact             bool
	}{
		{"4.1.0", "8", "4.1.0", true}, {"4.0.0-rc.42", "7", "4.0.0-rc.42", true}, {"3.8.7", "6", "3.8.7", true},
		{"2.4.3", "4", "2.4.2", false}, {"4.0.0-rc.2", "7", "4.0.0-rc.35", false}, {"3.2.0-rc.1", "6", "3.2.0", false},
		{"", "6", "3.8.7", false}, {"^4", "8", "4.12.0", false}, {"", "", "4", false},
	} {
		if got, exact := release(node.Pin{Version: c.pin}, &lockfile{format: c.format}); got != c.want || exact != c.exact {
			t.Errorf("%+v: %s, %v", c, got, exact)
		}
	}
}

func TestOnlyCordonsDifferencesAreExcused(t *testing.T) {
	const stale, otherKey = "➤ YN0028: │ +\"a@npm:2\":\n➤ YN0028: │ +  version: 2.0.0\n", "➤ YN0028: │ +  cacheKey: 10\n"
	for _, c := range []struct {
		differences
		output  string
		excused bool
	}{
		{differences{exact: true}, otherKey, false}, {differences{}, otherKey, true}, {differences{}, stale, false},
		{differences{exact: true, hasPlugins: true}, "YN0001: a@catalog: isn't supported by any available resolver", true},
		{differences{git: []string{"a"}}, "➤ YN0058: │ a@https://one.invalid/a.git: Packing the package failed", true},
		{differences{git: []string{"a"}}, "➤ YN0018: │ b@npm:1.0.0: The remote archive doesn't match", false},
	} {
		if got := c.explain("install", c.output); (got != "") != c.excused {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func FuzzLockfile(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, text []byte) {
		var lock lockfile
		_ = lock.parse(text)
		for _, p := range lock.packages {
			if p.Name == "" {
				t.Errorf("%+v has no name", p)
			}
		}
	})
}
