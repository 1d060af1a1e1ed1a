package node

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/workflow"
)

var (
	scriptCall = regexp.MustCompile(`^(?:npm|pnpm|yarn|bun)(?: run(?:-script)?)? ([\w:.-]+)`)
	// testScript leaves out those that need a browser or a service.
	testScript = regexp.MustCompile(`^(?:ci[:-])?(?:tests?|unit|vitest|jest|coverage)(?:[:-](?:unit|ci|node|run|cov|coverage))?$`)
)

// ciScripts returns the first script of the head that the base's CI runs as tests, whether CI builds before that, and the workflow.
func ciScripts(steps []workflow.Step, manifest *Manifest) (test string, builds bool, from string) {
	job := ""
	for _, step := range steps {
		builds, job = builds && job == step.File+step.Job, step.File+step.Job
		for _, words := range step.Commands {
			match := scriptCall.FindStringSubmatch(strings.Join(words, " "))
			switch {
			case match == nil || manifest.Scripts[match[1]] == "" && match[1] != "test":
			case match[1] == "build":
				builds = true
			case testScript.MatchString(match[1]):
				return match[1], builds, step.File
			}
		}
	}
	return "", false, ""
}

// lenientInstall matches an install of the project that passes over conflicts among peers.
var lenientInstall = regexp.MustCompile(`^npm (?:ci|i|install)(?: --\S+)* --legacy-peer-deps(?: --\S+)*$`)

// learnFromCI adds what the conventions leave open: a lenient install, a build that the tests need, and a test script with another name.
func learnFromCI(ctx context.Context, recipe *ecosystem.Recipe, project ecosystem.Project) {
	manifest, _ := ReadManifest(ctx, project.Head, project.Dir) // Planning has refused a file that cannot be read.
	if manifest == nil {
		return
	}
	steps := workflow.Steps(ctx, project)
	for _, step := range steps {
		for _, words := range step.Commands {
			if recipe.Manager == "npm" && lenientInstall.MatchString(strings.Join(words, " ")) {
				recipe.Guest.Env["npm_config_legacy_peer_deps"] = "true"
			}
		}
	}
	test, builds, from := ciScripts(steps, manifest)
	if recipe.Test.Command == "" && manifest.Scripts[test] != "" {
		recipe.Test.Command, recipe.Test.From = recipe.Manager+" run "+test, from
	}
	built := slices.ContainsFunc([]string{"prepare", "postinstall", "pretest", "test"}, func(name string) bool { return strings.Contains(manifest.Scripts[name], "build") })
	if builds && !built && !project.OwnBuild {
		recipe.Build.Command = Then(recipe.Build.Command, recipe.Manager+" run build")
		recipe.Choose("build", recipe.Manager+" run build", from)
	}
}
