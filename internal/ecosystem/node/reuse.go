package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
)

// readByInstalls matches more than any one manager reads, which costs only a needless install.
var readByInstalls = regexp.MustCompile(`(^|/)(package\.(json5?|yaml)|package-lock\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|` +
	`\.npmrc|\.yarnrc(\.yml)?|\.yarnclean|binding\.gyp)$|(^|/)(node_modules|\.yarn)(/|$)|\.(patch|diff)$`)

// Reusable lets the install from a lockfile be kept. root is the lockfile's folder.
func Reusable(recipe *ecosystem.Recipe, project ecosystem.Project, root string, head []Locked) {
	recipe.Reuse = &ecosystem.Reuse{Inputs: func(ctx context.Context) ([]string, error) {
		// whole holds the files and folders that count with all that is in them.
		whole := map[string]bool{}
		for _, entry := range head {
			if local, ok := strings.CutPrefix(entry.Source, "file:"); ok {
				whole[path.Join(root, local)] = true
			}
		}
		for _, file := range project.Paths {
			if dir := path.Dir(file); path.Base(file) == "package.json" && dir != root {
				// A manager links a workspace's programs only if they are there.
				manifest, _ := ReadManifest(ctx, project.Head, dir)
				for _, program := range manifest.programs() {
					whole[path.Join(dir, program)] = true
				}
			}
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

// programs lists the files and the folder that bin and directories.bin name.
func (m *Manifest) programs() []string {
	if m == nil {
		return nil
	}
	named := slices.Collect(maps.Values(Field[map[string]any](m.Fields, "bin")))
	return Strings(append(named, m.Fields["bin"], Field[any](m.Fields["directories"], "bin")))
}

// origin reads npm's settings where npm usually keeps them, because asking it
// would take longer than all the rest of finding a kept install. The lockfile's
// digests, and not this, are what settle the packages.
func origin(project npmrc) (string, error) {
	rc := npmrc{"userconfig": "~/.npmrc"}
	rc.addEnvironment(os.Environ())
	node, _ := exec.LookPath("node")
	node, _ = filepath.EvalSymlinks(node)
	user := npmrc{}
	if err := user.addFile(rc.path("userconfig")); err != nil {
		return "", err
	}
	maps.Copy(user, rc)
	prefix := cmp.Or(user.path("prefix"), os.Getenv("PREFIX"), filepath.Dir(filepath.Dir(node)))
	all := npmrc{}
	for _, file := range []string{"/etc/npmrc", cmp.Or(user.path("globalconfig"), filepath.Join(prefix, "etc", "npmrc"))} {
		_ = all.addFile(file) // If it is npm's and cannot be read, the install says so.
	}
	for _, settings := range []npmrc{user, project, rc} {
		maps.Copy(all, settings)
	}
	maps.DeleteFunc(all, func(key, _ string) bool { return !isRegistryKey(key) })
	return fmt.Sprintf("%q", all), nil
}
