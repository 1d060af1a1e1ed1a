package node

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

var (
	// readByInstalls matches more than any one manager reads, which costs only a needless install.
	readByInstalls = regexp.MustCompile(`(^|/)(package\.json|package-lock\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|` +
		`bun\.lockb?|bunfig\.toml|\.npmrc|\.yarnrc(\.yml)?|\.yarnclean|\.env\.yarn|\.pnp\.[\w.]+|binding\.gyp)$|(^|/)(node_modules|\.yarn)(/|$)|\.(patch|diff)$`)
	// unusual matches the settings that move what an install reads or writes, or bring code into it.
	unusual = regexp.MustCompile(`(?i)(modules|store|cache|global|lockfile|state|data|unplugged|virtual)[-_]?(dir|folder|path|filename)|` +
		`offline-mirror|install[-_]links|--cwd|immutablePatterns|config-?Dependencies|node[-_]?options|onload-script`)
	// localSpec matches a dependency on a folder or a file.
	localSpec = regexp.MustCompile(`^(file:|link:|portal:|workspace:|\.|/)`)
)

// Reusable lets the install from a lockfile be kept. root is the lockfile's folder.
func Reusable(recipe *ecosystem.Recipe, project ecosystem.Project, root string, head []Locked) {
	if slices.Contains(recipe.Guest.Path, BinDir) {
		// An update must not unpack one release of the manager over another.
		recipe.Install.Setup = Then("rm -rf "+ManagerDir+" "+BinDir, recipe.Install.Setup)
	}
	recipe.Reuse = &ecosystem.Reuse{Inputs: func(ctx context.Context) ([]string, error) {
		if err := checkSettings(ctx, project, root); err != nil {
			return nil, err
		}
		whole, err := localFiles(ctx, project, root, head)
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(slices.Clone(project.Paths), func(file string) bool {
			for within := file; len(whole) > 0; within = path.Dir(within) {
				if whole[within] {
					return false
				} else if within == "." {
					break
				}
			}
			return !readByInstalls.MatchString(file)
		}), ctx.Err()
	}}
}

// checkSettings returns an error if the install might depend on files that are not its inputs.
func checkSettings(ctx context.Context, project ecosystem.Project, root string) error {
	for _, file := range project.Paths {
		dir, name := path.Split(file)
		switch name {
		case "package.yaml", "package.json5":
			if project.Head.Has(path.Join(root, "pnpm-lock.yaml")) {
				return fmt.Errorf("%s may be a manifest", file)
			}
		case ".npmrc", ".yarnrc", ".yarnrc.yml", PnpmWorkspace:
			if !strings.HasPrefix(root+"/", dir) {
				continue
			}
			if text, err := project.Head.ReadFile(ctx, file, MaxManifestSize); err != nil || unusual.Match(plain.Decode(text)) {
				return cmp.Or(err, fmt.Errorf("%s has an unusual setting", file))
			}
		}
	}
	return nil
}

// localFiles returns the files and folders that count with all that is in them.
func localFiles(ctx context.Context, project ecosystem.Project, root string, head []Locked) (map[string]bool, error) {
	whole := map[string]bool{}
	for _, entry := range head {
		if local, ok := strings.CutPrefix(entry.Source, "file:"); ok {
			whole[path.Join(root, local)] = true
		}
	}
	for _, file := range project.Paths {
		if dir := path.Dir(file); path.Base(file) == "package.json" {
			// A manager links a folder's programs only if they are there.
			manifest, _ := ReadManifest(ctx, project.Head, dir)
			if dir == root && !manifest.mayBeLinked() && !project.Head.Has(path.Join(root, PnpmWorkspace)) {
				continue
			}
			for _, program := range manifest.programs() {
				whole[path.Join(dir, program)] = true
			}
		}
	}
	for name := range whole {
		for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
			if _, isLink := slices.BinarySearch(project.Paths, dir); isLink {
				return nil, fmt.Errorf("%s lies behind a link", name)
			}
		}
	}
	return whole, nil
}

// mayBeLinked reports whether the root has a folder that could depend on it, itself included.
func (m *Manifest) mayBeLinked() bool {
	for _, spec := range m.Dependencies() {
		if localSpec.MatchString(spec) {
			return true
		}
	}
	return m != nil && m.Workspaces != ""
}

// Dependencies yields the name and the range of each dependency other than a peer.
func (m *Manifest) Dependencies() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, kind := range []string{"dependencies", "devDependencies", "optionalDependencies"} {
			for name, value := range Field[map[string]any](cmp.Or(m, &Manifest{}).Fields, kind) {
				if spec, _ := value.(string); !yield(name, spec) {
					return
				}
			}
		}
	}
}

// programs lists the files and the folder that bin and directories.bin name.
func (m *Manifest) programs() []string {
	if m == nil {
		return nil
	}
	named := slices.Collect(maps.Values(Field[map[string]any](m.Fields, "bin")))
	return Strings(append(named, m.Fields["bin"], Field[any](m.Fields["directories"], "bin")))
}

// NamesFolders reports whether a project could depend on a folder or a file of its own.
func NamesFolders(ctx context.Context, project ecosystem.Project, root string) bool {
	manifest, _ := ReadManifest(ctx, project.Head, root)
	return manifest.mayBeLinked()
}
