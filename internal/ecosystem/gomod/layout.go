package gomod

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/version"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// Limits on what is read of a commit.
const (
	maxModSize = 1 << 20
	maxSumSize = 32 << 20
	maxMembers = 500
)

// layout is the modules that the go command works on when it starts in a folder.
type layout struct {
	// root is the folder of the go.work or, without one, of the go.mod.
	root      string
	workspace bool
	// unlisted says that a go.work lies above a module that it does not use.
	unlisted bool
	// members holds the modules' folders.
	members []string
	// need is the highest go line and suggested the root's toolchain line, each
	// like "go1.22" or empty.
	need, suggested string
	// own, required and replacements hold module paths.
	own, required, replacements map[string]bool
	// folders maps a module that a folder stands in for to that folder.
	folders map[string]string
	// homes maps a module to the folder that may hold its packages, a member's included.
	// standIns has the folder of every replace line.
	homes    map[string]string
	standIns []string
	// outside lists the go.work's members that lie outside the repository.
	outside []string
	// requires and replaces hold the lines themselves. A later replacement wins.
	requires []*modfile.Require
	replaces map[module.Version]module.Version
}

// readLayout returns nil if dir is in no module and above none of a workspace's.
func readLayout(ctx context.Context, tree ecosystem.Tree, dir string) (*layout, error) {
	module, inModule := above(tree, dir, "go.mod")
	root, inWorkspace := above(tree, dir, "go.work")
	if inWorkspace {
		l := newLayout(root)
		if err := l.addWorkspace(ctx, tree); err != nil {
			return nil, err
		}
		if dir == root || (inModule && slices.Contains(l.members, module)) || slices.ContainsFunc(l.members, func(m string) bool { return plain.Within(m, dir) }) {
			return l, nil
		}
	}
	if !inModule {
		return nil, nil
	}
	l := newLayout(module)
	l.unlisted = inWorkspace
	return l, l.addModule(ctx, tree, module)
}

func newLayout(root string) *layout {
	return &layout{
		root: root, own: map[string]bool{}, required: map[string]bool{}, replacements: map[string]bool{}, folders: map[string]string{},
		replaces: map[module.Version]module.Version{}, homes: map[string]string{},
	}
}

// above finds the nearest folder, from dir up, that has the file.
func above(tree ecosystem.Tree, dir, name string) (string, bool) {
	for dir := range ecosystem.Upward(dir) {
		if tree.Has(path.Join(dir, name)) {
			return dir, true
		}
	}
	return "", false
}

// resolve returns the folder that a file in dir names. It is a valid path only
// if it lies in the repository.
func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

func (l *layout) addWorkspace(ctx context.Context, tree ecosystem.Tree) error {
	work := new(modfile.WorkFile)
	_, err := ecosystem.Read(ctx, tree, path.Join(l.root, "go.work"), maxModSize, func(text []byte) (err error) {
		work, err = modfile.ParseWork("", text, nil)
		if err == nil && len(work.Use) > maxMembers {
			err = fmt.Errorf("it uses more than the limit of %d modules", maxMembers)
		}
		return firstMistake(err)
	})
	if err != nil {
		return err
	}
	l.workspace = true
	for _, use := range work.Use {
		if dir := resolve(l.root, use.Path); !fs.ValidPath(dir) {
			l.outside = append(l.outside, use.Path)
		} else if !slices.Contains(l.members, dir) {
			if err := l.addModule(ctx, tree, dir); err != nil {
				return err
			}
		}
	}
	l.add(l.root, work.Go, work.Toolchain, work.Replace) // Last, since its lines win.
	return nil
}

// addModule leaves a missing go.mod for the go command to complain of.
func (l *layout) addModule(ctx context.Context, tree ecosystem.Tree, dir string) error {
	file := new(modfile.File)
	_, err := ecosystem.Read(ctx, tree, path.Join(dir, "go.mod"), maxModSize, func(text []byte) (err error) {
		file, err = modfile.Parse("", text, nil)
		if err != nil {
			// A newer Go may know directives that this parser does not.
			file, err = modfile.ParseLax("", text, nil)
		}
		return firstMistake(err)
	})
	if err != nil {
		return err
	}
	l.members = append(l.members, dir)
	if file.Module != nil {
		l.own[file.Module.Mod.Path], l.homes[file.Module.Mod.Path] = true, dir
	}
	l.requires = append(l.requires, file.Require...)
	for _, r := range file.Require {
		l.required[r.Mod.Path] = true
	}
	l.add(dir, file.Go, file.Toolchain, file.Replace)
	return nil
}

// add takes the lines that go.mod and go.work have in common.
func (l *layout) add(dir string, goLine *modfile.Go, toolchain *modfile.Toolchain, replace []*modfile.Replace) {
	if goLine != nil && version.Compare("go"+goLine.Version, l.need) > 0 {
		l.need = "go" + goLine.Version
	}
	l.suggested = ""
	if toolchain != nil {
		l.suggested = toolchain.Name
	}
	for _, r := range replace {
		l.replaces[r.Old] = r.New
		if r.New.Version != "" {
			l.replacements[r.New.Path] = true
			delete(l.folders, r.Old.Path)
			continue
		}
		folder := resolve(dir, r.New.Path)
		l.standIns = append(l.standIns, folder)
		if r.Old.Version == "" {
			l.folders[r.Old.Path] = folder
		}
		if !l.own[r.Old.Path] && fs.ValidPath(folder) {
			l.homes[r.Old.Path] = folder
		}
	}
}

func firstMistake(err error) error {
	if list, ok := errors.AsType[modfile.ErrorList](err); ok && len(list) > 0 {
		return fmt.Errorf("line %d: %w", list[0].Pos.Line, list[0].Err)
	}
	return err
}

// dependencies lists the required modules that are not in the repository, sorted.
func (l *layout) dependencies() (names []string) {
	for name := range l.required {
		if !l.own[name] && l.folders[name] == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// vendored reports whether the go command will take dependencies from a vendor folder.
func (l *layout) vendored(ctx context.Context, tree ecosystem.Tree) (bool, error) {
	forWorkspace := false
	found, err := ecosystem.Read(ctx, tree, path.Join(l.root, "vendor/modules.txt"), maxSumSize, func(text []byte) error {
		forWorkspace = bytes.HasPrefix(text, []byte("## workspace"))
		return nil
	})
	return found && forWorkspace == l.workspace && version.Compare(l.need, "go1.14") >= 0, err
}

// uses names every module that the go command may ask a proxy for.
func (l *layout) uses(ctx context.Context, tree ecosystem.Tree) (map[string]bool, error) {
	names := map[string]bool{}
	for name := range l.required {
		if l.folders[name] == "" {
			names[name] = true
		}
	}
	for name := range l.replacements {
		names[name] = true
	}
	err := l.eachSum(ctx, tree, func(name, _, _ string) { names[name] = true })
	if err != nil {
		return nil, err
	}
	return names, nil
}

// eachSum visits the lines of every go.sum. A version may end in "/go.mod".
func (l *layout) eachSum(ctx context.Context, tree ecosystem.Tree, visit func(name, version, sum string)) error {
	sums := []string{path.Join(l.root, "go.work.sum")}
	for _, dir := range l.members {
		sums = append(sums, path.Join(dir, "go.sum"))
	}
	for _, file := range sums {
		_, err := ecosystem.Read(ctx, tree, file, maxSumSize, func(text []byte) error {
			for line := range strings.Lines(string(text)) {
				if fields := strings.Fields(line); len(fields) == 3 {
					visit(fields[0], fields[1], fields[2])
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
