package node

import (
	"fmt"
	"regexp"
	"slices"

	"cordon/internal/ecosystem"
)

// Lifecycle lists the project's own scripts that an install runs.
var Lifecycle = []string{"preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"}

// npxCall matches a script's call of a package that npx may have to download. The groups hold the package and its program.
var npxCall = regexp.MustCompile(`(?:^|[\s;&|(])npx(?: +(?:-y|--yes|-q|--quiet))* +((?:@[a-z\d][\w.-]*/)?([a-z\d][\w.-]*)(?:@[\w.^~-]+)?)(?:$|[\s;&|)])`)

// fetchForNpx has the install download, and not run, what the project's scripts will ask npx for.
// The usual case is a guard, such as `npx only-allow pnpm`.
func fetchForNpx(recipe *ecosystem.Recipe, project ecosystem.Project, root string, manifest *Manifest, locked []Locked) {
	var calls [][]string
	for _, name := range slices.Concat(Lifecycle, []string{"pretest", "test", "posttest"}) {
		calls = append(calls, npxCall.FindAllStringSubmatch(manifest.Scripts[name], maxNpxCalls)...)
	}
	for _, call := range calls {
		if slices.ContainsFunc(locked, func(l Locked) bool { return l.Name == call[1] }) {
			continue
		}
		// The program may be that of a dependency with another name. If the download fails, so will the script, and say why.
		fetch := fmt.Sprintf("{ test -e node_modules/.bin/%s || npx --yes --package=%s -c true || true; }", call[2], ecosystem.Quote(call[1]))
		recipe.Install.Cleanup = Then(recipe.Install.Cleanup, InRoot(project, root, fetch))
		recipe.Guest.Env["npm_config_prefer_offline"], recipe.Guest.Env["npm_config_registry"] = "true", MirrorURL
	}
}

const maxNpxCalls = 8

// UsesNpxCache reports whether the later stages may need npm's cache as the install left it.
func UsesNpxCache(recipe *ecosystem.Recipe) bool {
	return recipe.Guest.Env["npm_config_prefer_offline"] != ""
}
