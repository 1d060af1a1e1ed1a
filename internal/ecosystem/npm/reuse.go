package npm

import (
	_ "embed"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

//go:embed update.js
var updateScript []byte

// reusable is for a project with a lockfile, whose install command is settled.
func reusable(recipe *ecosystem.Recipe, project ecosystem.Project, root string, packages []installed) {
	node.Reusable(recipe, project, root, locked(packages))
	recipe.Reuse.Discard = []string{".npm"}
	// npm would not notice a change in a local package that has no digest.
	if slices.ContainsFunc(packages, func(p installed) bool { return strings.HasPrefix(p.Resolved, "file:") }) {
		return
	}
	node.AddFile(recipe, "update.js", updateScript)
	// npm trusts its own list of what is installed only while no folder is newer.
	recipe.Reuse.Update = strings.Replace(recipe.Install, "npm ci",
		`touch -c node_modules/.package-lock.json && NODE_OPTIONS="$NODE_OPTIONS -r `+ecosystem.ToolDir+`/update.js" npm ci`, 1)
}
