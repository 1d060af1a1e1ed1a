package image

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/plain"
	"cordon/internal/testbed"
)

// layouts lets a script make installations. `node DIR` makes one whose program
// prints v7.0.0; `manager FILE ANSWER` makes a program that leaves the mark $HOME/ran
// holding its working folder, and prints the answer.
const layouts = `
program() { mkdir -p "$(dirname "$1")"; echo "int system(const char *); int main(void) { return system(\"$2\"); }" | gcc -xc - -o "$1"; }
manager() { program "$1" "pwd -P >$HOME/ran; echo $2"; }
node() {
	program $1/bin/node "echo v7.0.0"
	mkdir -p $1/include/node $1/lib/node_modules/npm/bin $1/etc; touch $1/lib/node_modules/npm/bin/npm-cli.js
	printf '#define NODE_%s_VERSION %s\r\n' MAJOR 22 MINOR 3 PATCH 1 >$1/include/node/node_version.h
}
goroot() { program $1/bin/go "echo go1.7"; mkdir -p $1/pkg/tool $1/src; printf 'go1.25rc1\ntime 2025\n' >$1/VERSION; }
link() { mkdir -p "$(dirname "$2")"; ln -s "$HOME/$1" "$2"; }
`

func TestToolchainLayouts(t *testing.T) {
	const nodeParts, goParts = "n/bin/node n/include/node n/lib/node_modules/npm", "g/bin/go g/pkg/tool g/src g/VERSION"
	for name, c := range map[string]struct {
		script, path   string
		shown, version string
		ran            bool
	}{
		"tool cache": {"node n", "n/bin", nodeParts, "22.3.1", false},
		"nvm, a clone": {"node .nvm/n; mkdir .nvm/.git", ".nvm/n/bin",
			".nvm/n/bin/node .nvm/n/include/node .nvm/n/lib/node_modules/npm", "22.3.1", false},
		"fnm, a linked folder":  {"node n; link n shell", "shell/bin", nodeParts, "22.3.1", false},
		"a linked bin":          {"node n; link n/bin bin", "bin", nodeParts, "22.3.1", false},
		"a home kept in git":    {"node n; mkdir .git", "n/bin", nodeParts, "22.3.1", false},
		"volta":                 {"node n; manager v/bin/volta-shim $HOME/n/bin/node; link v/bin/volta-shim v/bin/node", "v/bin", nodeParts, "22.3.1", true},
		"a shim named node":     {"node n; manager shims/node $HOME/n/bin/node", "shims", nodeParts, "22.3.1", true},
		"a shim with no node":   {"node n; manager shims/node unset", "shims:n/bin", nodeParts, "22.3.1", true},
		"a lone program":        {"node n; mv n/bin bin", "bin", "bin/node", "7.0.0", false},
		"go":                    {"goroot g", "g/bin", goParts, "1.25rc1", false},
		"go behind mise":        {"goroot g; manager bin/mise $HOME/g; link bin/mise shims/go", "shims", goParts, "1.25rc1", true},
		"go spread over a home": {"goroot .", "bin", "", "", false},
		"a checkout's program":  {"node n; mkdir -p pr/.git; manager pr/bin/node v1.0.0", "pr/bin:n/bin", nodeParts, "22.3.1", false},
		"a link to a checkout":  {"mkdir -p pr/.git; manager pr/x v1.0.0; link pr/x bin/node", "bin", "", "", false},
		"a package's program":   {"manager node_modules/.bin/node v1.0.0", "node_modules/.bin", "", "", false},
		"a part linked to home": {"node n; rm -r n/include; link . n/include/node", "n/bin", "n/bin/node n/lib/node_modules/npm", "7.0.0", false},
	} {
		t.Run(name, func(t *testing.T) {
			home, err := filepath.EvalSymlinks(t.TempDir())
			testbed.Must(t, err)
			t.Setenv("HOME", home)
			t.Chdir(home)
			if output, err := exec.Command("sh", "-ec", layouts+c.script).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			t.Setenv("PATH", home+"/"+strings.ReplaceAll(c.path, ":", ":"+home+"/"))
			img, err := Base()
			testbed.Must(t, err)
			var shown []string
			for _, b := range img.Root.Binds {
				if plain.Within(b.Host, home) {
					shown = append(shown, strings.TrimPrefix(b.Host, home+"/"))
				}
			}
			if version := img.Versions["node"] + img.Versions["go"]; !slices.Equal(shown, strings.Fields(c.shown)) || version != c.version {
				t.Errorf("shown %q at version %q, want %q at %q", shown, version, c.shown, c.version)
			}
			if where, err := os.ReadFile("ran"); (err == nil) != c.ran || (c.ran && string(where) != "/\n") {
				t.Errorf("the manager ran in %q (%v); should have run: %v", where, err, c.ran)
			}
		})
	}
}
