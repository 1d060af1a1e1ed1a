package npm

import (
	"context"
	"maps"
	"slices"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/treetest"
)

type tree = treetest.Tree

var treeOf = treetest.Of

func plan(ctx context.Context, head *tree, dir string) (*ecosystem.Recipe, error) {
	return Plan(ctx, ecosystem.Project{Head: head, Base: head, Dir: dir, Paths: slices.Sorted(maps.Keys(head.Files)), Prefixes: map[string]string{"node": "/node"}})
}

// locking is a project with that lockfile.
func locking(lock string, more ...string) *tree {
	return treeOf(append([]string{"package.json", `{"scripts":{"test":"x"}}`, "package-lock.json", lock}, more...)...)
}
