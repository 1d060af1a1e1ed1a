package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/check/audit"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/treetest"
	"cordon/internal/testbed"
)

func recipeOf(t *testing.T, files testbed.Files) *ecosystem.Recipe {
	t.Helper()
	project := ecosystem.Project{Head: &treetest.Tree{Files: files}, Dir: ".", Paths: slices.Sorted(maps.Keys(files))}
	recipe, err := catalog.Detect(t.Context(), project, "")
	testbed.Must(t, err)
	return recipe
}

// changes has a line for each dependency that is not unchanged, or for all if base is nil.
func changes(t *testing.T, head, base testbed.Files) (lines []string) {
	t.Helper()
	var sides [2]audit.Side
	for i, files := range []testbed.Files{head, base} {
		if files != nil {
			recipe := recipeOf(t, files)
			inventory := recipe.Inventory
			list, err := inventory.List(t.Context(), nil)
			testbed.Must(t, err)
			sides[i] = audit.Side{Ecosystem: recipe.Ecosystem.Name, File: inventory.File, Format: inventory.Format, Dependencies: list}
		}
	}
	for _, d := range audit.Merge(audit.Compare(sides[0], sides[1])) {
		line := fmt.Sprint(d.Name, "@", d.Version, map[bool]string{true: " direct"}[d.Direct], map[bool]string{false: " foreign"}[audit.Pending(d)])
		if base == nil {
			lines = append(lines, line)
		} else if d.Change != "unchanged" || d.Flags != nil {
			lines = append(lines, fmt.Sprint(d.Name, "@", d.Version, " ", d.Change, " ", d.Previous, d.Flags))
		}
	}
	slices.Sort(lines)
	return lines
}

