// Package yarn1 plans the check of a project that Yarn 1 manages. It reads the
// pull request's files, and trusts none of them with more than choosing what the
// sandbox runs.
package yarn1

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

// Plan takes a project whose yarn.lock, or pin, is Yarn 1's.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	yarn, err := node.FindYarn(ctx, project)
	if err != nil || yarn == nil || yarn.Modern {
		return nil, err
	}
	lock, err := readLockfile(ctx, project.Head, yarn.Root)
	if err != nil {
		return nil, err
	}
	packages := lock.locked()
	recipe, err := yarn.Recipe(ctx, packages, func(ctx context.Context, tree ecosystem.Tree) ([]node.Locked, error) {
		lock, err := readLockfile(ctx, tree, yarn.Root)
		return lock.locked(), err
	})
	if err != nil {
		return nil, err
	}
	node.Provide(recipe, node.Package{Name: "yarn", Version: yarn.Pin.VersionFor(1)}, yarn.Pin.Hash)
	node.AddExplanation(recipe, explain)

	// Variables outrank every file.
	recipe.Guest.Env["YARN_DISABLE_SELF_UPDATE_CHECK"] = "true"
	recipe.Install.Env["YARN_REGISTRY"] = node.MirrorURL
	recipe.Install.Env["YARN_NETWORK_TIMEOUT"] = "900000" // A busy machine would pass for a failed download.
	recipe.Install.Env["YARN_PROXY"], recipe.Install.Env["YARN_HTTPS_PROXY"] = "false", "false"

	install := "yarn install --ignore-scripts"
	if yarn.Locked {
		install = "yarn install --frozen-lockfile --ignore-scripts"
		redirect(recipe, yarn, lock, packages)
	}
	recipe.Install.Command = node.InRoot(project, yarn.Root, install)
	// Yarn 1 has no rebuild. Without that file it takes every package for new, and
	// runs the scripts of a first install, in their order.
	recipe.Build.Command = node.InRoot(project, yarn.Root, "rm -f node_modules/.yarn-integrity && yarn install --frozen-lockfile --offline")
	if node.UsesNpxCache(recipe) {
		recipe.Guest.Env["YARN_REGISTRY"] = node.MirrorURL // Yarn tells its scripts' npx of its own.
	}
	yarn.Reusable(recipe, packages)
	if recipe.Reuse != nil {
		inputs := recipe.Reuse.Inputs
		recipe.Reuse.Inputs = func(ctx context.Context) ([]string, error) {
			if err := checkLocked(ctx, yarn, packages); err != nil {
				return nil, err
			}
			return inputs(ctx)
		}
	}
	return recipe, nil
}

// checkLocked returns an error if the lockfile leaves a dependency open. In a
// workspace, --frozen-lockfile lets that pass and takes whatever is newest.
func checkLocked(ctx context.Context, yarn *node.Yarn, packages []node.Locked) error {
	dirs, err := node.Workspaces(ctx, yarn.Project, yarn.Root)
	if err != nil || len(dirs) == 0 {
		return err
	}
	var manifests []*node.Manifest
	locked, own := map[string]bool{}, map[string]string{}
	for _, p := range packages {
		for _, wanted := range p.Wanted {
			locked[wanted] = true
		}
	}
	for _, dir := range append(dirs, yarn.Root) {
		manifest, err := node.ReadManifest(ctx, yarn.Head, dir)
		if err != nil {
			return err
		}
		manifests = append(manifests, manifest)
		if manifest != nil && dir != yarn.Root {
			own[node.Field[string](manifest.Fields, "name")] = node.Field[string](manifest.Fields, "version")
		}
	}
	for _, manifest := range manifests {
		for name, spec := range manifest.Dependencies() {
			if !locked[name+"@"+spec] && !node.Satisfies(own[name], spec) {
				return fmt.Errorf("%s@%s is not in %s", name, spec, node.YarnLock)
			}
		}
	}
	return nil
}

// redirect gives the install a lockfile whose addresses are the mirror's, since
// Yarn 1 follows them whatever registry it is set to. The digests stay. Its cache
// goes by name, version and digest, so the build can use the committed file.
func redirect(recipe *ecosystem.Recipe, yarn *node.Yarn, lock *lockfile, packages []node.Locked) {
	var packed []string
	for i, e := range lock.entries {
		var address string
		git, isGit := node.GitOf(e.resolved)
		switch u, fromRegistry := node.FromRegistry(packages[i].Package, e.resolved); {
		case fromRegistry:
			address = strings.TrimSuffix(node.MirrorURL+strings.TrimPrefix(u.EscapedPath(), "/")+"#"+u.EscapedFragment(), "#")
		case !isGit || git.Commit == "":
			continue
		case strings.HasSuffix(e.resolved, "#"+git.Commit):
			// Yarn fails on a repository with no branch.
			recipe.Install.Setup = node.Then(recipe.Install.Setup, "git -C "+git.Dir()+" update-ref refs/heads/pinned HEAD")
			address, packed = "git+file://"+git.Dir()+"#"+git.Commit, append(packed, packages[i].Name)
		default:
			// A forge's archive, which Yarn takes as it is. The commit stands in for its digest.
			archive := ecosystem.ToolDir + "/" + git.Commit + ".tgz"
			recipe.Install.Setup = node.Then(recipe.Install.Setup, fmt.Sprintf("git -C %s archive --prefix=package/ -o %s HEAD", git.Dir(), archive))
			address = "file:" + archive
			if e.integrityAt > 0 {
				lock.lines[e.integrityAt] = ""
			}
		}
		lock.lines[e.resolvedAt] = `  resolved "` + address + `"`
	}
	yarn.PacksGit(recipe, packed)
	node.Substitute(recipe, yarn.Project, path.Join(yarn.Root, node.YarnLock), []byte(strings.Join(lock.lines, "\n")))
}

var (
	wrongEngine = regexp.MustCompile(`(?m)^error (.{1,300}?): The engine "(\w+)" is incompatible with this module\. Expected version "(.{1,100})"\. Got "(.{1,40})"`)
	notCached   = regexp.MustCompile(`(?m)^error .*Can't make a request in offline mode \("(.{1,300})"\)`)
)

func explain(_, output string) string {
	if m := wrongEngine.FindStringSubmatch(output); m != nil {
		return fmt.Sprintf("%s needs %s %s and the sandbox has %s, which Yarn 1 refuses; put a version that fits on PATH, use --image, or add --env YARN_IGNORE_ENGINES=true", m[1], m[2], m[3], m[4])
	}
	if m := notCached.FindStringSubmatch(output); m != nil {
		return "Yarn wanted " + m[1] + " after the install stage, when there is no network"
	}
	return ""
}
