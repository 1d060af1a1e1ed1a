package check

import (
	"context"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/berry"
	"cordon/internal/ecosystem/gomod"
	"cordon/internal/ecosystem/npm"
	"cordon/internal/ecosystem/pnpm"
	"cordon/internal/ecosystem/yarn1"
	"cordon/internal/source"
)

// ecosystems are tried in order.
var ecosystems = []ecosystem.Ecosystem{
	gomod.Ecosystem{},
	yarn1.Ecosystem{},
	berry.Ecosystem{},
	pnpm.Ecosystem{},
	npm.Ecosystem{},
}

// detect returns an empty recipe for a project of no known kind.
func (r *run) detect(ctx context.Context, p *plan) (*ecosystem.Recipe, error) {
	project := ecosystem.Project{
		Head: r.commit, Base: tree(r.repo.Base), Dir: p.settings.Workdir,
		Prefixes: p.image.Prefixes, Versions: p.image.Versions,
	}
	for _, f := range r.commit.Files() {
		project.Paths = append(project.Paths, f.Path)
	}
	for _, e := range ecosystems {
		if recipe, err := e.Plan(ctx, project); recipe != nil || err != nil {
			return recipe, err
		}
	}
	return &ecosystem.Recipe{}, nil
}

// tree keeps a nil commit from becoming a non-nil interface.
func tree(commit *source.Commit) ecosystem.Tree {
	if commit == nil {
		return nil
	}
	return commit
}
