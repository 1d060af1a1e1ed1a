// Package pnpm plans the check of a project that pnpm manages. It reads the pull
// request's files, and trusts none of them with more than choosing what the
// sandbox runs.
package pnpm

import (
	"cmp"
	"context"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
	"cordon/internal/plain"
)

// Plan takes the projects that node.Choose gives to pnpm.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	chosen, err := node.Choose(ctx, project)
	if chosen.Name != "pnpm" || err != nil {
		return nil, err
	}
	root, pin := chosen.Root, chosen.Pin
	lock, locked, err := readLockfile(ctx, project.Head, root)
	if err != nil {
		return nil, err
	}
	recipe, err := node.NewRecipe(ctx, project, root, lock.entries, func(ctx context.Context, tree ecosystem.Tree) ([]node.Locked, error) {
		lock, _, err := readLockfile(ctx, tree, root)
		return lock.entries, err
	})
	if err != nil {
		return nil, err
	}
	recipe.Manager, recipe.Build.Scripted = "pnpm", slices.Compact(lock.scripted)
	node.Provide(recipe, node.Package{Name: "pnpm", Version: pin.VersionFor(lock.majors(project.Versions["node"])...)}, pin.Hash)
	// From version 11, pnpm reads only variables with its own prefix.
	for key, value := range map[string]string{
		"manage_package_manager_versions": "false", "pm_on_fail": "ignore", "verify_deps_before_run": "false", "update_notifier": "false", "fetch_retries": "0",
	} {
		recipe.Guest.Env["pnpm_config_"+key] = value
	}
	recipe.Guest.Env["npm_config_verify_deps_before_run"] = "false"
	recipe.Install.Env["pnpm_config_registry"] = node.MirrorURL
	// pnpm 12 would ask the registry about the lockfile again in the stages that have no network.
	settings, _ := node.ReadYAML(ctx, project.Head, path.Join(root, node.PnpmWorkspace), node.MaxManifestSize)
	recipe.Guest.Env["pnpm_config_trust_lockfile"] = "true"
	recipe.Install.Env["pnpm_config_trust_lockfile"] = strconv.FormatBool(node.Field[string](settings, "trustLockfile") == "true")

	install := "pnpm install --frozen-lockfile"
	if !locked {
		install = "pnpm install --no-frozen-lockfile"
		recipe.Warn("There is no pnpm-lock.yaml, so the versions installed may drift from one check to the next.")
	} else if text := lock.forSandbox(); text != string(lock.text) {
		node.Substitute(recipe, project, path.Join(root, lockfileName), []byte(text))
	}
	install += " --ignore-scripts --ignore-pnpmfile"
	for _, key := range slices.Sorted(maps.Keys(recipe.Install.Env)) {
		if strings.HasSuffix(key, "registry") {
			recipe.Guest.Env[key] = node.MirrorURL // Before version 10, pnpm refuses to rebuild under other registries.
		}
		if scope, ok := strings.CutPrefix(key, "npm_config_@"); ok {
			install += " " + ecosystem.Quote("--config.@"+scope+"="+node.MirrorURL)
		}
	}
	recipe.Install.Command = node.InRoot(project, root, install)
	if locked || !project.Head.Has(path.Join(root, node.PnpmWorkspace)) && !node.NamesFolders(ctx, project, root) {
		reusable(ctx, recipe, project, root, lock)
	}
	notePnpmfile(recipe, project, root)
	node.AddExplanation(recipe, func(_, output string) string { return unprepared(recipe.Install.Git, output) })
	return recipe, addScripts(ctx, recipe, project, root, len(recipe.Install.Git) == 0 && lock.forSandbox() == string(lock.text))
}

// reusable lets the install be kept, with the store, which the rebuild reads.
func reusable(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string, lock lockfile) {
	manifest, _ := node.ReadManifest(ctx, project.Head, root)
	// pnpm hard-links a copied folder to its source, and a layer would part the two.
	// A config dependency can bring patches and settings that cordon has not seen.
	if manifest != nil && !lock.copiesFolder && node.Field[any](manifest.Fields["pnpm"], "configDependencies") == nil {
		node.Reusable(recipe, project, root, lock.entries)
	}
}

