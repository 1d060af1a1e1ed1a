package npm

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/ecosystem"
)

type summary struct {
	Install, Scripts, Test string
	Scripted               []string
	Warnings, Obstacles    int
}

func summarize(r *ecosystem.Recipe) summary {
	return summary{r.Install.Command, r.Build.Command, r.Test.Command, r.Build.Scripted, len(r.Warnings), len(r.Install.Obstacles)}
}

const (
	workspaceLock = `{"packages":{"":{},"apps/w":{},"node_modules/w":{"link":true}}}`
	withTest      = `{"scripts":{"test":"x"}}`
)

func TestCommands(t *testing.T) {
	const (
		ci, install   = "npm ci --ignore-scripts", "npm install --ignore-scripts --no-package-lock"
		rebuild, test = scriptsCommand, "npm test"
		unlocked      = `{"dependencies":{"a":"1"}}`
	)
	for name, c := range map[string]struct {
		head *tree
		dir  string
		want summary
	}{
		"nothing to install": {treeOf("package.json", withTest), ".", summary{Test: test}},
		"no scripts":         {locking("{" + byLocation + "}"), ".", summary{Install: ci, Test: test}},
		"version 1":          {locking("{" + byName + "}"), ".", summary{Install: ci, Scripts: rebuild, Test: test}},
		"no lockfile":        {treeOf("package.json", unlocked), ".", summary{Install: install, Scripts: rebuild, Warnings: 1}},
		"another manager":    {treeOf("package.json", `{"dependencies":{"a":"1"},"packageManager":"deno@2"}`), ".", summary{Install: install, Scripts: rebuild, Warnings: 1, Obstacles: 1}},
		"both lockfiles":     {locking("{}", "yarn.lock", ""), ".", summary{Install: ci, Test: test, Warnings: 1}},
		"shrinkwrap first":   {locking("broken", "npm-shrinkwrap.json", "{}"), ".", summary{Install: ci, Test: test}},
		"own addon":          {locking("{}", "binding.gyp", ""), ".", summary{Install: ci, Scripts: rebuild, Test: test}},
		"own scripts": {
			locking("{}", "package.json", `{"scripts":{"postinstall":"x","prepare":"x"}}`), ".",
			summary{Install: ci, Scripts: rebuild},
		},
		"packages' scripts": {
			locking(`{"packages":{"node_modules/a":{"version":"1","hasInstallScript":true},
				"node_modules/mac":{"version":"1","hasInstallScript":true,"optional":true,"os":["darwin"]}}}`), ".",
			summary{Install: ci, Scripts: rebuild, Test: test, Scripted: []string{"a@1"}},
		},
		"git": {locking(`{"packages":{"node_modules/a":{"resolved":"git+ssh://f.test/a"}}}`), ".", summary{Install: ci, Test: test, Obstacles: 1}},
		"workspace": {
			locking(workspaceLock, "apps/w/package.json", withTest), "apps/w",
			summary{Install: "cd ../.. && " + ci, Scripts: "(cd ../.. && " + rebuild + ")", Test: test},
		},
		"workspace in a folder": {
			treeOf("js/package.json", "{}", "js/package-lock.json", workspaceLock, "js/apps/w/package.json", withTest), "js/apps/w",
			summary{Install: "cd ../.. && " + ci, Scripts: "(cd ../.. && " + rebuild + ")", Test: test},
		},
		"not a workspace":      {locking(workspaceLock, "docs/package.json", withTest), "docs", summary{Test: test}},
		"stray lockfile above": {treeOf("package-lock.json", workspaceLock, "apps/w/package.json", withTest), "apps/w", summary{Test: test}},
	} {
		recipe, err := plan(t.Context(), c.head, c.dir)
		if recipe == nil {
			t.Errorf("%s: no recipe: %v", name, err)
		} else if diff := cmp.Diff(c.want, summarize(recipe)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	if recipe, err := plan(t.Context(), treeOf("go.mod", ""), "."); recipe != nil || err != nil {
		t.Errorf("with no package.json: got %+v, %v", recipe, err)
	}
}

func TestChangedInAWorkspace(t *testing.T) {
	const root = `{"workspaces":["apps/*"],"scripts":{"test":"npm test --workspaces"}}`
	before := locking(workspaceLock, "package.json", root, "apps/w/package.json", withTest)
	for name, c := range map[string]struct {
		head *tree
		want bool
	}{
		"same":      {before, false},
		"changed":   {locking(workspaceLock, "package.json", root, "apps/w/package.json", `{"scripts":{"test":"true"}}`), true},
		"a new one": {locking(workspaceLock, "package.json", root, "apps/w/package.json", withTest, "apps/new/package.json", withTest), false},
		"unlisted":  {treeOf("package.json", root, "apps/w/package.json", `{"scripts":{"test":"true"}}`), true},
	} {
		recipe, err := plan(t.Context(), c.head, ".")
		if err != nil {
			t.Fatal(err)
		}
		got, err := recipe.Test.Changed(t.Context(), before, "npm test")
		if got != c.want || err != nil {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
