package gomod

import (
	"context"
	_ "embed"
	"go/version"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"cordon/internal/ecosystem"
)

//go:embed prepare.sh
var prepareScript []byte

// planInstall chooses commands that download what the tests need and run none of it.
func (l *layout) planInstall(ctx context.Context, project ecosystem.Project, recipe *ecosystem.Recipe, patterns string) error {
	vendored, err := l.vendored(ctx, project.Head)
	if err != nil {
		return err
	}
	imported, err := l.readImports(ctx, project, vendored)
	if err != nil {
		return err
	}
	recipe.Guest.Files = map[string][]byte{}
	if vendored || len(l.required) == 0 {
		if imported.hasTests || len(imported.external) > 0 {
			recipe.Install.Command = "go version" // There is nothing to download, but the stage also compiles.
		}
		l.reusable(recipe, project, imported, true)
		return nil
	}
	recipe.Install.Command = "go mod download"
	if !l.workspace {
		// The download repairs go.mod and go.sum, which would hide a pull request's
		// mistake from the tests. So it works on copies.
		recipe.Install.Command += " -modfile=" + ecosystem.ToolDir + "/go.mod"
		for _, name := range []string{"go.mod", "go.sum"} {
			recipe.Guest.Files[name] = nil
			_, err := ecosystem.Read(ctx, project.Head, path.Join(l.root, name), maxSumSize, func(text []byte) error {
				recipe.Guest.Files[name] = text
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	if l.workspace || version.Compare(l.need, "go1.17") < 0 {
		// Here a bare download takes every module of the graph, most of which no test
		// imports. Take the required ones, and then whatever else the tests do import.
		names := slices.DeleteFunc(l.dependencies(), func(name string) bool { return module.CheckImportPath(name) != nil })
		recipe.Guest.Files["modules"] = []byte(strings.Join(names, "\n"))
		recipe.Install.Command = "xargs -r " + recipe.Install.Command + " <" + ecosystem.ToolDir + "/modules && "
		if imported.partial {
			recipe.Install.Command += "go list -e -deps -test " + patterns + " >/dev/null"
			return nil
		}
		recipe.Guest.Files["imports"] = imported.list(func(string) bool { return true })
		recipe.Install.Command += "xargs -r go list -e -deps -- <" + ecosystem.ToolDir + "/imports >/dev/null"
	}
	l.reusable(recipe, project, imported, false)
	return nil
}

// reusable lets the install be kept, with the imported packages compiled.
func (l *layout) reusable(recipe *ecosystem.Recipe, project ecosystem.Project, imported *imports, stdOnly bool) {
	if imported.hasTests {
		imported.external["testing"] = true
	}
	recipe.Guest.Files["prepare.sh"] = prepareScript
	recipe.Guest.Files["compile"] = imported.list(func(name string) bool {
		parts := strings.Split(name, "/")
		return imported.external[name] && !slices.Contains(parts, "internal") && !slices.Contains(parts, "vendor") && (!stdOnly || !strings.Contains(parts[0], "."))
	})
	recipe.Reuse = &ecosystem.Reuse{
		Inputs: func(context.Context) ([]string, error) { return l.inputs(project), nil },
		// Both caches go by content, and Go checks a module against go.sum whenever it uses one.
		Update:  recipe.Install.Command,
		Prepare: "sh " + ecosystem.ToolDir + "/prepare.sh",
		Discard: []string{".config/go/telemetry"},
		// The build cache goes by content. The results of tests are in it too, and are made to expire.
		Caches: &ecosystem.Caches{Folders: []string{"~/.cache/go-build"}, Seal: "go clean -testcache && sh " + ecosystem.ToolDir + "/prepare.sh seal"},
	}
	if stdOnly {
		recipe.Reuse.Prepare += " std"
	}
}

// inputs names some files that may not be committed: go.work.sum so that an update
// clears the one that the base's install wrote, and a go.mod in the project's
// folder so that the folder is made.
func (l *layout) inputs(project ecosystem.Project) []string {
	files := []string{path.Join(project.Dir, "go.mod")}
	if l.workspace {
		files = append(files, path.Join(l.root, "go.work"), path.Join(l.root, "go.work.sum"))
	}
	for _, dir := range slices.Concat(l.members, l.standIns) {
		if project.Head.Has(path.Join(dir, "go.mod")) {
			files = append(files, path.Join(dir, "go.mod"), path.Join(dir, "go.sum"))
		}
	}
	return files
}
