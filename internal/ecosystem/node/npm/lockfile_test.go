package npm

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

const (
	byName = `"dependencies":{
		"a":{"version":"1.0.0","resolved":"https://r.test/a/-/a-1.0.0.tgz","dependencies":{
			"@s/b":{"version":"2.0.0","resolved":false},
			"inside":{"version":"3.0.0","bundled":true}}},
		"alias":{"version":"npm:@s/real@4.0.0","resolved":"https://r.test/@s/real/-/real-4.0.0.tgz"}}`
	byLocation = `"packages":{"":{"name":"root"},
		"node_modules/a":{"version":"1.0.0","resolved":"https://r.test/a/-/a-1.0.0.tgz"},
		"node_modules/a/node_modules/@s/b":{"version":"2.0.0"},
		"node_modules/a/node_modules/inside":{"version":"3.0.0","inBundle":true},
		"node_modules/alias":{"name":"@s/real","version":"4.0.0","resolved":"https://r.test/@s/real/-/real-4.0.0.tgz"}}`
)

// describe gives a line for each package, and the folders.
func describe(t *testing.T, text string) (lines, folders []string) {
	t.Helper()
	var lock lockfile
	if err := lock.parse([]byte(text)); err != nil {
		t.Fatal(err)
	}
	packages, folders := lock.contents()
	for _, p := range locked(packages) {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(p.Package, " ", p.Source, map[bool]string{true: "elsewhere"}[p.Elsewhere])))
	}
	return lines, folders
}

