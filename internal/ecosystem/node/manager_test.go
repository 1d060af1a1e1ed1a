package node

import (
	"regexp"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
)

func TestManagerAndRoot(t *testing.T) {
	for _, c := range []struct {
		head      *tree
		dir, want string
	}{
		{treeOf("package.json", "{}"), ".", "npm ."},
		{treeOf("package.json", "{}", "package-lock.json", "", "pnpm-lock.yaml", ""), ".", "pnpm ."},
		{treeOf("package.json", `{"packageManager":"yarn@4.0.0"}`, "pnpm-lock.yaml", ""), ".", "yarn ."},
		{treeOf("package.json", `{"devEngines":{"packageManager":{"name":"pnpm"}}}`), ".", "pnpm ."},
		{treeOf(PnpmWorkspace, "packages: [a/*]", "a/b/package.json", "{}"), "a/b", "pnpm ."},
		{treeOf(PnpmWorkspace, "packages: [a/*, '!a/b']", "a/b/package.json", "{}"), "a/b", "npm a/b"},
	} {
		if got, err := Choose(t.Context(), ecosystem.Project{Head: c.head, Dir: c.dir}); err != nil || got.Name+" "+got.Root != c.want {
			t.Errorf("%v: got %s %s, %v", c.head.Files, got.Name, got.Root, err)
		}
	}
}

func TestGitSources(t *testing.T) {
	commit := strings.Repeat("ab", 20)
	for source, want := range map[string]string{
		"github:o/r#":                             "https://github.com/o/r.git",
		"git+ssh://git@github.com/o/r.git#":       "https://github.com/o/r.git",
		"https://codeload.github.com/o/r/tar.gz/": "https://github.com/o/r.git",
		"git@f.test:o/r.git#":                     "ssh://git@f.test/o/r.git",
		"git+https://SECRET@f.test/r#":            "https://f.test/r",
		"https://f.test/r.tgz#":                   "",
		"git+file:///etc#":                        "",
	} {
		if git, ok := GitOf(source + commit); git.URL != want || ok != (want != "") || ok != (git.Commit == commit) {
			t.Errorf("%s: got %+v, %v", source, git, ok)
		}
	}
}

func TestFailuresAreExplainedOnlyOnEvidence(t *testing.T) {
	project := ecosystem.Project{Head: treeOf("package.json", `{"engines":{"node":">=22"}}`), Dir: ".", Versions: map[string]string{"node": "20.1.0"}}
	recipe, err := NewRecipe(t.Context(), project, ".", []Locked{from("r.test", "here-linux-"+Arch)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for output, want := range map[string]string{
		"Error [ERR_UNKNOWN_BUILTIN_MODULE]":                                           "asks for Node.js >=22",
		"Cannot find module @rollup/rollup-linux-" + Arch + "-gnu. npm has a bug":      "incomplete for this platform",
		"Could not locate the bindings file. Tried:\n /w/node_modules/db/build/a.node": "addon of db",
		"Cannot find module 'here-linux-" + Arch + "'":                                 "",
		"AssertionError in /w/node_modules/db/a.js":                                    "",
	} {
		if got := recipe.Explain("test", output); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q: got %q", output, got)
		}
	}
}

// A source from a lockfile never becomes a path or an option for git.
func FuzzGitOf(f *testing.F) {
	for _, seed := range []string{"github:a/b#" + strings.Repeat("a", 40), "git@host.test:a/b.git", "git+file:///x", "-u:x"} {
		f.Add(seed)
	}
	remote := regexp.MustCompile(`^(https?|git|ssh)://`)
	f.Fuzz(func(t *testing.T, source string) {
		if git, ok := GitOf(source); ok && (!remote.MatchString(git.URL) || (git.Commit != "" && len(git.Commit) != 40)) {
			t.Errorf("%q gives %+v", source, git)
		}
	})
}
