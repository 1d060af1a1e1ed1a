package npm

import (
	_ "embed"
	"slices"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

//go:embed scripts.js
var runScripts []byte

// scriptsCommand changes no package, since runScripts sees to that.
const scriptsCommand = `NODE_OPTIONS="$NODE_OPTIONS -r ` + ecosystem.ToolDir + `/scripts.js" npm install --foreground-scripts`

// deferScripts has the build run what --ignore-scripts left out, if there is any or maybe is.
func deferScripts(recipe *ecosystem.Recipe, manifest *node.Manifest, packages []installed, maybe bool) {
	var scripted []string
	for _, p := range packages {
		if p.HasInstallScript && !p.elsewhere {
			scripted = append(scripted, p.Name+"@"+p.Version)
		}
	}
	slices.Sort(scripted)
	recipe.Build.Scripted = slices.Compact(scripted)
	if maybe || len(scripted) > 0 || slices.ContainsFunc(node.Lifecycle, func(name string) bool { return manifest.Scripts[name] != "" }) {
		node.AddFile(recipe, "scripts.js", runScripts)
		recipe.Build.Command = scriptsCommand
	}
}