// addScripts sets the commands that run the project's code. repeatable says that the install can be made again offline.
func addScripts(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string, repeatable bool) error {
	top, err := node.ReadManifest(ctx, project.Head, root)
	if err != nil {
		return err
	}
	// pnpm keeps the list of what it put off, and applies the project's rules on which may build.
	rebuild := "pnpm rebuild --pending"
	if project.Head.Has(path.Join(root, node.PnpmWorkspace)) {
		rebuild += " --recursive"
	}
	if cmp.Or(top, &node.Manifest{}).Scripts["pnpm:devPreinstall"] != "" {
		rebuild = "pnpm run pnpm:devPreinstall && " + rebuild
	}
	members, err := node.Workspaces(ctx, project, root)
	if err != nil {
		return err
	}
	if repeatable && slices.ContainsFunc(append([]string{root}, members...), func(dir string) bool { return rebuildDiffers(ctx, project, dir) }) {
		rebuild = "rm -rf node_modules && pnpm install --frozen-lockfile --offline --ignore-pnpmfile"
	}
	recipe.Build.Command = node.InRoot(project, root, rebuild)
	recipe.Test.Changed = func(ctx context.Context, before ecosystem.Tree, command string) (bool, error) {
		changed, err := node.TestChanged(ctx, project.Head, before, append([]string{root}, members...), command)
		if changed || err != nil || before == nil {
			return changed, err
		}
		// This file chooses the workspaces, and the shell of their scripts.
		return !reflect.DeepEqual(runSettings(ctx, project.Head, root), runSettings(ctx, before, root)), ctx.Err()
	}
	// One at a time, so that their outputs do not mix.
	recipe.Test.Command, err = node.TestCommand(ctx, project, root, members, "pnpm test", "pnpm --recursive --no-bail --workspace-concurrency=1 run test")
	return err
}

// ofVersions matches the keys of pnpm-workspace.yaml that only choose packages, which the audit reports on.
var ofVersions = regexp.MustCompile(`^(?:catalogs?|overrides|minimumReleaseAge\w*|trustPolicy\w*|peerDependencyRules|\w+BuiltDependencies|allowBuilds)$`)

// runSettings returns the rest of that file, or its text if it cannot be read.
func runSettings(ctx context.Context, tree ecosystem.Tree, root string) any {
	text, _ := tree.ReadFile(ctx, path.Join(root, node.PnpmWorkspace), node.MaxManifestSize)
	settings, err := node.DecodeYAML(plain.Decode(text))
	if err != nil {
		return text
	}
	maps.DeleteFunc(settings, func(key string, _ any) bool { return ofVersions.MatchString(key) })
	if len(settings) == 0 {
		return nil
	}
	return settings
}

// rebuildDiffers reports whether a folder has a script that only one of pnpm's install and its rebuild runs.
func rebuildDiffers(ctx context.Context, project ecosystem.Project, dir string) bool {
	manifest, _ := node.ReadManifest(ctx, project.Head, dir) // pnpm will say what is wrong with it.
	return manifest != nil && manifest.Scripts["prepublish"]+manifest.Scripts["preprepare"]+manifest.Scripts["postprepare"] != ""
}

// unresolved matches the errors that a hook which edits manifests would have prevented.
var unresolved = regexp.MustCompile(`ERR_PNPM_(OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH|NO_MATCHING_VERSION|FETCH_404|PEER_DEP_ISSUES)`)

func notePnpmfile(recipe *ecosystem.Recipe, project ecosystem.Project, root string) {
	for _, file := range []string{".pnpmfile.cjs", ".pnpmfile.mjs"} {
		if !project.Head.Has(path.Join(root, file)) {
			continue
		}
		recipe.Warn("%s was not run (--ignore-pnpmfile), because it is code that would run during the install.", file)
		node.AddExplanation(recipe, func(stage, output string) string {
			if stage == "install" && unresolved.MatchString(output) {
				return "pnpm may need " + file + ", which cordon does not run; if you trust it, give --install 'pnpm install --ignore-scripts'"
			}
			return ""
		})
	}
}

var missingModule = regexp.MustCompile(`Cannot find (?:module|package) '([^']+)'`)

// unprepared names a git dependency that a failed command could not load. With
// scripts off, pnpm leaves such a one as source code, and never comes back to it.
func unprepared(dependencies []ecosystem.GitSource, output string) string {
	for _, missing := range missingModule.FindAllStringSubmatch(output, -1) {
		for _, git := range dependencies {
			if strings.HasPrefix(missing[1]+"/", git.Name+"/") || strings.Contains(missing[1], "/node_modules/"+git.Name+"/") {
				return git.Name + " comes from git and may need its prepare script, which pnpm runs only during an install with scripts on"
			}
		}
	}
	return ""
}
