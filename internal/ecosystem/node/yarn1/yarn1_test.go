package yarn1

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
	"cordon/internal/testbed"
)

type tree struct{ testbed.Files }

func (t *tree) Has(path string) bool { return t.Files[path] != "" }

func (t *tree) ReadFile(_ context.Context, path string, _ int64) ([]byte, error) {
	if !t.Has(path) {
		return nil, fs.ErrNotExist
	}
	return []byte(t.Files[path]), nil
}

const commit = "0123456789abcdef0123456789abcdef01234567"

var project = testbed.Files{"package.json": `{"scripts":{"test":"x"}}`, "yarn.lock": `# yarn lockfile v1

"@s/a@^1", "@s/a@>= 1 < 2":
  version "1.0.0"
  resolved "https://one.invalid/npm/@s/a/-/a-1.0.0.tgz?key=secret#abc"
  integrity sha512-kept
  dependencies:
    version "^9"

"alias@npm:real@2":
  version "2.0.0"
  resolved "https://one.invalid/real/-/real-2.0.0.tgz"

replaced@1:
  version "3.0.0"
  resolved "https://one.invalid/other/-/other-3.0.0.tgz"

"local@file:./local":
  version "1.0.0"

"archive@o/r":
  version "1.0.0"
  resolved "https://codeload.github.com/o/r/tar.gz/` + commit + `"
  integrity sha512-dropped
`}

func plan(t *testing.T, changes testbed.Files) (*ecosystem.Recipe, error) {
	head := project.With(changes)
	return Plan(t.Context(), ecosystem.Project{
		Head: &tree{head}, Base: &tree{project}, Dir: ".", Paths: slices.Sorted(maps.Keys(head)), Prefixes: map[string]string{"node": "/node"},
	})
}

func TestLockfileIsRedirectedHoweverSaved(t *testing.T) {
	for _, text := range []string{project["yarn.lock"], "\ufeff" + strings.ReplaceAll(project["yarn.lock"], "\n", "\r\n\r\n")} {
		recipe, err := plan(t, testbed.Files{"yarn.lock": text})
		testbed.Must(t, err)
		all := string(slices.Concat(slices.Collect(maps.Values(recipe.Guest.Files))...))
		testbed.Contains(t, all, node.MirrorURL+`npm/@s/a/-/a-1.0.0.tgz#abc"`, "sha512-kept", node.MirrorURL+`real/-/real-2.0.0.tgz"`, "file:/opt/cordon/"+commit+".tgz")
		if strings.Contains(all, "one.invalid") || strings.Contains(all, "sha512-dropped") {
			t.Error(all)
		}
		if uses := recipe.Mirror.BaseUses; !uses["@s/a"] || !uses["real"] || !uses["other"] || uses["alias"] || uses["local"] {
			t.Errorf("the base uses %v", uses)
		}
		if recipe.Install.Packages != 5 || len(recipe.Install.Git) != 1 || len(recipe.Install.Obstacles)+len(recipe.Warnings) > 0 {
			t.Errorf("%d packages, git %v, %v, %v", recipe.Install.Packages, recipe.Install.Git, recipe.Install.Obstacles, recipe.Warnings)
		}
	}
}

func TestWhichYarn(t *testing.T) {
	for _, c := range []struct {
		changes testbed.Files
		want    string
	}{
		{nil, " yarn 1 "},
		{testbed.Files{"package.json": `{"packageManager":"yarn@1.22.19+sha1.ab"}`}, " yarn 1.22.19 sha1.ab"},
		{testbed.Files{".yarnrc": "\ufeff# note\r\nyarn-path \".yarn/releases/yarn-1.21.1.js\"\r\n"}, " yarn 1.21.1 "},
		{testbed.Files{"package.json": `{"packageManager":"yarn@4.1.0"}`}, ""},
		{testbed.Files{"yarn.lock": "__metadata:\n  version: 8\n"}, ""},
		{testbed.Files{"yarn.lock": ""}, ""},
	} {
		recipe, err := plan(t, c.changes)
		if err != nil || (recipe == nil) != (c.want == "") || (recipe != nil && !strings.Contains(recipe.Install.Setup, c.want)) {
			t.Errorf("%v: %+v, %v", c.changes, recipe, err)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	const conflict = "<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> other\n"
	for _, c := range [][3]string{
		{"yarn.lock", project["yarn.lock"] + conflict, "conflict markers"},
		{".yarnrc", conflict, "conflict markers"},
		{"yarn.lock", "a@1:\n  version \"1\n", "line 2"},
		{"yarn.lock", strings.Repeat("\n", maxLines), "limit"},
	} {
		if _, err := plan(t, testbed.Files{c[0]: c[1]}); err == nil || !strings.HasPrefix(err.Error(), c[0]) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: %v, want %q", c[0], err, c[2])
		}
	}
}

func TestBareAddressIsNamedAtOnce(t *testing.T) {
	recipe, err := plan(t, testbed.Files{"yarn.lock": "a@1:\n  version \"1.0.0\"\n  resolved \"https://two.invalid/a.tgz\"\n"})
	testbed.Must(t, err)
	testbed.Contains(t, strings.Join(recipe.Install.Obstacles, "\n"), "a comes from https://two.invalid/a.tgz")
}

func TestSettingsChangeTheTest(t *testing.T) {
	base := testbed.Files{".yarnrc.yml": "plugins: [{path: p.cjs}]", "p.cjs": "1"}
	for file, want := range map[string]bool{".yarnrc": true, ".yarnrc.yml": true, ".npmrc": true, ".env.yarn": true, "p.cjs": true, "index.js": false} {
		recipe, err := plan(t, base.With(testbed.Files{file: "scriptShell: /bin/true"}))
		testbed.Must(t, err)
		if changed, err := recipe.Test.Changed(t.Context(), &tree{project.With(base)}, recipe.Test.Command); changed != want || err != nil {
			t.Errorf("%s: %v, %v", file, changed, err)
		}
	}
}

func FuzzLockfile(f *testing.F) {
	f.Add(project["yarn.lock"])
	f.Fuzz(func(t *testing.T, text string) {
		recipe, err := plan(t, testbed.Files{"yarn.lock": text})
		if err == nil && recipe != nil && recipe.Install.Packages > strings.Count(text, ":") {
			t.Errorf("%d packages", recipe.Install.Packages)
		}
	})
}
