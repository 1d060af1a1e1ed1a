package ecosystem_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node/berry"
	"cordon/internal/ecosystem/node/npm"
	"cordon/internal/ecosystem/node/pnpm"
	"cordon/internal/ecosystem/node/yarn1"
	"cordon/internal/ecosystem/treetest"
	"cordon/internal/testbed"
)

func TestWhatANodeInstallReads(t *testing.T) {
	type files = testbed.Files
	const (
		pnpmLock = "lockfileVersion: '9.0'\n"
		yarnLock = "a@^1:\n  version \"1.0.0\"\n  resolved \"https://one.invalid/a/-/a-1.0.0.tgz\"\n"
		modern   = "__metadata:\n  version: 8\n"
		members  = `{"workspaces": ["w"], "bin": "cli.js"}`
		notKept  = "not kept"
	)
	for name, c := range map[string]struct {
		files files
		// want leaves out manifests and lockfiles.
		want string
	}{
		"the root's program":        {files{"pnpm-lock.yaml": pnpmLock}, ""},
		"which a workspace may use": {files{"pnpm-lock.yaml": pnpmLock, "pnpm-workspace.yaml": "packages: [w]"}, "cli.js pnpm-workspace.yaml"},
		"or the root itself":        {files{"pnpm-lock.yaml": pnpmLock, "package.json": `{"bin": "cli.js", "devDependencies": {"me": "link:."}}`}, "cli.js"},
		"a program behind a link":   {files{"pnpm-lock.yaml": pnpmLock, "w/package.json": `{"bin": "link/a.js"}`, "w/link": "../lib"}, notKept},
		"a tarball":                 {files{"pnpm-lock.yaml": pnpmLock + "packages: {'a@file:a.tgz': {resolution: {tarball: 'file:a.tgz'}}}", "a.tgz": "x"}, "a.tgz"},
		"an injected folder":        {files{"pnpm-lock.yaml": pnpmLock + "packages: {'w@file:w': {resolution: {type: directory, directory: w}}}"}, notKept},
		"a config dependency":       {files{"pnpm-lock.yaml": pnpmLock, "pnpm-workspace.yaml": "configDependencies: {a: 1.0.0}"}, notKept},
		"a manifest in YAML":        {files{"pnpm-lock.yaml": pnpmLock, "w/package.yaml": "name: w"}, notKept},
		"pnpm with no lockfile":     {files{"package.json": `{"packageManager": "pnpm@9.15.5"}`}, ""},
		"a locked workspace":        {files{"yarn.lock": yarnLock, "package.json": members, "w/package.json": `{"dependencies": {"a": "^1"}}`}, "cli.js"},
		"an open workspace":         {files{"yarn.lock": yarnLock, "package.json": members, "w/package.json": `{"dependencies": {"a": "^2"}}`}, notKept},
		"a copied folder":           {files{"yarn.lock": "\"w@file:w\":\n  version \"1.0.0\"\n"}, notKept},
		"an offline mirror":         {files{"yarn.lock": yarnLock, ".yarnrc": "yarn-offline-mirror ./packs"}, notKept},
		"a zero-install":            {files{"yarn.lock": modern, ".pnp.cjs": "x", ".yarn/cache/a.zip": "x", "a.patch": "x"}, ".pnp.cjs .yarn/cache/a.zip a.patch"},
		"a cache elsewhere":         {files{"yarn.lock": modern, ".yarnrc.yml": "cacheFolder: packs"}, notKept},
		"a folder of lockfile 1":    {files{"package-lock.json": `{"lockfileVersion": 1, "dependencies": {"w": {"version": "file:w"}}}`, "w/a.js": "x"}, "w/a.js"},
		"links that npm packs":      {files{"package-lock.json": `{"lockfileVersion": 3, "packages": {}}`, ".npmrc": "install-links=true"}, notKept},
	} {
		head := files{"package.json": `{"bin": "cli.js"}`, "cli.js": "x", "lib/a.js": "x"}.With(c.files)
		project := ecosystem.Project{Head: &treetest.Tree{Files: head}, Dir: ".", Paths: slices.Sorted(maps.Keys(head))}
		var recipe *ecosystem.Recipe
		for _, plan := range []ecosystem.Planner{yarn1.Plan, berry.Plan, pnpm.Plan, npm.Plan} {
			var err error
			recipe, err = plan(t.Context(), project)
			if testbed.Must(t, err); recipe != nil {
				break
			}
		}
		got := notKept
		if recipe.Reuse != nil {
			if inputs, err := recipe.Reuse.Inputs(t.Context()); err == nil {
				got = strings.Join(slices.DeleteFunc(inputs, func(f string) bool { return strings.Contains(f, "lock") || strings.HasSuffix(f, "package.json") }), " ")
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