func wantLines(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var manifests = testbed.Files{
	"package.json":   `{"workspaces":["m"],"dependencies":{"alias":"npm:a@^1","member":"*","near":"link:../near"}}`,
	"m/package.json": `{"name":"member","devDependencies":{"b":"^1"}}`,
}

// lockfiles all say the same of manifests: a needs a later b, and a package for macOS.
var lockfiles = map[string]testbed.Files{
	"npm 3": {"package-lock.json": `{"packages":{"":{},"m":{},"node_modules/member":{"link":true},
		"node_modules/alias":{"name":"a","version":"1.0.0","integrity":"sha512-AAA"},"node_modules/b":{"version":"1.0.0"},
		"node_modules/alias/node_modules/b":{"version":"1.5.0"},"node_modules/mac":{"version":"1.0.0","optional":true,"os":["darwin"]}}}`},
	"npm 1": {"package-lock.json": `{"dependencies":{"member":{"version":"file:m"},"b":{"version":"1.0.0"},"mac":{"version":"1.0.0"},
		"alias":{"version":"npm:a@1.0.0","integrity":"sha512-AAA","dependencies":{"b":{"version":"1.5.0"}}}}}`},
	"pnpm": {"pnpm-lock.yaml": `lockfileVersion: '9.0'
importers:
  .: {dependencies: {alias: {version: a@1.0.0(b@1.5.0)}}}
  m: {devDependencies: {b: {version: 1.0.0}}}
packages:
  a@1.0.0: {resolution: {integrity: sha512-AAA}}
  b@1.0.0: {}
  b@1.5.0: {}
  mac@1.0.0: {os: [darwin]}
`},
	"Yarn 1": {"yarn.lock": `"alias@npm:a@^1":
  version "1.0.0"
  integrity sha512-AAA
b@^1, b@~1.0:
  version "1.0.0"
b@^1.5:
  version "1.5.0"
mac@1:
  version "1.0.0"
`},
	"modern Yarn": {"yarn.lock": `__metadata: {version: 8}
"alias@npm:a@^1": {resolution: "a@npm:1.0.0", checksum: 10c0/AAA}
"b@npm:^1": {resolution: "b@npm:1.0.0"}
"b@npm:^1.5": {resolution: "b@npm:1.5.0"}
"mac@npm:1": {resolution: "mac@npm:1.0.0", conditions: os=darwin}
"member@workspace:m": {resolution: "member@workspace:m"}
`},
}

func replaced(files testbed.Files, pairs ...string) testbed.Files {
	edited := testbed.Files{}
	for name, text := range files {
		edited[name] = strings.NewReplacer(pairs...).Replace(text)
	}
	return edited
}

func TestEveryLockfileGivesTheSameInventory(t *testing.T) {
	for name, lock := range lockfiles {
		project := manifests.With(lock)
		wantLines(t, name, changes(t, replaced(project, "\n", "\r\n"), nil), "a@1.0.0 direct", "b@1.0.0 direct", "b@1.5.0", "mac@1.0.0", "near@link:../near direct foreign")
		wantLines(t, name+" after another manager", changes(t, project, manifests.With(lockfiles["pnpm"])))
		wantLines(t, name+" edited", changes(t, replaced(project, "AAA", "BBB", "1.5.0", "1.6.0", "mac", "win"), project),
			"a@1.0.0 changed [] [digest_changed]", "b@1.6.0 changed [1.5.0] []", "mac@1.0.0 removed [] []", "win@1.0.0 added [] []")
	}
}

func TestFlags(t *testing.T) {
	const usual = `"resolved":"https://r.test/a/-/a-1.0.0.tgz","integrity":"sha512-A"`
	project := func(fields string) testbed.Files {
		return testbed.Files{"package.json": "{}", "package-lock.json": `{"packages":{"node_modules/a":{"version":"1.0.0",` + fields + `}}}`}
	}
	for fields, want := range map[string]string{
		`"integrity":"sha512-A sha1-B"`:                    "",
		usual + `,"hasInstallScript":true`:                 "unchanged [] [new_install_script]",
		`"integrity":"sha1-B"`:                             "changed [] [digest_changed]",
		`"integrity":""`:                                   "changed [] [digest_changed]",
		strings.Replace(usual, "r.test", "evil.test", 1):   "changed [] [source_changed]",
		`"integrity":"sha512-A","resolved":"github:o/r#1"`: "changed [] [source_changed]",
	} {
		if got := strings.TrimPrefix(strings.Join(changes(t, project(fields), project(usual)), ""), "a@1.0.0 "); got != want {
			t.Errorf("%s: %q, want %q", fields, got, want)
		}
	}
	for _, source := range []string{"https://r.test/a/-/a-6.6.6.tgz", "https://r.test/b/-/b-1.0.0.tgz", "git+ssh://git@f.test/a.git#1", "file:a.tgz"} {
		wantLines(t, source, changes(t, project(`"resolved":"`+source+`"`), nil), "a@1.0.0 foreign")
	}
}

func TestGoInventory(t *testing.T) {
	project := testbed.Files{
		"go.work": "go 1.22\nuse (\n.\n./m\n)\n",
		"go.mod": "module x.test/top\ngo 1.22\nrequire (\nx.test/a v1.0.0\nx.test/b v1.0.0 // indirect\nx.test/c v1.0.0\nx.test/m v1.0.0\n)\n" +
			"replace x.test/b => x.test/fork v1.1.0\nreplace x.test/c => ./c\n",
		"m/go.mod": "module x.test/m\ngo 1.22\nrequire x.test/a v1.2.0 // indirect\n",
		"go.sum":   "x.test/a v1.2.0 h1:AAA\nx.test/deep v1.0.0 h1:D\nx.test/graph v1.0.0/go.mod h1:G\n",
	}
	wantLines(t, "workspace", changes(t, project, nil), "stdlib@v1.22.0 direct", "x.test/a@v1.2.0 direct", "x.test/c@v1.0.0 direct foreign", "x.test/fork@v1.1.0")
	wantLines(t, "old Go", changes(t, replaced(project, "1.22", "1.16"), project), "stdlib@v1.16.0 changed [v1.22.0] []", "x.test/deep@v1.0.0 added [] []")
	wantLines(t, "edited", changes(t, replaced(project, "AAA", "BBB"), project), "x.test/a@v1.2.0 changed [] [digest_changed]")

	t.Setenv("GOENV", "off")
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOSUMDB", "")
	t.Setenv("GOPRIVATE", "x.test/a")
	t.Setenv("GONOSUMDB", "x.test/b")
	t.Setenv("GONOPROXY", "")
	registry := recipeOf(t, project).Inventory.Registry(t.Context(), nil)
	for name, private := range map[string]bool{"x.test/a/sub": true, "x.test/b": true, "x.test/c": false} {
		if why, err := registry.Private(t.Context(), mirror.Download{Name: name, Version: "v1.0.0"}); err != nil || (why != "") != private {
			t.Errorf("%s: %q, %v", name, why, err)
		}
	}
}

func TestAnotherNameForTheLockfileHidesNothing(t *testing.T) {
	const lock = `{"packages":{"node_modules/a":{"version":"1.0.0","integrity":"sha512-A"}}}`
	base, head := testbed.Files{"package.json": "{}", "package-lock.json": lock}, testbed.Files{"package.json": "{}", "npm-shrinkwrap.json": lock}
	wantLines(t, "renamed", changes(t, head, base))
	wantLines(t, "with no digest", changes(t, replaced(head, "sha512-A", ""), base), "a@1.0.0 changed [] [digest_changed]")
}

func TestOnlyCordonsOwnManagerGoesUnlisted(t *testing.T) {
	recipe := &ecosystem.Recipe{Mirror: &ecosystem.Mirror{Provided: []mirror.Download{{Name: "pnpm", Version: "9"}}}}
	listed := []ecosystem.Dependency{{Name: "a", Version: "1.0.0"}, {Name: "git", Version: "1.0.0", Foreign: "it comes from git"}}
	for downloads, want := range map[string]string{
		"a@1.0.0 pnpm@9.1.0": "", "a@2.0.0 git@1.0.0 pnpm@90.0.0": "a@2.0.0 git@1.0.0 pnpm@90.0.0", "pnpm@9.1.0 pnpm@9.0.0": "pnpm@9.0.0 pnpm@9.1.0",
	} {
		var served []mirror.Download
		for download := range strings.FieldsSeq(downloads) {
			name, version, _ := strings.Cut(download, "@")
			served = append(served, mirror.Download{Name: name, Version: version})
		}
		var got []string
		for _, d := range (&Plan{Recipe: recipe}).Unlisted(listed, served) {
			got = append(got, d.Name+"@"+d.Version)
		}
		wantLines(t, downloads, []string{strings.Join(got, " ")}, want)
	}
}
