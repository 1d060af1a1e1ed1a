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

// choice is which manager a project uses, and where.
type choice struct {
	name, root string
	pin        Pin
	// ignored lists the lockfiles of other managers.
	ignored []string
}

// Manager decides which manager a project uses ("npm", "pnpm" or "yarn"), and
// finds the root of its workspace. The name is empty if it is no Node.js
// project. One of any other manager falls to npm, and NewRecipe names the obstacle.
func Manager(ctx context.Context, project ecosystem.Project) (name, root string, err error) {
	c, err := choose(ctx, project)
	if c.name != "" && !supported(c.name) {
		c.name = "npm"
	}
	return c.name, c.root, err
}

// Pinned returns the nearest pin in the project's folder or above it, if that is
// for the manager that Manager names.
func Pinned(ctx context.Context, project ecosystem.Project) (Pin, error) {
	c, err := choose(ctx, project)
	return c.pin, err
}

func supported(manager string) bool {
	return slices.Contains([]string{"npm", "pnpm", "yarn"}, manager)
}

func choose(ctx context.Context, project ecosystem.Project) (c choice, err error) {
	has := func(dir, file string) bool { return project.Head.Has(path.Join(dir, file)) }
	if !has(project.Dir, "package.json") && !has(project.Dir, PnpmWorkspace) {
		return c, nil
	}
	if c.root, err = findRoot(ctx, project); err != nil {
		return choice{}, err
	}
	for _, dir := range slices.Compact([]string{c.root, project.Dir}) {
		manifest, err := ReadManifest(ctx, project.Head, dir)
		if err != nil {
			return choice{}, err
		} else if manifest != nil {
			c.pin = cmp.Or(c.pin, manifest.Manager)
		}
	}
	c.name = c.pin.Name
	for _, lock := range lockfiles {
		if has(c.root, lock.file) {
			if c.name = cmp.Or(c.name, lock.manager); c.name != lock.manager {
				c.ignored = append(c.ignored, lock.file)
			}
		}
	}
	if c.name == "" && has(c.root, PnpmWorkspace) {
		c.name = "pnpm"
	}
	c.name = cmp.Or(c.name, "npm")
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
func (c choice) tell(recipe *ecosystem.Recipe) {
	if c.name != "" && !supported(c.name) {
		recipe.Install.Obstruct("it uses %.40s, which is not supported (npm, pnpm and Yarn are); name a command with --install", c.name)
	} else if len(c.ignored) > 0 {
		recipe.Warn("cordon used %s and ignored %s. The packageManager field of package.json chooses.", c.name, strings.Join(c.ignored, " and "))
	}
}
