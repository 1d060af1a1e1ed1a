package node

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/ecosystem"
)

// PnpmWorkspace is the file that lists pnpm's workspaces, and holds its settings.
const PnpmWorkspace = "pnpm-workspace.yaml"

// ReadYAML returns nil if the file is missing or empty.
func ReadYAML(ctx context.Context, tree ecosystem.Tree, file string, limit int64) (fields map[string]any, err error) {
	_, err = ecosystem.Read(ctx, tree, file, limit, func(text []byte) (err error) {
		fields, err = DecodeYAML(text)
		return err
	})
	return fields, err
}

// patterns say which folders are workspaces. One that starts with "!" rules some out.
type patterns []string

func readPatterns(ctx context.Context, tree ecosystem.Tree, root string) (patterns, error) {
	file := path.Join(root, PnpmWorkspace)
	settings, err := ReadYAML(ctx, tree, file, MaxManifestSize)
	all := patterns(Strings(Field[[]any](settings, "packages")))
	if err == nil && all == nil {
		var manifest *Manifest
		manifest, err = ReadManifest(ctx, tree, root)
		if manifest != nil {
			all, file = manifest.patterns, path.Join(root, "package.json")
		}
	}
	// Matching tries every alternative, for every folder.
	if len(all) > 1000 || slices.ContainsFunc(all, func(p string) bool { return len(p) > 256 || strings.Count(p, "{") > 3 || strings.Count(p, "**") > 3 }) {
		return nil, &ecosystem.FileError{Path: file, Err: errors.New("its workspace patterns pass the limit of 1,000, each of 256 bytes with three { and three **")}
	}
	return all, err
}

func (all patterns) cover(root, dir string) (covered bool) {
	folder, below := strings.CutPrefix(dir, root+"/")
	if dir == root || (!below && root != ".") || strings.Contains("/"+folder, "/node_modules/") {
		return false
	}
	for _, pattern := range all {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if (negated || !covered) && doublestar.MatchUnvalidated(path.Clean(pattern), folder) {
			covered = true
			if negated {
				return false
			}
		}
	}
	return covered
}

// Workspaces returns the folders of the head that root's patterns cover, as paths
// from the top of the repository.
func Workspaces(ctx context.Context, project ecosystem.Project, root string) (dirs []string, err error) {
	all, err := readPatterns(ctx, project.Head, root)
	for _, file := range project.Paths {
		if path.Base(file) == "package.json" && ctx.Err() == nil && all.cover(root, path.Dir(file)) {
			dirs = append(dirs, path.Dir(file))
		}
	}
	return dirs, errors.Join(err, ctx.Err())
}

// AnyHasTest reports whether one of the folders has a test script.
func AnyHasTest(ctx context.Context, tree ecosystem.Tree, dirs []string) (bool, error) {
	for _, dir := range dirs {
		if manifest, err := ReadManifest(ctx, tree, dir); err != nil || (manifest != nil && manifest.HasTest()) {
			return err == nil, err
		}
	}
	return false, nil
}

// InRoot makes a command of the project's folder run in root, which is that
// folder or one above it.
func InRoot(project ecosystem.Project, root, command string) string {
	if root == project.Dir || command == "" {
		return command
	}
	return "(" + ToRoot(project, root) + " && " + command + ")"
}

// ToRoot is the command that goes from the project's folder up to root, which lies above it.
func ToRoot(project ecosystem.Project, root string) string {
	depth := strings.Count(strings.TrimPrefix(project.Dir, root+"/"), "/") + 1
	return "cd " + strings.TrimSuffix(strings.Repeat("../", depth), "/")
}

// TestCommand returns own if the project's folder has a test script, every if it is the root and one of its
// workspaces has, and otherwise nothing. A script that the base lacks does not displace the workspaces' tests,
// and one that is removed is still asked for.
func TestCommand(ctx context.Context, project ecosystem.Project, root string, workspaces []string, own, every string) (string, error) {
	if root != project.Dir {
		workspaces = nil
	}
	hasOwn, err := AnyHasTest(ctx, project.Head, []string{project.Dir})
	if err != nil {
		return "", err
	}
	// A base that cannot be read chooses nothing.
	base := cmp.Or(project.Base, project.Head)
	hadOwn, _ := AnyHasTest(ctx, base, []string{project.Dir})
	if hasOwn && !hadOwn {
		displaces, _ := AnyHasTest(ctx, base, workspaces)
		hasOwn = !displaces
	}
	if hasOwn {
		return own, nil
	}
	if has, err := AnyHasTest(ctx, project.Head, workspaces); has || err != nil {
		return every, err
	}
	if hadOwn {
		return own, nil
	}
	return "", nil
}
