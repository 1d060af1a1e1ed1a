package node

import (
	"context"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/ecosystem/workflow"
)

var headerVersion = regexp.MustCompile(`(?m)^#define NODE_(?:MAJOR|MINOR|PATCH)_VERSION +(\d+)`)

// nodeJS lists the versions besides the one on PATH, which every sandbox has.
var nodeJS = &ecosystem.Toolchain{Name: "node", Conda: "nodejs", Installed: toolchain.Installations(
	func() []string { return nil },
	append(toolchain.Managed("node", "nodejs"), "~/.nvm/versions/node/*", "$NVM_DIR/versions/node/*", "~/.nodenv/versions/*",
		"~/.volta/tools/image/node/*", "~/.local/share/fnm/node-versions/*/installation", "$RUNNER_TOOL_CACHE/node/*/*"),
	func(prefix string) ecosystem.Installation {
		return ecosystem.Installation{
			Version: toolchain.VersionIn(filepath.Join(prefix, "include/node/node_version.h"), headerVersion),
			Parts:   []string{"bin/node", "include/node", "lib/node_modules/npm"}, Objects: []string{"bin/node"},
			Links: map[string]string{"bin/npm": "../lib/node_modules/npm/bin/npm-cli.js", "bin/npx": "../lib/node_modules/npm/bin/npx-cli.js"},
		}
	},
)}

var nodePins = toolchain.Pins{Files: []string{".nvmrc", ".node-version"}, Tools: []string{"node", "nodejs"}}

// useNode gives the sandbox the Node.js that the project asks for, if that is not the one on PATH.
func useNode(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string) error {
	need, err := nodeNeed(ctx, project, root)
	if err := recipe.Tolerate(err, "The version of Node.js was not read"); err != nil {
		return err
	}
	have, onPath := project.Versions["node"], project.Prefixes["node"] != ""
	npm, _ := exec.LookPath("npm")
	npm, _ = filepath.EvalSymlinks(npm)
	noteNpm(project, filepath.Join(npm, "../.."))
	if onPath && (len(need.Fits) == 0 || need.Fits[0](have)) {
		recipe.Choose("node", have, toolchain.ThisMachine)
		return nil
	}
	// The one on PATH is as good as any other that merely will do.
	if onPath && len(need.Fits) > 1 && need.Fits[1](have) {
		need.Fits = need.Fits[:1]
	}
	need.Exact = onPath
	got, err := project.Use(ctx, recipe, need)
	if err == nil {
		noteNpm(project, filepath.Join(got.HostPrefix, "lib/node_modules/npm"))
	}
	if err != nil && onPath {
		recipe.Choose("node", have, toolchain.ThisMachine)
		recipe.Warn("%s asks for Node.js %.60s, and the check used %s: %v.", need.From, need.Wanted, have, err)
	} else if err != nil {
		recipe.Install.Obstruct(ecosystem.InstallToolchain, "this is a Node.js project, and %v", err)
	}
	return nil
}

var manifestVersion = regexp.MustCompile(`"version": *"([^"]+)"`)

// noteNpm tells the project of the npm in a folder of the host. An image has its own.
func noteNpm(project ecosystem.Project, folder string) {
	if project.Provide != nil && project.Versions != nil && filepath.IsAbs(folder) {
		project.Versions["npm"] = toolchain.VersionIn(filepath.Join(folder, "package.json"), manifestVersion)
	}
}

// managerNeeds is the Node.js without which the newest managers do not start.
var managerNeeds = []struct{ manager, from, node string }{{"npm", ">=12", "^22.22.2 || ^24.15.0 || >=26"}, {"pnpm", "^11", ">=22.13"}}

func nodeNeed(ctx context.Context, project ecosystem.Project, root string) (ecosystem.Need, error) {
	pin, from, err := nodePins.Read(ctx, project)
	need := toolchain.Pinned(nodeJS, pin, from, 1)
	if len(need.Fits) > 0 || err != nil {
		return need, err
	}
	manifest, err := ReadManifest(ctx, project.Head, root)
	if manifest == nil {
		return need, err
	}
	engines := Field[string](manifest.Fields["engines"], "node")
	for _, m := range managerNeeds {
		if pin, have := manifest.Manager, project.Versions["node"]; pin.Name == m.manager && Satisfies(pin.Version, m.from) && !Satisfies(have, m.node) && (engines == "" || Satisfies(have, engines)) {
			engines = m.node
		}
	}
	satisfies := func(version string) bool { return Satisfies(version, engines) }
	if len(engines) > 200 || !firstVersion.MatchString(engines) {
		satisfies = func(string) bool { return true }
	}
	// A library's engines are for its users. Its tests may need what CI has, which is newer.
	tested := toolchain.Tested(nodeJS, workflow.Steps(ctx, project), "node-version", 1)
	if have := project.Versions["node"]; satisfies(have) && len(tested.Fits) > 0 && toolchain.Compare(have, tested.Wanted) < 0 && !tested.Fits[0](have) {
		return tested, nil
	}
	if firstVersion.MatchString(engines) && len(engines) <= 200 {
		need.Wanted, need.From = engines, path.Join(root, "package.json")
		need.Fits, need.Prefer = []func(string) bool{satisfies}, toolchain.Line(engines, 1)
	}
	return need, nil
}
