// Package gomod plans the check of a project made of Go modules, and serves it a
// module proxy. It trusts the host's `go env` to say where modules come from, the
// base to say which of them the host's credentials may fetch, and the pull
// request with no more than choosing what the sandbox runs.
package gomod

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/plain"
)

// Ecosystem describes Go.
var Ecosystem = &ecosystem.Ecosystem{
	Name: "go", Manifest: "go.mod", Markers: []string{"go.work"}, Claim: claim, Managers: []ecosystem.Planner{Plan},
	Popular: popular,
	OSV:     "Go", Versions: ecosystem.Versions{Valid: ecosystem.SemVer.Valid, Compare: ecosystem.SemVer.Compare, Spell: ecosystem.WithV},
	// A package may well be called spec or fixtures, so no other ecosystem's folders count for a source file.
	Tests:         ecosystem.TestFiles{Name: regexp.MustCompile(`(?i)_test\.go$`), Source: regexp.MustCompile(`\.go$`)},
	Tools:         []ecosystem.Tool{{Name: "go", Line: "go version", Users: "Go projects", Apt: "golang-go", Dnf: "golang", Pacman: "go"}},
	FileVariables: []string{"NETRC"},
	HostRegistry: func(ctx context.Context, _ *mirror.Mirror) ([]string, error) {
		h := askHost(ctx)
		return []string{h.firstProxy()}, h.err
	},
	RegistryEnv: func(address string) map[string]string { return map[string]string{"GOPROXY": address} },
}

func claim(_ context.Context, project ecosystem.Project) (ecosystem.Claim, error) {
	if project.Has("go.mod") || project.Has("go.work") {
		return ecosystem.Conventional, nil
	}
	return ecosystem.Beneath, nil
}

// Plan takes a folder in a module or a workspace.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	l, err := readLayout(ctx, project.Head, project.Dir)
	if l == nil || err != nil {
		return nil, err
	}
	patterns := l.patterns(project.Dir)
	recipe := &ecosystem.Recipe{
		Manager: "go",
		Guest:   ecosystem.Guest{Env: map[string]string{"GOPROXY": "off", "GOTOOLCHAIN": "local"}},
		Install: ecosystem.Install{
			Env: map[string]string{"GOPROXY": "http://" + mirrorHost, "GONOPROXY": "none"}, Packages: len(l.dependencies()),
		},
	}
	recipe.Test.Command = "go test -json " + patterns
	recipe.Test.Listers = append(recipe.Test.Listers, l.listTests)
	l.obstruct(&recipe.Install)
	l.noteUntested(recipe, project)
	if l.unlisted {
		recipe.Guest.Env["GOWORK"] = "off"
	}
	if _, ok := project.Prefixes["go"]; !ok {
		recipe.Install.Obstruct(ecosystem.InstallToolchain, "this is a Go project, and the sandbox has no go")
	}
	recipe.Choose("go", project.Versions["go"], toolchain.ThisMachine)
	if err := l.planInstall(ctx, project, recipe, patterns); err != nil {
		return nil, err
	}

	uses, locks, err := baseUses(ctx, project)
	if err := recipe.Tolerate(err, "A credential is sent only for trust_packages, because the base cannot be read"); err != nil {
		return nil, err
	}
	h := askHost(ctx)
	maps.Copy(recipe.Guest.Env, h.guestEnv(slices.Concat(l.dependencies(), slices.Collect(maps.Keys(l.replacements)), slices.Collect(maps.Keys(uses)))))
	shortfall := l.planToolchain(recipe, project.Versions["go"], h)
	recipe.Explain = func(_, output string) string { return explain(output, shortfall) }

	recipe.Inventory = l.inventory(project.Head, h)
	recipe.Mirror = &ecosystem.Mirror{Host: mirrorHost, BaseUses: map[string]bool{sumDBName: true}, BaseLocks: locks}
	maps.Copy(recipe.Mirror.BaseUses, uses)
	recipe.Mirror.Origin = h.origin
	recipe.Mirror.Handler = func(_ context.Context, m *mirror.Mirror) http.Handler {
		return mirror.ReadOnly(newProxy(m, h, shortfall).serve)
	}
	return recipe, nil
}

