package node

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
)

// Pin is the package manager that a package.json asks for. Any field may be empty.
type Pin struct {
	// Version is exact, or from devEngines a range. Hash is as in "sha512.1f2e…".
	Name, Version, Hash string
}

func parsePin(fields map[string]any) (pin Pin) {
	pin.Name, pin.Version, _ = strings.Cut(strings.TrimSpace(Field[string](fields, "packageManager")), "@")
	if pin.Name == "" {
		wanted := Field[any](fields["devEngines"], "packageManager")
		if alternatives, _ := wanted.([]any); len(alternatives) > 0 {
			wanted = alternatives[0]
		}
		pin.Name, pin.Version = Field[string](wanted, "name"), Field[string](wanted, "version")
	}
	pin.Version, pin.Hash, _ = strings.Cut(strings.TrimPrefix(pin.Version, "v"), "+")
	return pin
}

// lockfiles is in order of preference. npm's come late, because they are the
// ones that get committed by accident.
var lockfiles = []struct{ file, manager string }{
	{"pnpm-lock.yaml", "pnpm"}, {"yarn.lock", "yarn"}, {"npm-shrinkwrap.json", "npm"}, {"package-lock.json", "npm"},
	{"bun.lock", "bun"}, {"bun.lockb", "bun"},
}

// Choice is which manager a project uses, and where.
type Choice struct {
	// Name is empty if it is no Node.js project, and Root is the root of its workspace.
	Name, Root string
	// Pin is the nearest in the project's folder or above it.
	Pin Pin
	// ignored lists the lockfiles of other managers.
	ignored []string
}

func supported(manager string) bool {
	return slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, manager)
}

// Choose decides which manager a project uses. One that is not supported falls to
// npm, and NewRecipe names the obstacle.
func Choose(ctx context.Context, project ecosystem.Project) (c Choice, err error) {
	has := func(dir, file string) bool { return project.Head.Has(path.Join(dir, file)) }
	if !has(project.Dir, "package.json") && !has(project.Dir, PnpmWorkspace) {
		return c, nil
	}
	c.Root, err = findRoot(ctx, project)
	if err != nil {
		return Choice{}, err
	}
	for _, dir := range slices.Compact([]string{c.Root, project.Dir}) {
		manifest, err := ReadManifest(ctx, project.Head, dir)
		if err != nil {
			return Choice{}, err
		} else if manifest != nil {
			c.Pin = cmp.Or(c.Pin, manifest.Manager)
		}
	}
	c.Name = c.Pin.Name
	for _, lock := range lockfiles {
		if has(c.Root, lock.file) {
			c.Name = cmp.Or(c.Name, lock.manager)
			if c.Name != lock.manager {
				c.ignored = append(c.ignored, lock.file)
			}
		}
	}
	if c.Name == "" && has(c.Root, PnpmWorkspace) {
		c.Name = "pnpm"
	}
	c.Name = cmp.Or(c.Name, "npm")
	return c, nil
}

// findRoot returns the project's folder if it has a lockfile, and otherwise the
// nearest above that has it as a workspace.
func findRoot(ctx context.Context, project ecosystem.Project) (string, error) {
	for _, lock := range lockfiles {
		if project.Head.Has(path.Join(project.Dir, lock.file)) {
			return project.Dir, nil
		}
	}
	for dir := project.Dir; dir != "."; {
		dir = path.Dir(dir)
		if all, err := readPatterns(ctx, project.Head, dir); err != nil || all.cover(dir, project.Dir) {
			return dir, err
		}
	}
	return project.Dir, nil
}

// tell adds to a recipe what the user should know of the choice.
func (c Choice) tell(recipe *ecosystem.Recipe) {
	if c.Name != "" && !supported(c.Name) {
		recipe.Install.Obstruct(ecosystem.OwnInstall, "it uses %.40s, which is not supported (npm, pnpm, Yarn and Bun are)", c.Name)
	} else if len(c.ignored) > 0 {
		recipe.Warn("cordon used %s and ignored %s. The packageManager field of package.json chooses.", c.Name, strings.Join(c.ignored, " and "))
	}
}
