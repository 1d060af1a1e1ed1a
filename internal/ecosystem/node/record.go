package node

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

//go:embed record.js
var recorder []byte

var (
	// ownShell matches the settings by which a manager might run a script and not ask the recorder to.
	ownShell = regexp.MustCompile(`(?i)script[-_]?shell|shell[-_]?emulator|pnpmfile|yarn[-_]?path|pnp\b|ignore[-_]?scripts`)
	// recordable matches the commands that leave nothing behind but the work of their scripts.
	// Yarn's install is none: it ignores the setting for the shell, and would really run them.
	recordable = regexp.MustCompile(`^(?:(?:npm|pnpm|yarn) (?:test|run [\w:.-]+)|pnpm rebuild --pending|NODE_OPTIONS="[^"]*" npm install --foreground-scripts)$`)
)

// recordScripts has the kept install note which scripts the manager would run, and how. A check then runs
// them all the same, but spares the manager's start and its walk over node_modules, which take a second or more.
func recordScripts(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, build string) {
	manifest, _ := ReadManifest(ctx, project.Head, project.Dir)
	if recipe.Reuse == nil || manifest == nil || path.Dir(cmp.Or(recipe.Inventory.File, path.Join(project.Dir, "x"))) != project.Dir {
		return
	}
	for _, name := range []string{".npmrc", ".yarnrc", ".yarnrc.yml", PnpmWorkspace, ".pnpmfile.cjs", ".pnpmfile.mjs"} {
		text, _ := project.Head.ReadFile(ctx, path.Join(project.Dir, name), MaxManifestSize)
		if project.Has(name) && (name == ".yarnrc.yml" || ownShell.MatchString(name+string(plain.Decode(text)))) {
			return
		}
	}
	if recipe.Manager == "yarn" && !strings.Contains(build, ".yarn-integrity") {
		return // Later versions have a shell of their own.
	}
	// An update starts with the base's notes.
	lines := []string{"rm -f " + ecosystem.ToolDir + "/build.sh " + ecosystem.ToolDir + "/test.sh"}
	recipe.Reuse.Shortcuts = map[string]string{}
	for _, stage := range [][2]string{{"build", build}, {"test", recipe.Test.Command}} {
		if name, command := stage[0], stage[1]; recordable.MatchString(command) {
			lines = append(lines, fmt.Sprintf("%s/record.js %s %s %s", ecosystem.ToolDir, recipe.Manager, name, ecosystem.Quote(command)))
			recipe.Reuse.Shortcuts[command] = fmt.Sprintf("if test -f %[1]s; then sh %[1]s; else %[2]s; fi", ecosystem.ToolDir+"/"+name+".sh", command)
		}
	}
	AddFile(recipe, "record.js", recorder)
	recipe.Reuse.Prepare = strings.Join(lines, "; ")
}
