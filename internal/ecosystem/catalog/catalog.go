// Package catalog lists the ecosystems, and finds the one that a project belongs to.
// It is the only package outside an ecosystem's folder that names it.
package catalog

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/cargo"
	"cordon/internal/ecosystem/gomod"
	"cordon/internal/ecosystem/maven"
	"cordon/internal/ecosystem/node"
	"cordon/internal/ecosystem/node/berry"
	"cordon/internal/ecosystem/node/bun"
	"cordon/internal/ecosystem/node/npm"
	"cordon/internal/ecosystem/node/pnpm"
	"cordon/internal/ecosystem/node/yarn1"
	"cordon/internal/ecosystem/python"
	"cordon/internal/plain"
)

// All lists every ecosystem. Of two with the same claim to a folder, the earlier wins.
var All = []*ecosystem.Ecosystem{
	node.Ecosystem(yarn1.Plan, berry.Plan, pnpm.Plan, bun.Plan, npm.Plan),
	gomod.Ecosystem,
	python.Ecosystem,
	cargo.Ecosystem,
	maven.Ecosystem,
}

// None is the name for a project that is to be taken for no known kind.
const None = "none"

// Named returns nil if there is no such ecosystem.
func Named(name string) *ecosystem.Ecosystem {
	for _, e := range All {
		if e.Name == name {
			return e
		}
	}
	return nil
}

// Manifests names the files that mark a project, in words such as "a or b".
func Manifests() string {
	var names []string
	for _, e := range All {
		names = append(names, e.Manifest)
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// Detect plans a project. The recipe for one of no known kind has no commands.
// only, if not empty, names the one ecosystem to try.
func Detect(ctx context.Context, project ecosystem.Project, only string) (recipe *ecosystem.Recipe, err error) {
	claims := map[*ecosystem.Ecosystem]ecosystem.Claim{}
	for _, e := range All {
		claims[e], err = e.Claim(ctx, project)
		if err != nil {
			return nil, err
		}
	}
	for _, e := range slices.SortedStableFunc(slices.Values(All), func(a, b *ecosystem.Ecosystem) int { return cmp.Compare(claims[b], claims[a]) }) {
		if only != "" && e.Name != only {
			continue
		}
		recipe, err = e.Plan(ctx, project)
		if err != nil {
			return nil, err
		} else if recipe != nil {
			break
		}
	}
	recipe = cmp.Or(recipe, &ecosystem.Recipe{})
	for _, e := range All {
		if e.Amend != nil {
			e.Amend(ctx, recipe, project)
		}
	}
	return recipe, nil
}

// CAEnv has the programs that keep their own list of certificates trust a file of them.
func CAEnv(bundle string) map[string]string {
	env := map[string]string{}
	for _, e := range All {
		env[e.CAVariable] = bundle
	}
	delete(env, "")
	return env
}

// FileVariables lists the host's variables that some ecosystem reads, and that name a file.
func FileVariables() []string {
	names := slices.Sorted(maps.Keys(CAEnv("")))
	for _, e := range All {
		names = append(names, e.FileVariables...)
	}
	return names
}

// maxVersioned limits the manifests that NeedsHistory reads.
const maxVersioned = 50

// NeedsHistory reports whether a project among a commit's files takes its version from git's tags. It looks nearest the top first.
func NeedsHistory(ctx context.Context, commit ecosystem.Tree, paths []string) bool {
	return slices.ContainsFunc(All, func(e *ecosystem.Ecosystem) bool {
		if e.GitVersion == nil {
			return false
		}
		manifests := ecosystem.Nearest(paths, maxVersioned, func(file string) bool {
			return path.Base(file) == e.Manifest || slices.Contains(e.Markers, path.Base(file))
		})
		return slices.ContainsFunc(manifests, func(name string) bool {
			text, _ := commit.ReadFile(ctx, name, 1<<20) // The plan says what is wrong with it.
			return e.GitVersion.Match(plain.Decode(text))
		})
	})
}
