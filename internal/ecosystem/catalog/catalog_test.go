package catalog

import (
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/treetest"
	"cordon/internal/testbed"
)

func TestTheStrongestClaimWins(t *testing.T) {
	const module, tested = "module m\n", `{"scripts": {"test": "jest"}}`
	for name, c := range map[string]struct {
		dir     string
		files   []string
		manager string
	}{
		"nothing":               {".", []string{"sub/go.mod", module}, ""},
		"a test script":         {".", []string{"go.mod", module, "package.json", tested}, "npm"},
		"no test script":        {".", []string{"go.mod", module, "package.json", "{}"}, "go"},
		"a nearer package.json": {"web", []string{"go.mod", module, "web/package.json", "{}"}, "npm"},
		"a farther one":         {"web", []string{"go.mod", module, "package.json", tested}, "go"},
		"a workspace alone":     {".", []string{"pnpm-workspace.yaml", "packages: [a]"}, "pnpm"},
	} {
		recipe, err := Detect(t.Context(), ecosystem.Project{Head: treetest.Of(c.files...), Dir: c.dir}, "")
		testbed.Must(t, err)
		if recipe.Manager != c.manager || (recipe.Ecosystem == nil) != (c.manager == "") {
			t.Errorf("%s: got %q, want %q", name, recipe.Manager, c.manager)
		}
	}
}

func TestAVersionFromGitNeedsTheHistory(t *testing.T) {
	const fromGit = "[build-system]\nrequires = ['setuptools-scm']\n"
	for file, want := range map[string]bool{"pyproject.toml": true, "libs/a/pyproject.toml": true, "notes.txt": false} {
		for spelling, tree := range treetest.Of(file, fromGit, "setup.py", "setup(version='1')").Spellings() {
			testbed.Equal(t, file+" "+spelling, NeedsHistory(t.Context(), tree, tree.Project().Paths), want)
		}
	}
}
