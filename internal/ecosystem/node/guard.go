package node

import (
	"cmp"
	"context"
	"errors"
	"path"
	"reflect"

	"cordon/internal/ecosystem"
)

// guardScripts completes a recipe of any kind. The head decides what kind of
// project it is, but a test command can reach a package.json's scripts regardless.
func guardScripts(recipe *ecosystem.Recipe, project ecosystem.Project) {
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

// RunnerKeysChanged lists the keys of a folder's package.json that configure a test runner, and differ between two trees.
func RunnerKeysChanged(ctx context.Context, head, before ecosystem.Tree, dir string) (keys []string) {
	// Planning the trees has refused a file that cannot be read.
	now, _ := ReadManifest(ctx, head, dir)
	then, _ := ReadManifest(ctx, before, dir)
	for _, key := range []string{"ava", "jest", "mocha", "tap"} {
		if !reflect.DeepEqual(cmp.Or(now, &Manifest{}).Fields[key], cmp.Or(then, &Manifest{}).Fields[key]) {
			keys = append(keys, key)
		}
	}
	return keys
}
