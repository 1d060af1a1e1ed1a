package job

import (
	"cmp"
	"context"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/gomod"
	"cordon/internal/ecosystem/node"
	"cordon/internal/ecosystem/node/berry"
	"cordon/internal/ecosystem/node/npm"
	"cordon/internal/ecosystem/node/pnpm"
	"cordon/internal/ecosystem/node/yarn1"
)

// ecosystems are tried in order.
var ecosystems = []ecosystem.Ecosystem{
	gomod.Ecosystem{},
	yarn1.Ecosystem{},
	berry.Ecosystem{},
	pnpm.Ecosystem{},
	npm.Ecosystem{},
}

// Detect reads a commit; base may be nil. The recipe for a project of no known kind has no commands.
func (j Job) Detect(ctx context.Context, head, base *source.Commit) (recipe *ecosystem.Recipe, err error) {
	project := ecosystem.Project{
		Head: head, Base: tree(base), BaseChoosesRegistry: j.Registries, Dir: j.Settings.Workdir,
		Prefixes: j.Image.Prefixes, Versions: j.Image.Versions,
	}
	for _, f := range head.Files() {
		project.Paths = append(project.Paths, f.Path)
	}
	for _, e := range ecosystems {
		recipe, err = e.Plan(ctx, project)
		if err != nil {
			return nil, err
		} else if recipe != nil {
			break
		}
	}
	recipe = cmp.Or(recipe, &ecosystem.Recipe{})
	node.GuardScripts(recipe, project)
	return recipe, nil
}

// tree keeps a nil commit from becoming a non-nil interface.
func tree(commit *source.Commit) ecosystem.Tree {
	if commit == nil {
		return nil
	}
	return commit
}
