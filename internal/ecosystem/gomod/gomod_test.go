package gomod

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/ecosystem"
	"cordon/internal/testbed"
)

// tree is a commit's files, by path.
type tree map[string]string

func (t tree) Has(path string) bool {
	_, ok := t[path]
	return ok
}

func (t tree) ReadFile(_ context.Context, path string, _ int64) ([]byte, error) {
	if !fs.ValidPath(path) {
		return nil, errors.New("outside the repository")
	} else if !t.Has(path) {
		return nil, fs.ErrNotExist
	}
	return []byte(t[path]), nil
}

func (t tree) WritePart(_ context.Context, w io.Writer, files map[string]bool) (err error) {
	archive := tar.NewWriter(w)
	for name := range files {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(t[name]))}))
		_, _ = io.WriteString(archive, t[name]) // Closing reports it.
	}
	return errors.Join(err, archive.Close())
}

func plan(t *testing.T, dir string, head tree, base ecosystem.Tree) (*ecosystem.Recipe, error) {
	return Plan(t.Context(), ecosystem.Project{
		Head: head, Base: base, Dir: dir, Paths: slices.Sorted(maps.Keys(head)),
		Prefixes: map[string]string{"go": "/go"}, Versions: map[string]string{"go": "1.22.3"},
	})
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const (
	app  = "module app.test/app\ngo 1.21\nrequire dep.test/a v1.0.0\n"
	bare = "go mod download -modfile=/opt/cordon/go.mod"
)

func TestPlan(t *testing.T) {
	isolate(t)
	listed := func(flag string) string {
		return "xargs -r go mod download" + flag + " </opt/cordon/modules && xargs -r go list -e -deps -- </opt/cordon/imports >/dev/null"
	}
	workspace := tree{"go.work": "use (\n.\n./x/a\n\"./x/$b\"\n)\n", "go.mod": app, "x/a/go.mod": "module x.test/a\nrequire app.test/app v1.0.0\n", "x/$b/go.mod": "", "y/go.mod": app}
	for name, c := range map[string]struct {
		dir                     string
		head                    tree
		install, patterns, says string
	}{
		"no module":                {".", tree{"sub/go.mod": app}, "", "", ""},
		"no test script":           {".", tree{"go.mod": app, "package.json": `{}`}, bare, "./...", ""},
		"go.mod above":             {"a/b", tree{"go.mod": app}, bare, "./...", ""},
		"as saved on Windows":      {".", tree{"go.mod": "\ufeff" + strings.ReplaceAll(app, "\n", "\r\n\r\n")}, bare, "./...", ""},
		"a future directive":       {".", tree{"go.mod": app + "novel thing\n"}, bare, "./...", ""},
		"no dependencies":          {".", tree{"go.mod": "module m\n"}, "", "./...", ""},
		"an unpruned graph":        {".", tree{"go.mod": strings.Replace(app, "1.21", "1.16", 1)}, listed(" -modfile=/opt/cordon/go.mod"), "./...", ""},
		"vendored":                 {".", tree{"go.mod": app, "vendor/modules.txt": "# dep"}, "", "./...", ""},
		"vendored for a member":    {".", tree{"go.work": "use .", "go.mod": app, "vendor/modules.txt": "# dep"}, listed(""), "./...", ""},
		"a vendored workspace":     {".", tree{"go.work": "use .", "go.mod": app, "vendor/modules.txt": "## workspace\n"}, "", "./...", ""},
		"a workspace":              {".", workspace, listed(""), "./... ./x/a/... './x/$b/...'", "--workdir: y."},
		"within a member":          {"x/a/p", workspace, listed(""), "./...", ""},
		"a module it does not use": {"y", workspace, bare, "./...", "GOWORK=off"},
		"a replacement outside":    {".", tree{"go.mod": app + "replace dep.test/a => ../a\n"}, bare, "./...", "dep.test/a is replaced by ../a, which is outside"},
		"a replacement inside":     {"b", tree{"b/go.mod": app + "replace dep.test/a => ../a\nreplace unused.test/u => /u\n"}, bare, "./...", ""},
		"a member outside":         {".", tree{"go.work": "use ../a"}, "", "./...", "go.work uses ../a"},
	} {
		recipe, err := plan(t, c.dir, c.head, nil)
		testbed.Must(t, err)
		if equal(t, name+": detected", recipe != nil, c.patterns != ""); recipe == nil {
			continue
		}
		equal(t, name, []string{recipe.Install.Command, recipe.Test.Command}, []string{c.install, "go test -json " + c.patterns})
		said := strings.Join(slices.Concat(recipe.Install.Obstacles, recipe.Warnings), " ")
		if off := recipe.Guest.Env["GOWORK"]; off != "" {
			said += "GOWORK=" + off
		}
		if !strings.Contains(said, c.says) || (c.says == "" && said != "") {
			t.Errorf("%s: says %q, want %q", name, said, c.says)
		}
	}
}

func TestOnlyModulesWithTestsAreOmitted(t *testing.T) {
	isolate(t)
	head := tree{"go.mod": app, "a/go.mod": "", "a/deep/x_test.go": "", "tools/go.mod": "", "tools0/x_test.go": "", "testdata/go.mod": "", "testdata/x_test.go": ""}
	recipe, err := plan(t, ".", head, nil)
	testbed.Must(t, err)
	equal(t, "omitted", recipe.Test.Omits, []string{"a"})
}

func TestImports(t *testing.T) {
	isolate(t)
	file := func(names ...string) string {
		return "package p\nimport (\n\"" + strings.Join(names, "\"\n\"") + "\"\n)\nfunc broken("
	}
	head := tree{
		"go.mod": strings.Replace(app, "1.21", "1.16", 1) + "replace local.test/l v1.0.0 => ./_l\n", "_l/go.mod": "", "apart/go.mod": "",
		"a.go":                   "\ufeff" + strings.ReplaceAll(file("fmt", "dep.test/a", "dep.test/a/internal/i", "local.test/l", "app.test/app/apart"), "\n", "\r\n"),
		"hostile.go":             file("-toolexec=x", "all", "std", "net/...", "a...b", "./x", "/etc", "a b", "a'b", `a\nb`, "a@v1", "$(x)"),
		"sub/a_test.go":          file("os", "app.test/app/sub/testdata/used"),
		"sub/tagged.go":          "//go:build slow\n\n" + file("tagged.test/t"),
		"a_windows.go":           file("windows.test/w"),
		"gen.go":                 "//go:build ignore\n\n" + file("no.test/ignored"),
		"_l/l.go":                file("C"),
		"_l/l_test.go":           file("no.test/untested"),
		"apart/a.go":             file("no.test/apart"),
		"testdata/a.go":          file("no.test/data"),
		"vendor/v/v.go":          file("no.test/vendor"),
		"unreadable.go":          "\x00",
		"sub/testdata/used/a.go": file("sort"),
	}
	planned := func(dir string) *ecosystem.Recipe {
		recipe, err := plan(t, dir, head, nil)
		testbed.Must(t, err)
		return recipe
	}
	words := func(dir, name string) string {
		return strings.Join(strings.Fields(string(planned(dir).Guest.Files[name])), " ")
	}
	equal(t, "to download", words(".", "imports"), "app.test/app/apart dep.test/a dep.test/a/internal/i fmt os runtime/cgo sort syscall tagged.test/t windows.test/w")
	equal(t, "to compile", words(".", "compile"), "app.test/app/apart dep.test/a fmt os runtime/cgo sort syscall testing")
	equal(t, "in a folder", words("sub", "compile"), "os sort testing")
	inputs, err := planned("sub").Reuse.Inputs(t.Context())
	testbed.Must(t, err)
	equal(t, "inputs", inputs, []string{"sub/go.mod", "go.mod", "go.sum", "_l/go.mod", "_l/go.sum"})

	head["link"], head["b.go"] = "elsewhere", file("app.test/app/link/p")
	if recipe := planned("."); recipe.Reuse != nil || !strings.Contains(recipe.Install.Command, "-test ./...") {
		t.Errorf("with imports that could not be followed, the install is %q and may be kept", recipe.Install.Command)
	}

	head = tree{"go.mod": app, "a.go": file("dep.test/a", "absent.test/a"), "vendor/modules.txt": "", "vendor/dep.test/a/a.go": file("io"), "vendor/dep.test/b/b.go": file("net")}
	equal(t, "vendored", words(".", "compile"), "io")
	equal(t, "its install", planned(".").Install.Command, "go version")
}

func TestBadFiles(t *testing.T) {
	for want, head := range map[string]tree{
		"go.mod: line 4: usage: require":        {"go.mod": app + "require x\n"},
		"go.mod: it has merge conflict markers": {"go.mod": app + "require (\n<<<<<<< HEAD\n=======\n>>>>>>> b\n)\n"},
		"go.work: it uses more than the limit":  {"go.work": strings.Repeat("use ./a\n", maxMembers+1)},
	} {
		if _, err := plan(t, ".", head, nil); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyTheBaseVouches(t *testing.T) {
	isolate(t)
	base := tree{"go.mod": app + "require in.test/l v1.0.0\nreplace in.test/l => ./l\nreplace dep.test/a => fork.test/a v1.0.0\n", "go.sum": "deep.test/d v1.0.0/go.mod h1:x\r\n"}
	recipe, err := plan(t, ".", tree{"go.mod": app + "require new.test/n v1.0.0\n", "go.sum": "new.test/n v1.0.0 h1:x\n"}, base)
	testbed.Must(t, err)
	equal(t, "uses", slices.Sorted(maps.Keys(recipe.Mirror.BaseUses)), []string{"deep.test/d", "dep.test/a", "fork.test/a", sumDBName})
	equal(t, "packages", recipe.Install.Packages, 2)
}

func TestToolchain(t *testing.T) {
	isolate(t)
	t.Setenv("GOSUMDB", "sum.test")
	for lines, want := range map[string]string{
		"go 1.22.3": "local", "go 1.22\ntoolchain go1.30.0": "local", "go 1.22.4": "go1.22.4", "go 1.23": "go1.23.0", "go 1.23rc1": "go1.23rc1",
		"go 1.23\ntoolchain go1.24.2": "go1.24.2", "go 1.23\ntoolchain go1.24.2-custom": "go1.23.0", "go 1.23\ntoolchain go1.21.0": "go1.23.0",
	} {
		recipe, err := plan(t, ".", tree{"go.mod": lines}, nil)
		testbed.Must(t, err)
		equal(t, lines, recipe.Guest.Env["GOTOOLCHAIN"], want)
	}
}

func TestExplain(t *testing.T) {
	for output, want := range map[string]string{
		"go: dep.test/a@v1.0.0 requires go >= 1.30 (running go 1.22.3; GOTOOLCHAIN=local)": "the project needs Go 1.30, have 1.22.3",
		`cgo: C compiler "gcc" not found: exec`:                                            "cgo needs gcc",
		"go: x.test/tool@latest: module lookup disabled by GOPROXY=off":                    "a command needs a module",
		"    a_test.go:3: module lookup disabled by GOPROXY=off":                           "",
		"a.go:3:8: missing go.sum entry for module providing package dep.test/a":           "",
	} {
		if got := explain("before\n"+output, ""); !strings.HasPrefix(got, want) || (want == "" && got != "") {
			t.Errorf("%s: got %q, want %q", output, got, want)
		}
	}
}

func FuzzLayout(f *testing.F) {
	f.Add("use .\nuse ../a\nreplace a => ./b", app+"replace dep.test/a => ../a\n", "a v1 h1:x")
	f.Fuzz(func(t *testing.T, work, mod, sum string) {
		files := tree{"go.work": work, "go.mod": mod, "go.sum": sum}
		l, err := readLayout(t.Context(), files, ".")
		if err == nil {
			_, err = l.uses(t.Context(), files)
		}
		if _, named := errors.AsType[*ecosystem.FileError](err); err != nil && !named {
			t.Errorf("an error that names no file: %v", err)
		}
	})
}
