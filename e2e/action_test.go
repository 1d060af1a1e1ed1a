package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"cordon/internal/testbed"
)

// runAction does a runner's work for the shell steps of action.yml, up to the first that
// fails. given holds the inputs and contexts that have a value. The steps before first are left out.
func runAction(w *testbed.World, given map[string]string, first int) (result testbed.Result) {
	w.T.Helper()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	testbed.Must(w.T, yaml.Unmarshal([]byte(textOf(w.T, testbed.Root(w.T), "action.yml")), &action))
	var expand func(string) string
	expand = func(text string) string {
		return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(text, func(expression string) string {
			for name := range strings.SplitSeq(strings.Trim(expression, "${ }"), " || ") {
				input, isInput := strings.CutPrefix(name, "inputs.")
				declared, ok := action.Inputs[input]
				if isInput && !ok {
					w.T.Errorf("action.yml has no input %s", input)
				}
				if given[name] != "" {
					return given[name]
				} else if declared.Default != "" {
					return expand(declared.Default)
				}
			}
			return ""
		})
	}
	for _, step := range action.Runs.Steps[first:] {
		if strings.Contains(step.Run, "${{") {
			w.T.Errorf("a value is spliced into %s", step.Run)
		}
		if step.Run == "" || result.Code != 0 {
			continue
		}
		cmd := w.Command("bash", "-ec", step.Run)
		cmd.Env = slices.Clone(cmd.Env)
		for name, value := range step.Env {
			cmd.Env = append(cmd.Env, name+"="+expand(value))
		}
		result = w.Output(cmd)
	}
	return result
}

// testAction takes the release that TestInstallation has packed, and leaves its tarball damaged.
func testAction(t *testing.T, dist, tag string) {
	w := testbed.NewWorld(t)
	root, temp := testbed.Root(t), filepath.Join(publicFolder(t), "runner temp")
	shell(t, dist, `mkdir "$1" && sha256sum -c SHA256SUMS`, temp)
	release := httptest.NewServer(http.FileServer(http.Dir(dist)))
	t.Cleanup(release.Close)

	repo := w.Repo(files{"README": ""})
	github, head := w.GitHub(repo), repo.OpenPR("1", files{"fix": ""})
	github.SetPull(1, fromFork(head))
	github.Serve("/maker/cordon/releases/download/"+tag+"/", http.FileServer(http.Dir(dist)))
	// The stand-ins play a kernel with Ubuntu's restriction, and keep the profile that would be loaded.
	files{
		"event":        github.RunEvent(fromFork(head)).String(),
		"tools/sysctl": "#!/bin/sh\necho 1\n",
		"tools/sudo":   "#!/bin/sh\nfor last; do :; done\ncp \"$last\" \"$HOME/profile\"\n",
	}.Write(t, w.Dir)
	for name, value := range map[string]string{
		"PATH": w.Dir + "/tools:" + os.Getenv("PATH"), "RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": root, "GITHUB_PATH": w.Dir + "/path",
		"GITHUB_EVENT_PATH": w.Dir + "/event", "GITHUB_REPOSITORY": testbed.GitHubProject, "GITHUB_RUN_ID": "1",
		"GITHUB_API_URL": github.API, "GITHUB_SHA": repo.Git("rev-parse", "main"), "CORDON_TEST": "test -f fix", "CORDON_NO_AUDIT": "true",
	} {
		w.Setenv(name, value)
	}
	first := 0
	run := func(pairs ...string) testbed.Result {
		t.Helper()
		given := map[string]string{"github.action_repository": "maker/cordon", "github.action_ref": tag, "github.token": github.AppToken}
		for pair := range slices.Chunk(pairs, 2) {
			given[pair[0]] = pair[1]
		}
		return runAction(w, given, first)
	}

	run("github.action_ref", "main").Want(2, "a release's tag")
	run("inputs.sha256", strings.Repeat("0", 64)).Want(2, "was not installed")
	equal(t, "files after a refusal", filesUnder(t, temp), []string(nil))

	// The pair of workflows.
	run("github.event.pull_request.number", "1", "github.event.pull_request.head.sha", head).Want(0, "PASSED", head[:12])
	testbed.Contains(t, textOf(t, w.Dir, "profile"), `profile cordon-action "`+temp+`/cordon/libexec/cordon/cordon" flags=(unconfined) {`, "userns,")
	equal(t, "statuses from the check", len(github.Statuses()), 0)
	sum, _, _ := strings.Cut(textOf(t, dist, "SHA256SUMS"), " ")
	run("inputs.report", temp+"/cordon-report/report.json", "inputs.comment", "true", "inputs.status", "true",
		"github.action_ref", "main", "inputs.release-url", release.URL+"/", "inputs.sha256", strings.ToUpper(sum)).Want(0, "Commented on acme/widget#1")
	testbed.Contains(t, theComment(t, github), head[:12])
	equal(t, "statuses", github.Statuses(), []testbed.GitHubStatus{{
		Commit: head, State: "success", Context: "cordon", Description: "Clear, says the fork's own run", TargetURL: github.URL + "/acme/widget/actions/runs/1",
	}})

	t.Run("under act", func(t *testing.T) { testUnderAct(t, dist, tag) })

	first = 1 // These use what is installed by now.
	run("inputs.pr", "$(echo 1)").Want(2, "$(echo 1)")
	run("inputs.comment", "true").Want(1, "FAILED") // a push of main, which lacks the fix

	first = 0
	shell(t, dist, `echo >>cordon-$1-linux-$(go env GOARCH).tar.gz`, tag)
	run().Want(2, "was not installed")
}
