package node

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/testout"
)

var testFiles = ecosystem.TestFiles{
	Name:         regexp.MustCompile(`(?i)(?:(?:^|[._-])(?:tests?|spec|test-d)|^test[._-].*)\.[cm]?[jt]sx?$`),
	Folder:       regexp.MustCompile(`(?i)^(?:specs?|e2e|fixtures|test-d|tap-snapshots|__(?:tests?|snapshots|mocks|fixtures)__)$`),
	Source:       regexp.MustCompile(`\.[cm]?[jt]sx?$`),
	Config:       regexp.MustCompile(`^(?:(?:vitest|jest|ava)[.-](?:.*\.)?(?:config|workspace|projects|setup)\..+|\.mocharc(?:\..+)?|mocha\.opts|\.taprc|node\.config\.json|bunfig\.toml)$`),
	SharedConfig: regexp.MustCompile(`^vite\.config\.`), // Vitest reads Vite's if it has none.
}

// Suites tells the files that Vitest can run alone.
var Suites = &ecosystem.Suites{
	Name:   regexp.MustCompile(`^\w[\w.-]*\.(?:test|spec)\.[cm]?[jt]sx?$`),
	Import: regexp.MustCompile("\\.(?:test|spec)(?:\\.[cm]?[jt]sx?)?['\"`]"),
	Source: testFiles.Source,
}

// amend completes a recipe of any kind. Whatever the project's language,
// a test command can reach a package.json's scripts.
func amend(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project) {
	r, test := runners{Project: project}, &recipe.Test
	if recipe.Ecosystem != nil && recipe.Ecosystem.Name != ecosystemName {
		r.foreign = test.Command
	} else if recipe.Ecosystem != nil {
		scripts := recipe.Build.Command
		learnFromCI(ctx, recipe, project)
		recordScripts(ctx, recipe, project, scripts)
	}
	test.Listers = append(test.Listers, r.list)
	if test.Expand == nil && test.Reconfigured == nil && test.Selective == nil {
		test.Expand, test.Reconfigured, test.Selective = r.expand, r.reconfigured, r.selective
	}
	if test.Changed == nil {
		test.Changed = func(ctx context.Context, before ecosystem.Tree, command string) (bool, error) {
			if command == r.foreign {
				return false, nil
			}
			return TestChanged(ctx, project.Head, before, []string{project.Dir}, command)
		}
	}

}

// runners is what a project's package.json says of its test runners.
type runners struct {
	ecosystem.Project
	// foreign is the test command of another language, which reaches none of them.
	foreign string
}

func (r runners) expand(ctx context.Context, command string) (string, error) {
	if command == r.foreign {
		return command, nil
	}
	manifest, err := ReadManifest(ctx, r.Head, r.Dir)
	return command + " " + cmp.Or(manifest, &Manifest{}).Scripts["test"], err
}

func (r runners) reconfigured(ctx context.Context, before ecosystem.Tree) (keys []string) {
	// Planning the trees has refused a file that cannot be read.
	now, _ := ReadManifest(ctx, r.Head, r.Dir)
	then, _ := ReadManifest(ctx, before, r.Dir)
	for _, key := range []string{"ava", "jest", "mocha", "tap"} {
		if !reflect.DeepEqual(cmp.Or(now, &Manifest{}).Fields[key], cmp.Or(then, &Manifest{}).Fields[key]) {
			keys = append(keys, key+" in "+path.Join(r.Dir, "package.json"))
		}
	}
	return keys
}

func (r runners) selective(ctx context.Context, command string) *ecosystem.Suites {
	if script, _ := r.expand(ctx, command); strings.Contains(script, "vitest") {
		return Suites
	}
	return nil
}

// nodeWithHook gives a runner the hook back, after a script has replaced NODE_OPTIONS.
const nodeWithHook = `#!/bin/sh
case $NODE_OPTIONS:$* in
*%[1]s*) ;;
*jest* | *vitest* | *mocha* | *" --test"* | *:--test*) export NODE_OPTIONS="$NODE_OPTIONS %[1]s" ;;
esac
exec %[2]s "$@"
`

// list has Node's processes load the hook.
func (r runners) list(ctx context.Context, run ecosystem.TestRun) ecosystem.Listing {
	if run.Command == r.foreign {
		return ecosystem.Listing{}
	}
	option := "--require=" + path.Join(run.Dir, testout.HookModule)
	l := ecosystem.Listing{Files: testout.HookFiles(), MayShedHook: r.setsNodeOptions(ctx, run.Command)}
	// A task runner's cache would replay the text of a run that did not happen.
	l.Words = map[string]string{"NODE_OPTIONS": option, "TURBO_FORCE": "true", "NX_SKIP_NX_CACHE": "true"}
	if prefix, hasNode := r.Prefixes["node"]; hasNode && l.MayShedHook {
		l.Files["bin/node"], l.Path = fmt.Appendf(nil, nodeWithHook, option, ecosystem.Quote(path.Join(prefix, "bin/node"))), run.Dir+"/bin"
	}
	if run.Only != nil {
		l.Files[testout.HookOnly], _ = json.Marshal(run.Only)
	}
	return l
}

// setsNodeOptions reports whether the command, or a script of the project or its workspaces, does.
func (r runners) setsNodeOptions(ctx context.Context, command string) bool {
	lines := []string{command}
	dirs, _ := Workspaces(ctx, r.Project, r.Dir) // Planning has refused a file that cannot be read.
	for _, dir := range append(dirs, r.Dir) {
		if manifest, _ := ReadManifest(ctx, r.Head, dir); manifest != nil {
			lines = slices.AppendSeq(lines, maps.Values(manifest.Scripts))
		}
	}
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "NODE_OPTIONS=") })
}

// HasTestFile reports whether a file in the project's folder is named as a runner would find it.
func HasTestFile(project ecosystem.Project) bool {
	for file := range project.Files() {
		if testFiles.Name.MatchString(path.Base(file)) {
			return true
		}
	}
	return false
}
