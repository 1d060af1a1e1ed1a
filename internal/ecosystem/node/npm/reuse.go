package npm

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

//go:embed update.js
var updateScript []byte

func keep(recipe *ecosystem.Recipe, project ecosystem.Project, root string, packages []installed) {
	node.Reusable(recipe, project, root, locked(packages))
	if !node.UsesNpxCache(recipe) {
		recipe.Reuse.Discard = []string{".npm"}
	}
}

// reusable is for a project with a lockfile, whose install command is already chosen.
func reusable(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string, lock *lockfile, packages []installed) error {
	keep(recipe, project, root, packages)
	npmrc, err := project.Head.ReadFile(ctx, path.Join(root, ".npmrc"), node.MaxLockfileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !lock.legacy && !consultsVersions.Match(npmrc) {
		addAddresses(recipe.Reuse, project.Head, root, packages)
	}
	// npm would not notice a change in a local package that has no digest, nor clear away committed ones.
	// What a package's own shrinkwrap brings would stay without a download, and so go unaudited.
	if slices.ContainsFunc(packages, func(p installed) bool { return p.HasShrinkwrap || strings.HasPrefix(p.Resolved, "file:") }) ||
		slices.ContainsFunc(project.Paths, func(file string) bool { return strings.Contains("/"+file, "/node_modules/") && lock.clears(root, file) }) {
		return nil
	}
	recipe.Reuse.Basis = fmt.Sprintf("%q %q %q", npmrc, recipe.Install.Setup, contested(packages))
	node.AddFile(recipe, "update.js", updateScript)
	// npm trusts its own list of what is installed only while no folder is newer.
	recipe.Reuse.Update = strings.Replace(recipe.Install.Command, "npm ci",
		`touch -c node_modules/.package-lock.json && NODE_OPTIONS="$NODE_OPTIONS -r `+ecosystem.ToolDir+`/update.js" npm ci`, 1)
	return nil
}

// clears reports whether a file is in a node_modules of the project's own, and not in a test's fixture.
func (l *lockfile) clears(root, file string) bool {
	owner, _, _ := strings.Cut("/"+strings.TrimPrefix(file, root+"/"), "/node_modules/")
	return owner == "" || l.has(owner[1:])
}

// contested lists the packages that want the same name in one .bin. The first
// to be installed gets it, so an update could choose another than a new install.
func contested(packages []installed) map[[2]string][]string {
	claims := map[[2]string][]string{}
	for _, p := range packages {
		owner, _, _ := split(p.location)
		for _, program := range p.programs {
			link := [2]string{owner, program}
			claims[link] = append(claims[link], p.location+" "+p.Version+" "+p.Integrity)
		}
	}
	maps.DeleteFunc(claims, func(_ [2]string, by []string) bool { return len(by) < 2 })
	return claims
}

var (
	// consultsVersions matches the settings by which a list of versions can refuse a locked package.
	consultsVersions = regexp.MustCompile(`before|release-age`)
	entryStart       = regexp.MustCompile(`"[^"\\]*node_modules/[^"\\]+"\s*:\s*\{\s*"`)
)

// addAddresses gives the lockfile an address for each package that has only a digest.
// npm would otherwise ask for the package's list of versions to learn the same one.
func addAddresses(reuse *ecosystem.Reuse, tree ecosystem.Tree, root string, packages []installed) {
	addresses := map[string]string{}
	for _, p := range packages {
		if pkg := (node.Package{Name: p.Name, Version: p.Version}); p.Resolved == "" && p.Integrity != "" && !p.InBundle && pkg.Valid() {
			addresses[p.location] = pkg.InMirror()
		}
	}
	chosen := slices.IndexFunc(lockfileNames, func(name string) bool { return tree.Has(path.Join(root, name)) })
	if len(addresses) == 0 || chosen < 0 {
		return
	}
	file := path.Join(root, lockfileNames[chosen])
	reuse.Instead = map[string]func(context.Context) ([]byte, error){file: func(ctx context.Context) ([]byte, error) {
		text, err := tree.ReadFile(ctx, file, node.MaxLockfileSize)
		return entryStart.ReplaceAllFunc(text, func(start []byte) []byte {
			if location, _, _ := strings.Cut(string(start[1:]), `"`); addresses[location] != "" {
				return fmt.Appendf(nil, `%sresolved": %q, "`, start, addresses[location])
			}
			return start
		}), err
	}}
}
