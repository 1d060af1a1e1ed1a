package job

import (
	"context"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
)

// Detect reads a commit; base may be nil. The recipe for a project of no known kind has no commands.
func (j Job) Detect(ctx context.Context, head, base *source.Commit) (recipe *ecosystem.Recipe, err error) {
	project := ecosystem.Project{
		Head: head, Base: tree(base), BaseChoosesRegistry: j.Registries, Dir: j.Settings.Workdir,
		Prefixes: j.Image.Prefixes, Versions: j.Image.Versions,
	}
	for _, f := range head.Files() {
		project.Paths = append(project.Paths, f.Path)
	}
	return catalog.Detect(ctx, project)
}

// tree keeps a nil commit from becoming a non-nil interface.
func tree(commit *source.Commit) ecosystem.Tree {
	if commit == nil {
		return nil
	}
	return commit
}