// listTests has a command of the user's own print every test, unless it asks for events too.
func (l *layout) listTests(_ context.Context, run ecosystem.TestRun) ecosystem.Listing {
	listing := ecosystem.Listing{GoEvents: true, Modules: l.homes}
	if run.Custom && !strings.Contains(run.Command, "-json") {
		listing.Words = map[string]string{"GOFLAGS": "-test.v=true"} // Unlike -v, this means nothing to go build.
	}
	return listing
}

// baseUses returns the names of the base's modules, and the versions that it requires.
func baseUses(ctx context.Context, project ecosystem.Project) (map[string]bool, map[mirror.Download]bool, error) {
	if project.Base == nil {
		return nil, nil, nil
	}
	l, err := readLayout(ctx, project.Base, project.Dir)
	if l == nil || err != nil {
		return nil, nil, err
	}
	locks := map[mirror.Download]bool{}
	for _, required := range l.requires {
		locks[mirror.Download{Name: required.Mod.Path, Version: required.Mod.Version}] = true
	}
	names, err := l.uses(ctx, project.Base)
	return names, locks, err
}

// tests reports whether a check of dir covers the whole of a member.
func (l *layout) tests(dir, member string) bool { return dir == l.root || plain.Within(member, dir) }

// patterns names the packages to test, as words of a shell line. "./..." stops
// at a folder with a go.mod, even in a workspace.
func (l *layout) patterns(dir string) string {
	var words []string
	for _, member := range l.members {
		pattern := "./..."
		if l.tests(dir, member) {
			relative, _ := filepath.Rel(dir, member)
			pattern = "./" + path.Join(relative, "...")
		} else if !l.holds(member, dir) {
			continue
		}
		words = append(words, ecosystem.Quote(pattern))
	}
	if len(words) == 0 {
		return "./..."
	}
	return strings.Join(words, " ")
}

// holds reports whether member is the nearest one above dir.
func (l *layout) holds(member, dir string) bool {
	return plain.Within(dir, member) && !slices.ContainsFunc(l.members, func(m string) bool { return m != member && plain.Within(m, member) && plain.Within(dir, m) })
}

// obstruct names the folders that the project needs and no commit can bring.
func (l *layout) obstruct(install *ecosystem.Install) {
	const remedy = "bring that module into the repository, or drop the line in an `install` command of your own"
	for _, dir := range l.outside {
		install.Obstruct(remedy, "go.work uses %s, which is outside the repository", dir)
	}
	for _, name := range slices.Sorted(maps.Keys(l.folders)) {
		if dir := l.folders[name]; l.required[name] && !l.own[name] && !fs.ValidPath(dir) {
			install.Obstruct(remedy, "%s is replaced by %s, which is outside the repository", name, dir)
		}
	}
}

// noteUntested tells of the modules beneath the project's folder that `go test` passes over.
func (l *layout) noteUntested(recipe *ecosystem.Recipe, project ecosystem.Project) {
	var dirs []string
	for _, file := range project.Paths {
		dir, isModule := strings.CutSuffix(file, "/go.mod")
		if isModule && plain.Within(dir, project.Dir) && !slices.Contains(l.members, dir) && !slices.ContainsFunc(strings.Split(dir, "/"), passedOver) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		// The paths are sorted, so those within a folder lie together.
		start, _ := slices.BinarySearch(project.Paths, dir+"/")
		end, _ := slices.BinarySearch(project.Paths, dir+"0")
		if slices.ContainsFunc(project.Paths[start:end], func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
			recipe.Test.Omits = append(recipe.Test.Omits, dir)
		}
	}
	if len(dirs) > 0 {
		recipe.Warn("Modules that no go.work uses are not tested; check each with --workdir: %s.", strings.Join(dirs, ", "))
	}
}
