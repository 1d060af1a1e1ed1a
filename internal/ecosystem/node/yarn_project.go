package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
)

// YarnLock is the lockfile of both Yarns, which are different programs under one name.
const YarnLock = "yarn.lock"

// Yarn is what Yarn 1 and modern Yarn have in common of a project.
type Yarn struct {
	ecosystem.Project
	// Root is the folder of the lockfile.
	Root string
	// Pin is the version that the project would run, if it says.
	Pin Pin
	// Modern is false for Yarn 1. Locked says that there is a lockfile.
	Modern, Locked bool
	// Settings holds the head's files in Root and in each folder above, nearest first.
	Settings []YarnSettings

	// ownCopy is the Yarn that the project has committed.
	ownCopy string
}

var (
	yarnMetadata = regexp.MustCompile(`(?m)^["']?__metadata["']?:`)
	yarnRelease  = regexp.MustCompile(`^yarn-v?(\d+\.\d+\.\d+(?:-rc\.\d+)?)\.c?js$`)
	yarnMajor    = regexp.MustCompile(`^\D*(\d+)`)
)

// IsModernYarnLock tells the two formats of yarn.lock apart.
func IsModernYarnLock(text []byte) bool { return yarnMetadata.Match(text) }

// FindYarn returns nil if the project does not use Yarn.
func FindYarn(ctx context.Context, project ecosystem.Project) (*Yarn, error) {
	chosen, err := Choose(ctx, project)
	if chosen.Name != "yarn" || err != nil {
		return nil, err
	}
	y := &Yarn{Project: project, Root: chosen.Root, Pin: chosen.Pin}
	y.Settings, err = readYarnSettings(ctx, project.Head, y.Root)
	if err != nil {
		return nil, err
	}
	for _, s := range y.Settings {
		y.ownCopy = cmp.Or(y.ownCopy, Field[string](s.Modern, "yarnPath"), s.Classic["yarn-path"])
	}
	// Any Yarn hands over to the committed one, so that outranks the pin.
	if m := yarnRelease.FindStringSubmatch(path.Base(y.ownCopy)); m != nil && m[1] != y.Pin.Version {
		y.Pin = Pin{Name: chosen.Name, Version: m[1]}
	}
	y.Locked, err = ecosystem.Read(ctx, project.Head, path.Join(y.Root, YarnLock), MaxLockfileSize, func(text []byte) error {
		y.Modern = IsModernYarnLock(text)
		return nil
	})
	if m := yarnMajor.FindStringSubmatch(y.Pin.Version); m != nil && m[1] != "0" && m[1] != "1" {
		y.Modern = true
	} else if m != nil && y.Modern {
		y.Pin = Pin{} // Yarn 1 would throw the lockfile away.
	}
	return y, err
}

// Recipe does all but the commands that install and build. head and read are as for NewRecipe.
func (y *Yarn) Recipe(ctx context.Context, head []Locked, read ReadLock) (*ecosystem.Recipe, error) {
	recipe, err := newRecipe(ctx, y.Project, y.Root, y, head, read)
	if err != nil {
		return nil, err
	}
	recipe.Manager = "yarn"
	if !y.Locked {
		recipe.Warn("There is no yarn.lock, so the versions installed may drift from one check to the next.")
	}
	if y.ownCopy != "" {
		recipe.Warn("cordon ran Yarn from the registry, not the project's own copy, %.200s.", y.ownCopy)
	}
	for _, s := range y.Settings {
		// Yarn stops at a variable that is not set, and the sandbox gets no credential.
		for _, name := range s.secrets {
			recipe.Guest.Env[name] = ""
		}
	}
	workspaces, err := Workspaces(ctx, y.Project, y.Root)
	if err != nil {
		return nil, err
	}
	recipe.Test.Changed = func(ctx context.Context, before ecosystem.Tree, command string) (bool, error) {
		return y.testChanged(ctx, before, append([]string{y.Root, y.Dir}, workspaces...), command)
	}
	recipe.Test.Command, err = y.testCommand(ctx, workspaces)
	return recipe, err
}

// Reusable lets the install be kept, unless Yarn would copy a local package: its
// lockfiles give such a one's place only in relation to whoever asked for it.
func (y *Yarn) Reusable(recipe *ecosystem.Recipe, head []Locked) {
	if y.Locked && !slices.ContainsFunc(head, func(l Locked) bool { return strings.HasPrefix(l.Source, "file:") }) {
		// Nothing is discarded, since the build installs again from Yarn's cache.
		Reusable(recipe, y.Project, y.Root, head)
	}
}

// PacksGit prepares a recipe for git dependencies that Yarn builds as it fetches
// them. Without their scripts they would lack their built files.
func (y *Yarn) PacksGit(recipe *ecosystem.Recipe, names []string) {
	if len(names) == 0 {
		return
	}
	delete(recipe.Install.Env, envPrefix+"ignore_scripts")
	slices.Sort(names)
	recipe.Warn(
		"Yarn builds a git dependency as it fetches it, so scripts of these could run in the install stage: %s.", strings.Join(slices.Compact(names), ", "))
}

// testCommand is the folder's own script, or else that of every workspace with
// one. Yarn 1 stops at a workspace that has none, and Yarn 2 and 3 need a plugin.
func (y *Yarn) testCommand(ctx context.Context, workspaces []string) (string, error) {
	if own, err := AnyHasTest(ctx, y.Head, []string{y.Dir}); own || err != nil {
		return "yarn test", err
	}
	var folders []string
	for _, dir := range workspaces {
		if has, err := AnyHasTest(ctx, y.Head, []string{dir}); err != nil {
			return "", err
		} else if has {
			folders = append(folders, ecosystem.Quote("./"+strings.TrimPrefix(dir, y.Root+"/")))
		}
	}
	if len(folders) == 0 || y.Dir != y.Root {
		return "", nil
	}
	return `code=0; for folder in ` + strings.Join(folders, " ") + `; do (cd "$folder" && yarn test) || code=$?; done; exit $code`, nil
}

// testChanged also compares Yarn's settings and plugins, each of which can
// replace the shell or the script.
func (y *Yarn) testChanged(ctx context.Context, before ecosystem.Tree, dirs []string, command string) (bool, error) {
	if changed, err := TestChanged(ctx, y.Head, before, dirs, command); changed || err != nil || before == nil {
		return changed, err
	}
	files := map[string]bool{}
	for _, dir := range dirs {
		for ; !files[path.Join(dir, ".yarnrc")]; dir = path.Dir(dir) {
			settings, err := ReadYAML(ctx, y.Head, path.Join(dir, ".yarnrc.yml"), maxNpmrcSize)
			if err != nil {
				return false, err
			}
			names := slices.Concat([]string{".npmrc", ".yarnrc", ".yarnrc.yml", ".env.yarn"}, YarnPlugins(settings),
				Strings(Field[[]any](settings, "injectEnvironmentFiles")))
			for _, name := range names {
				if file := path.Join(dir, strings.TrimSuffix(name, "?")); fs.ValidPath(file) {
					files[file] = true
				}
			}
		}
	}
	for file := range files {
		var texts [2][]byte
		for i, tree := range []ecosystem.Tree{y.Head, before} {
			var err error
			texts[i], err = tree.ReadFile(ctx, file, MaxLockfileSize)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return false, err
			}
		}
		if !bytes.Equal(texts[0], texts[1]) {
			return true, nil
		}
	}
	return false, nil
}
