package node

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"cordon/internal/ecosystem"
)

var (
	// tooNew matches how a program stumbles on a Node.js that it was not written for.
	tooNew = regexp.MustCompile(`npm (error|ERR!) code EBADENGINE|ERR_PNPM_UNSUPPORTED_ENGINE|The engine "node" is incompatible|` +
		`ERR_UNKNOWN_BUILTIN_MODULE|ERR_REQUIRE_ESM|node: bad option|Unknown file extension "\.[cm]?ts"|module '(node:\w+|fs|util)' does not provide an export`)
	missingBinary = regexp.MustCompile(`(?:Cannot find (?:module|package)|The package) ['"]?((?:@[\w.-]+/)?[\w.-]*linux-` + Arch + `[\w-]*)`)
	missingAddon  = regexp.MustCompile(`(?s)Could not locate the bindings file|No native build was found|Cannot find module '[^'\n]*(?:\.node|build/Release/[\w-]+)'`)
	lastPackage   = regexp.MustCompile(`node_modules/(?:\.pnpm/[^/\s]+/node_modules/)?((?:@[\w.-]+/)?\w[\w.-]*)/`)
)

// explainFailures adds the causes, common to all managers, that are no fault of the tests.
func explainFailures(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project, root string, head []Locked) error {
	manifest, err := ReadManifest(ctx, project.Head, root)
	if err != nil {
		return err
	}
	var mismatch string
	if have := project.Versions["node"]; manifest != nil && have != "" {
		if wanted := Field[string](manifest.Fields["engines"], "node"); len(wanted) < 200 && firstVersion.MatchString(wanted) && !Satisfies(have, wanted) {
			mismatch = fmt.Sprintf("package.json asks for Node.js %s, and the sandbox has %s", wanted, have)
			recipe.Warn("%s.", mismatch)
		}
	}
	AddExplanation(recipe, func(_, output string) string {
		if mismatch != "" && tooNew.MatchString(output) {
			return mismatch + "; put that node on PATH, or use --image"
		}
		if m := missingBinary.FindStringSubmatch(output); m != nil && len(head) > 0 && !slices.ContainsFunc(head, func(l Locked) bool { return l.Name == m[1] }) {
			return fmt.Sprintf("the lockfile is incomplete for this platform: it lacks %.214s; make it again with no node_modules present, and commit it", m[1])
		}
		if at := missingAddon.FindStringIndex(output); at != nil {
			if m := lastPackage.FindStringSubmatch(output[at[0]:]); m != nil {
				return fmt.Sprintf("the native addon of %.214s was not built; see the build stage's output", m[1])
			}
		}
		return ""
	})
	return nil
}
