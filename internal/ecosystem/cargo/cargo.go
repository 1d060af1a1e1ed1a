// Package cargo plans the check of a Rust project, and serves it a sparse registry. It trusts the host's
// settings to say where crates come from, the base to say which of them the host's tokens may fetch,
// and the pull request with no more than choosing what the sandbox runs.
package cargo

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/workflow"
	"cordon/internal/plain"
	"cordon/internal/sandbox/wire"
)

// Ecosystem describes Rust.
var Ecosystem = &ecosystem.Ecosystem{
	Name: "cargo", Manifest: "Cargo.toml", Claim: claim, Managers: []ecosystem.Planner{Plan},
	Triggers: triggers, Popular: popular,
	InstallReads: installReads,
	OSV:          "crates.io", Versions: ecosystem.SemVer,
	Tests:       ecosystem.TestFiles{Name: regexp.MustCompile(`^(?:.*_)?tests?\.rs$`), Source: regexp.MustCompile(`\.rs$`), Inline: true},
	MissingTool: regexp.MustCompile("linker `([\\w.+-]{1,40})` not found|is `([\\w.+-]{1,40})` not installed\\?"),
	CAVariable:  "CARGO_HTTP_CAINFO", FileVariables: []string{"CARGO_HOME"},
	HostRegistry: hostRegistry, RegistryFiles: registryFiles,
}

var installReads = regexp.MustCompile(`(?:^|/)(?:Cargo\.(?:toml|lock)|\.cargo/config(?:\.toml)?)$`)

func claim(_ context.Context, project ecosystem.Project) (ecosystem.Claim, error) {
	if project.Has("Cargo.toml") {
		return ecosystem.Conventional, nil
	}
	return ecosystem.NoClaim, nil
}

const home = ecosystem.ToolDir + "/cargo"

// Plan takes a folder with a Cargo.toml.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	if !project.Has("Cargo.toml") {
		return nil, nil
	}
	w, err := readWorkspace(ctx, project)
	if err != nil {
		return nil, err
	}
	recipe := &ecosystem.Recipe{
		Manager: "cargo",
		// Incremental builds only cost time where nothing is built twice.
		Guest:   ecosystem.Guest{Env: map[string]string{"CARGO_HOME": home, "CARGO_NET_OFFLINE": "true", "CARGO_INCREMENTAL": "0", "CARGO_TERM_COLOR": "never"}},
		Install: ecosystem.Install{Command: "cargo fetch", Env: map[string]string{"CARGO_NET_OFFLINE": "false", "CARGO_NET_RETRY": "0"}},
	}
	w.host = project.Require(ctx, recipe, w.need(ctx, recipe)).HostPrefix
	w.planTests(ctx, recipe)
	for _, d := range w.dependencies(nil) {
		recipe.Install.Packages++
		if strings.HasPrefix(d.Source, "git+") {
			recipe.Install.Obstruct(ecosystem.AllowItsHost, "the crate %.100q comes from git, and only registries are in reach", d.Name)
		}
	}
	if w.lockfile == "" {
		recipe.Warn("There is no Cargo.lock, so the versions installed may drift from one check to the next.")
	}
	if err := w.planMirror(ctx, recipe); err != nil {
		return nil, err
	}
	w.reusable(recipe)
	return recipe, nil
}

func (w *workspace) planTests(ctx context.Context, recipe *ecosystem.Recipe) {
	test := &recipe.Test
	test.Command = "cargo test --no-fail-fast"
	if own := w.manifests[w.Dir].Workspace; own != nil && own.Default == nil {
		test.Command += " --workspace"
	}
	// Where CI never tests without some features, the tests may not even compile without them.
	var features []string
	for _, step := range workflow.Steps(ctx, w.Project) {
		for _, words := range step.Commands {
			if len(words) > 1 && words[0] == "cargo" && slices.Contains(words[1:min(3, len(words))], "test") {
				features, test.From = append(features, featureFlags.FindString(strings.Join(words, " "))), cmp.Or(test.From, step.File)
			}
		}
	}
	if len(features) == 0 || slices.Contains(features, "") {
		test.From = ""
	} else {
		test.Command += features[0]
	}
	test.Reconfigured = func(ctx context.Context, before ecosystem.Tree) (changed []string) {
		for _, name := range []string{".cargo/config.toml", ".cargo/config"} { // It can name a program to run in each test's place.
			file := path.Join(w.root, name)
			now, _ := w.Head.ReadFile(ctx, file, maxManifest)
			then, _ := before.ReadFile(ctx, file, maxManifest)
			if !bytes.Equal(now, then) {
				changed = append(changed, file)
			}
		}
		return changed
	}
}

var featureFlags = regexp.MustCompile(` --all-features\b| --features[= ][\w,/-]+`)

//go:embed seal.sh
var sealScript []byte

// reusable lets the install be kept. Cargo reads no manifest whose targets are missing, so empty files stand for them.
func (w *workspace) reusable(recipe *ecosystem.Recipe) {
	const list, made = ecosystem.ToolDir + "/targets", ecosystem.ToolDir + "/made"
	recipe.Guest.Files["targets"] = []byte(strings.Join(w.targets(), "\n") + "\n")
	recipe.Install.Setup = fmt.Sprintf(`: >%[2]s; while IFS= read -r f; do test -z "$f" || test -e "$f" || { mkdir -p "${f%%/*}" && : >"$f" && echo "$f" >>%[2]s; }; done <%[1]s`, list, made)
	recipe.Install.Cleanup = `while IFS= read -r f; do rm -f "$f"; done <` + made
	recipe.Reuse = &ecosystem.Reuse{Inputs: func(context.Context) ([]string, error) {
		return slices.DeleteFunc(slices.Clone(w.Paths), func(file string) bool { return !installReads.MatchString(file) }), nil
	}}
	if !slices.ContainsFunc(w.Paths, func(file string) bool { return plain.Within(file, path.Join(w.root, "target")) }) {
		recipe.Guest.Files["seal.sh"] = sealScript
		root := path.Join(wire.Workspace, w.root)
		recipe.Reuse.Caches = &ecosystem.Caches{
			Folders: []string{root + "/target"}, Seal: "cd " + ecosystem.Quote(root) + " && sh " + ecosystem.ToolDir + "/seal.sh", HoldsBuilds: true,
		}
	}
}
