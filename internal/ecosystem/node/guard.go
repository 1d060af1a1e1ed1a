package node

import (
	"cmp"
	"context"
	"errors"
	"path"

	"cordon/internal/ecosystem"
)

// GuardScripts completes a recipe of any kind. The head decides what kind of
// project it is, but a test command can reach a package.json's scripts regardless.
func GuardScripts(recipe *ecosystem.Recipe, project ecosystem.Project) {
	recipe.Expand = func(ctx context.Context, command string) (string, error) {
		manifest, err := ReadManifest(ctx, project.Head, project.Dir)
		return command + " " + cmp.Or(manifest, &Manifest{}).Scripts["test"], err
	}
	if recipe.TestChanged != nil {
		return
	}
	recipe.TestChanged = func(ctx context.Context, before ecosystem.Tree, command string) (bool, error) {
		return TestChanged(ctx, project.Head, before, []string{project.Dir}, command)
	}
	if project.Base == nil || !project.Base.Has(path.Join(project.Dir, "package.json")) {
		return
	}
	recipe.Displaced = func(ctx context.Context) error {
		base, err := ReadManifest(ctx, project.Base, project.Dir)
		if base != nil && base.HasTest() {
			return errors.New("the base has a test script in package.json, and this commit runs other tests in its place; name the command with --test")
		}
		return err
	}
}
