package npm

import (
	"context"
	"io/fs"
	"path"

	"cordon/internal/ecosystem"
)

func isShrinkwrap(file string) bool { return path.Base(file) == "npm-shrinkwrap.json" }

// withoutShrinkwrap is a tree as npm reads it from version 12.
type withoutShrinkwrap struct{ ecosystem.Tree }

func (t withoutShrinkwrap) Has(file string) bool { return !isShrinkwrap(file) && t.Tree.Has(file) }

func (t withoutShrinkwrap) ReadFile(ctx context.Context, file string, limit int64) ([]byte, error) {
	if isShrinkwrap(file) {
		return nil, fs.ErrNotExist
	}
	return t.Tree.ReadFile(ctx, file, limit)
}

func hideShrinkwraps(project ecosystem.Project) ecosystem.Project {
	project.Head = withoutShrinkwrap{project.Head}
	if project.Base != nil {
		project.Base = withoutShrinkwrap{project.Base}
	}
	return project
}
