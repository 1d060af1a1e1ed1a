// Package npm plans the check of a project that npm manages. It reads the pull
// request's files, and trusts none of them with more than choosing what the
// sandbox runs.
package npm

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
	"cordon/internal/plain"
)

// Plan takes any folder with a package.json.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	manifest, err := node.ReadManifest(ctx, project.Head, project.Dir)
	if manifest == nil {
		return nil, err
	}
	root, lock, err := findLockfile(ctx, project)
	if err != nil {
		return nil, err
	}
	packages, folders := lock.contents()
	recipe, err := node.NewRecipe(ctx, project, root, locked(packages), func(ctx context.Context, tree ecosystem.Tree) ([]node.Locked, error) {
		lock, err := readLockfile(ctx, tree, root)
		packages, _ := lock.contents()
		return locked(packages), err
	})
	if err != nil {
		return nil, err
	}
	recipe.Manager = "npm"
	if err := spareLocalTarballs(ctx, recipe, project, root, lock, packages); err != nil {
		return nil, err
	}
	chosen, err := node.Choose(ctx, project)
	if err != nil {
		return nil, err
	}
	version := project.Versions["npm"]
	if pin := chosen.Pin; pin.Name == "npm" && pin.Version != "" {
		version = pin.VersionFor(10, 11, 12)
		node.Provide(recipe, node.Package{Name: "npm", Version: version}, pin.Hash)
	}
	if _, hidden := project.Head.(withoutShrinkwrap); !hidden && node.Satisfies(version, ">=12") && slices.ContainsFunc(slices.Concat(project.Paths, project.BasePaths), isShrinkwrap) {
		return Plan(ctx, hideShrinkwraps(project))
	}
	workspaces, err := node.Workspaces(ctx, project, root)
	if err != nil {
		return nil, err
	}
	recipe.Test.Command, err = node.TestCommand(ctx, project, root, workspaces, "npm test", "npm test --workspaces --if-present")
	if err != nil {
		return nil, err
	}
	dirs := []string{root}
	for _, folder := range folders {
		dirs = append(dirs, path.Join(root, folder))
	}
	dirs = plain.Union(dirs, workspaces)
	recipe.Test.Changed = func(ctx context.Context, before ecosystem.Tree, command string) (bool, error) {
		return node.TestChanged(ctx, project.Head, before, dirs, command)
	}

	switch {
	case lock != nil:
		recipe.Install.Command = "npm ci --ignore-scripts"
	case manifest.HasDependencies:
		recipe.Install.Command = "npm install --ignore-scripts --no-package-lock"
		recipe.Warn("There is no package-lock.json, so the versions installed may drift from one check to the next.")
	}

	if root != project.Dir {
		manifest, err = node.ReadManifest(ctx, project.Head, root)
		if manifest == nil {
			return nil, err
		}
	}
	// Only a lockfile of version 2 or later says which packages have scripts, and
	// not even that for the project's own folders.
	unknown := (lock == nil && manifest.HasDependencies) || (lock != nil && lock.legacy) || len(folders) > 0
	deferScripts(recipe, manifest, packages, unknown || project.Head.Has(path.Join(root, "binding.gyp")))
	if len(folders) > 0 || manifest.Workspaces != "" {
		// Before version 11, npm runs the prepare script of a linked folder even with scripts off.
		recipe.Install.Env["npm_config_script_shell"] = "true"
	}
	prepareGitDependencies(recipe, packages)
	if root != project.Dir {
		recipe.Install.Command, recipe.Build.Command = node.ToRoot(project, root)+" && "+recipe.Install.Command, node.InRoot(project, root, recipe.Build.Command)
	}
	if lock != nil {
		err = reusable(ctx, recipe, project, root, lock, packages)
	} else if manifest.HasDependencies && !node.NamesFolders(ctx, project, root) {
		keep(recipe, project, root, nil)
	}
	return recipe, err
}

var resolvedHost = regexp.MustCompile(`("resolved"\s*:\s*")https?://[^/"]+/`)

// spareLocalTarballs stops npm from replacing every host with the mirror's, which
// it would do to a file: address too. The lockfile is pointed there instead.
func spareLocalTarballs(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string, lock *lockfile, packages []installed) error {
	if lock != nil && !slices.ContainsFunc(packages, func(p installed) bool { return strings.HasPrefix(p.Resolved, "file:") }) {
		return nil
	}
	recipe.Install.Env["npm_config_replace_registry_host"] = "npmjs"
	for _, name := range lockfileNames {
		file := path.Join(root, name)
		if found, err := ecosystem.Read(ctx, project.Head, file, node.MaxLockfileSize, func(text []byte) error {
			node.Substitute(recipe, project, file, resolvedHost.ReplaceAll(text, []byte("${1}"+node.MirrorURL)))
			return nil
		}); found || err != nil {
			return err
		}
	}
	return nil
}

// findLockfile looks in the project's folder, and then in each folder above for
// one that has the project as a workspace.
func findLockfile(ctx context.Context, project ecosystem.Project) (root string, lock *lockfile, err error) {
	for root = project.Dir; ; root = path.Dir(root) {
		if project.Head.Has(path.Join(root, "package.json")) || root == project.Dir {
			lock, err = readLockfile(ctx, project.Head, root)
			if err != nil {
				return "", nil, err
			}
			if lock != nil && (root == project.Dir || lock.has(strings.TrimPrefix(project.Dir, root+"/"))) {
				return root, lock, nil
			}
		}
		if root == "." {
			return project.Dir, nil, nil
		}
	}
}
