package npm

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/treetest"
)

func reuseOf(t *testing.T, packages string, more ...string) *ecosystem.Reuse {
	t.Helper()
	files := map[string]string{"package.json": "{}", "package-lock.json": `{"packages": {"": {}, ` + packages + `}}`}
	for pair := range slices.Chunk(more, 2) {
		files[pair[0]] = pair[1]
	}
	recipe, err := Plan(t.Context(), ecosystem.Project{Head: &treetest.Tree{Files: files}, Dir: ".", Paths: slices.Sorted(maps.Keys(files))})
	if err != nil {
		t.Fatal(err)
	}
	return recipe.Reuse
}

func TestWhatAnUpdateCannotChange(t *testing.T) {
	const a = `"node_modules/a": {"version": "1.0.0", "bin": {"tool": "a.js"}}`
	base := reuseOf(t, a)
	for name, c := range map[string]struct {
		head    *ecosystem.Reuse
		updates bool
	}{
		"another program":   {reuseOf(t, a+`, "node_modules/b": {"version": "1.0.0", "bin": {"other": "b.js"}}`), true},
		"the same program":  {reuseOf(t, a+`, "node_modules/b": {"version": "1.0.0", "bin": {"tool": "b.js"}}`), false},
		"settings":          {reuseOf(t, a, ".npmrc", "bin-links=false"), false},
		"a test's fixture":  {reuseOf(t, a, "test/node_modules/x.js", ""), true},
		"committed modules": {reuseOf(t, a, "node_modules/x.js", ""), false},
	} {
		if got := c.head.Update != "" && c.head.Basis == base.Basis; got != c.updates {
			t.Errorf("%s: updates is %v", name, got)
		}
	}
}

func TestOnlyPinnedPackagesGetAnAddress(t *testing.T) {
	const packages = `"node_modules/alias": {"name": "@s/a", "version": "1.0.0", "integrity": "x"},
		"node_modules/unpinned": {"version": "1.0.0"},
		"node_modules/alias/node_modules/bundled": {"version": "1.0.0", "integrity": "x", "inBundle": true},
		"node_modules/b": {"version": "1.0.0", "integrity": "x", "resolved": "http://registry.invalid/b/-/b-1.0.0.tgz"}`
	text, err := reuseOf(t, packages).Instead["package-lock.json"](t.Context())
	if want := strings.Replace(packages, `"name"`, `"resolved": "http://npm.cordon.internal/@s/a/-/a-1.0.0.tgz", "name"`, 1); err != nil || !strings.Contains(string(text), want) {
		t.Errorf("got %s, %v", text, err)
	}
	if reuseOf(t, packages, ".npmrc", "min-release-age=7").Instead != nil {
		t.Error("npm is kept from the dates that its settings need")
	}
}
