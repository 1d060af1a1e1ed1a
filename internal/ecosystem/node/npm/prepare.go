package npm

import (
	"fmt"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

// hasPrepare succeeds in a folder whose package.json has a prepare script.
const hasPrepare = `node -e 'process.exit(+!(require("./package.json").scripts || {}).prepare)' 2>/dev/null`

// prepareGitDependencies does what npm skips with scripts off: a dependency from
// git is source code until its prepare script has run. Its own dependencies are
// downloaded in the install stage, and it is built and packed in the build stage.
func prepareGitDependencies(recipe *ecosystem.Recipe, packages []installed) {
	var builds string
	seen := map[string]bool{}
	for _, p := range packages {
		git, ok := node.GitOf(p.Resolved)
		if !ok || git.Commit == "" || p.elsewhere {
			continue
		}
		dir, packed := git.Dir(), ecosystem.ToolDir+"/packed-"+git.Commit
		if !seen[dir] {
			seen[dir] = true
			recipe.Install.Cleanup = node.Then(recipe.Install.Cleanup, fmt.Sprintf("(cd %s; ! %s || npm install --ignore-scripts --include=dev --force)", dir, hasPrepare))
			builds = node.Then(builds, fmt.Sprintf("(cd %s; ! %s || { npm rebuild && mkdir %s && npm pack --pack-destination %[3]s; })", dir, hasPrepare, packed))
		}
		builds = node.Then(builds, fmt.Sprintf("{ ! test -d %s || tar -xzf %[1]s/*.tgz --strip-components=1 -C %s; }", packed, ecosystem.Quote("./"+p.location)))
	}
	recipe.Build.Command = node.Then(builds, recipe.Build.Command)
}
