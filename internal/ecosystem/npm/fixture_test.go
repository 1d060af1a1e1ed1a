package npm

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"cordon/internal/ecosystem"
)

// tree is a commit's files, by path.
type tree struct{ files map[string]string }

func treeOf(pathsAndTexts ...string) *tree {
	t := &tree{map[string]string{}}
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		t.files[pair[0]] = pair[1]
	}
	return t
}

func (t *tree) Has(path string) bool {
	_, ok := t.files[path]
	return ok
}

func (t *tree) ReadFile(_ context.Context, path string, limit int64) ([]byte, error) {
	switch {
	case !fs.ValidPath(path):
		return nil, errors.New("outside the repository")
	case !t.Has(path):
		return nil, fs.ErrNotExist
	case int64(len(t.files[path])) > limit:
		return nil, errors.New("over the limit")
	}
	return []byte(t.files[path]), nil
}

func plan(ctx context.Context, head *tree, dir string) (*ecosystem.Recipe, error) {
	return Ecosystem{}.Plan(ctx, ecosystem.Project{Head: head, Base: head, Dir: dir, Prefixes: map[string]string{"node": "/node"}})
}

// locking is a project with that lockfile.
func locking(lock string, more ...string) *tree {
	return treeOf(append([]string{"package.json", `{"scripts":{"test":"x"}}`, "package-lock.json", lock}, more...)...)
}
