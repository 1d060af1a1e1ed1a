// Package bun plans the check of a project that Bun manages. It reads the pull
// request's files, and trusts none of them with more than choosing what the sandbox runs.
package bun

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/plain"
)

// Plan takes the projects that node.Choose gives to Bun.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	chosen, err := node.Choose(ctx, project)
	if chosen.Name != "bun" || err != nil {
		return nil, err
	}
	root := chosen.Root
	lock, err := readLockfile(ctx, project.Head, root)
	if err != nil {
		return nil, err
	}
	recipe, err := node.NewRecipe(ctx, project, root, lock.entries, func(ctx context.Context, tree ecosystem.Tree) ([]node.Locked, error) {
		lock, err := readLockfile(ctx, tree, root)
		return lock.entries, err
	})
	if err != nil {
		return nil, err
	}
	recipe.Manager = "bun"
	version, from := chosen.Pin.VersionFor(1), "package.json"
	if pin, file, _ := pins.Read(ctx, project); chosen.Pin.Version == "" && toolchain.Number(pin) != "" {
		version, from = node.Pin{Version: pin}.VersionFor(1), file
	}
	if chosen.Pin.Version != "" || from != "package.json" {
		recipe.Choose("bun", version, from)
	}
	node.Provide(recipe, node.Package{Name: "@oven/bun-linux-" + strings.Replace(node.Arch, "arm64", "aarch64", 1), Version: version}, "")
	// Its cache goes by the registry, so the build must name the same.
	recipe.Guest.Env["BUN_CONFIG_REGISTRY"], recipe.Guest.Env["DO_NOT_TRACK"] = node.MirrorURL, "1"
	for key := range recipe.Install.Env {
		if strings.HasSuffix(key, "registry") {
			recipe.Guest.Env[key] = node.MirrorURL
		}
	}
	if err := planInstall(ctx, recipe, project, root, lock); err != nil {
		return nil, err
	}
	return recipe, planTests(ctx, recipe, project, root)
}

var pins = toolchain.Pins{Files: []string{".bun-version"}, Tools: []string{"bun"}}

func planInstall(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string, lock lockfile) error {
	install := "bun install --frozen-lockfile"
	switch {
	case lock.text != "":
		node.Reusable(recipe, project, root, lock.entries)
		recipe.Reuse.Discard = []string{".npm"}
	case project.Head.Has(path.Join(root, "bun.lockb")):
		// Only in its text form can the registry's addresses be taken out of it.
		recipe.Install.Setup = node.Then(recipe.Install.Setup, node.InRoot(project, root,
			`bun install --save-text-lockfile --lockfile-only --ignore-scripts && sed -i -E 's#", "https?://[^"]*/-/[^"]*[.]tgz", #", "", #' `+lockfileName))
		recipe.Warn("bun.lockb is binary, so the audit covers what was downloaded. `bun install --save-text-lockfile` writes a bun.lock.")
	default:
		install = "bun install"
		recipe.Warn("There is no bun.lock, so the versions installed may drift from one check to the next.")
	}
	for _, git := range recipe.Install.Git {
		recipe.Install.Obstruct(ecosystem.AllowItsHost, "%s comes from git, which cordon cannot give to Bun", git.Name)
	}
	recipe.Install.Command = node.InRoot(project, root, install+" --ignore-scripts")
	// Bun runs a package's scripts only as it links that package, which it can do again from its cache.
	// With a proxy, even one that nothing uses, it does not look up the registry ahead of need.
	again := "rm -rf node_modules && http_proxy=" + node.MirrorURL + " no_proxy='*' " + install + " --prefer-offline"
	if text := lock.forSandbox(); text != lock.text {
		node.Substitute(recipe, project, path.Join(root, lockfileName), []byte(text))
		node.AddFile(recipe, lockfileName, []byte(text))
		again = fmt.Sprintf("mv %[1]s %[2]s.own && cp %[2]s . && %[3]s && mv %[2]s.own %[1]s", lockfileName, ecosystem.ToolDir+"/"+lockfileName, again)
	}
	manifest, err := node.ReadManifest(ctx, project.Head, root)
	if manifest != nil && (manifest.HasDependencies || manifest.Workspaces != "" || slices.ContainsFunc(node.Lifecycle, func(name string) bool { return manifest.Scripts[name] != "" })) {
		recipe.Build.Command = node.InRoot(project, root, again)
	}
	return err
}

// results is the file, in the folder of each run of `bun test`, to which it writes JUnit XML.
const results = ".cordon-results.xml"

// onlyBun matches a command that does nothing else, and leaves the reporter to cordon.
var onlyBun = regexp.MustCompile(`^bun test(?: [\w./]\S*| --(?:coverage|bail|pass-with-no-tests))*$`)

func planTests(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string) error {
	members, err := node.Workspaces(ctx, project, root)
	if err != nil {
		return err
	}
	recipe.Test.Command, err = node.TestCommand(ctx, project, root, members, "bun run test", "bun run --filter '*' test")
	if recipe.Test.Command == "" && node.HasTestFile(project) {
		recipe.Test.Command = "bun test"
	}
	recipe.Test.Changed = func(ctx context.Context, before ecosystem.Tree, command string) (bool, error) {
		return node.TestChanged(ctx, project.Head, before, append([]string{root}, members...), command)
	}
	recipe.Test.Listers = append(recipe.Test.Listers, func(ctx context.Context, run ecosystem.TestRun) ecosystem.Listing {
		if manifest, _ := node.ReadManifest(ctx, project.Head, project.Dir); manifest != nil && run.Command == "bun run test" {
			run.Command = manifest.Scripts["test"]
		}
		l := ecosystem.Listing{Runner: "bun test", Certain: onlyBun.MatchString(run.Command), Results: []string{results}, Words: map[string]string{"BUN_OPTIONS": "--reporter=junit --reporter-outfile=" + results}}
		for _, dir := range members {
			if relative, _ := filepath.Rel(project.Dir, dir); plain.Within(dir, project.Dir) {
				l.Results = append(l.Results, path.Join(relative, results))
			}
		}
		return l
	})
	return err
}