func TestEveryVersionReadsAlike(t *testing.T) {
	want := []string{
		"a@1.0.0 https://r.test/a/-/a-1.0.0.tgz", "@s/b@2.0.0", "inside@3.0.0 file:node_modules/a/node_modules/inside",
		"@s/real@4.0.0 https://r.test/@s/real/-/real-4.0.0.tgz",
	}
	for version, fields := range map[int]string{1: byName, 2: byLocation + "," + byName, 3: byLocation} {
		text := fmt.Sprintf(`{"lockfileVersion":%d,%s}`, version, fields)
		if got, folders := describe(t, text); !slices.Equal(got, want) || folders != nil {
			t.Errorf("version %d: got %q and folders %q", version, got, folders)
		}
		recipe, err := plan(t.Context(), locking("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), ".")
		if err != nil {
			t.Fatal(err)
		}
		// An alias vouches for the package behind it, and a bundle for nothing in the registry.
		if got := slices.Sorted(maps.Keys(recipe.Mirror.BaseUses)); !slices.Equal(got, []string{"@s/b", "@s/real", "a"}) || recipe.Install.Packages != 4 {
			t.Errorf("version %d: %d packages, and the base uses %q", version, recipe.Install.Packages, got)
		}
	}
}

func TestContents(t *testing.T) {
	for name, c := range map[string]struct {
		text          string
		want, folders []string
	}{
		"workspaces": {`{"packages":{"":{},"apps/w":{"name":"w"},"node_modules/w":{"link":true,"resolved":"apps/w"},
			"apps/w/node_modules/a":{"version":"1"},"not_node_modules/x":{}}}`, []string{"a@1"}, []string{"apps/w", "not_node_modules/x"}},
		"the project's own bundle": {`{"packages":{"node_modules/a":{"version":"1","inBundle":true,"resolved":"git://f.test/a"},
			"node_modules/a/node_modules/b":{"version":"1","inBundle":true}}}`, []string{"a@1 git://f.test/a", "b@1"}, nil},
		"git in version 1":     {`{"dependencies":{"a":{"version":"forge:o/a#1"}}}`, []string{"a@forge:o/a#1 forge:o/a#1"}, nil},
		"keys in another case": {`{"packages":{"node_modules/a":{"version":"1","Version":"2","Link":true}},"Packages":{"node_modules/b":{}}}`, []string{"a@1"}, nil},
		"optional": {`{"packages":{"":{"optionalDependencies":{"linux":"1","mac":"1"}},
			"node_modules/linux":{"version":"1","optional":true,"os":["linux"],"dependencies":{"both":"1","near":"1"}},
			"node_modules/linux/node_modules/near":{"version":"1","optional":true,"peerDependencies":{"linux":"1"}},
			"node_modules/mac":{"version":"1","optional":true,"os":["darwin"],"dependencies":{"both":"1","near":"2"}},
			"node_modules/both":{"version":"1","optional":true},
			"node_modules/near":{"version":"2","optional":true}}}`, []string{"both@1", "linux@1", "near@1", "mac@1 elsewhere", "near@2 elsewhere"}, nil},
	} {
		got, folders := describe(t, c.text)
		if diff := cmp.Diff(c.want, got) + cmp.Diff(c.folders, folders); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func nested(name string, depth int, innermost string) string {
	return strings.Repeat(`{"dependencies":{"`+name+`":`, depth) + innermost + strings.Repeat("}}", depth)
}

// many joins n numbered copies of a JSON member.
func many(format string, n int) string {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(members, ",")
}

func TestRefusals(t *testing.T) {
	deep := func(n int) string {
		return `{"packages":{"` + strings.Repeat("node_modules/a/", n) + `node_modules/a":{}}}`
	}
	for name, c := range map[string]struct{ text, want string }{
		"empty object":     {"{}", ""},
		"empty":            {"", "line 1: not valid JSON"},
		"cut":              {"{\n\"packages\":{", "line 2: not valid JSON"},
		"array":            {"[]", "line 1: a JSON array"},
		"conflict":         {"{\n<<<<<<< HEAD\n=======\n>>>>>>> b\n}", "merge conflict markers"},
		"deep enough":      {deep(40), ""},
		"too deep":         {deep(60), "deeper than the limit"},
		"deep enough, old": {nested("a", 40, "{}"), ""},
		"too deep, old":    {nested("a", 4000, "{}"), "deeper than the limit"},
		"deep JSON":        {strings.Repeat("[", 100_000), "max depth"},
		"many values":      {`{"a":[` + strings.Repeat("[],", 500_000) + "0]}", "a million values"},
		"long paths, old":  {nested(strings.Repeat("a", 4000), 1, `{"dependencies":{`+many(`"p%d":{}`, 5000)+"}}"), "paths come to more"},
		"dots":             {`{"packages":{"node_modules/../..":{}}}`, "not a place"},
		"NUL":              {`{"packages":{"node_modules/a\u0000":{}}}`, "not a place"},
	} {
		_, err := plan(t.Context(), locking(c.text), ".")
		fault, _ := errors.AsType[*ecosystem.FileError](err)
		if (err == nil) != (c.want == "") || (err != nil && (fault == nil || fault.Path != "package-lock.json" || !strings.Contains(err.Error(), c.want))) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	if _, err := plan(t.Context(), locking(strings.Repeat(" ", node.MaxLockfileSize+1)), "."); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("an oversize file: got %v", err)
	}
}

// Memory allocated stands in for time, which a busy machine would distort.
func TestCostIsLinear(t *testing.T) {
	for name, lock := range map[string]func(n int) string{
		"many packages": func(n int) string {
			return `{"packages":{` + many(`"node_modules/p%[1]d":{"version":"1.0.0","resolved":"https://r.test/p%[1]d/-/p.tgz","hasInstallScript":true,"dependencies":{"p0":"1"}}`, n) + "}}"
		},
		"a deep package with many needs": func(n int) string {
			return `{"packages":{"` + strings.Repeat("node_modules/"+strings.Repeat("a", 60)+"/", n/100) + `node_modules/a":{"dependencies":{` + many(`"p%d":"1"`, n) + "}}}}"
		},
	} {
		cost := func(n int) uint64 {
			head := locking(lock(n))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if _, err := plan(t.Context(), head, "."); err != nil {
				t.Fatal(err)
			}
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := cost(500), cost(4000); large > 16*small {
			t.Errorf("%s: eight times the input costs %d times as much", name, large/small)
		}
	}
}

func FuzzLockfile(f *testing.F) {
	f.Add("{" + byName + "}")
	f.Add("{" + byLocation + "}")
	f.Add(`{"packages":{"a":{},"/node_modules/b":{"optional":true,"hasInstallScript":true,"os":"linux"},"":{"dependencies":{"b":1}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		recipe, err := plan(t.Context(), locking(text), ".")
		if _, named := errors.AsType[*ecosystem.FileError](err); named {
			return
		} else if err != nil {
			t.Fatalf("%v does not name the file", err)
		}
		again, _ := plan(t.Context(), locking(text), ".")
		if strings.ContainsAny(recipe.Build.Command, "\x00\n") || !cmp.Equal(summarize(recipe), summarize(again)) || recipe.Install.Packages != again.Install.Packages {
			t.Fatalf("planned %+v, and then %+v", recipe, again)
		}
	})
}
