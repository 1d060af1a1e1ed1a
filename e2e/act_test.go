package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

// servePrivately gives a release's files to a token alone, as GitHub's API does for a private repository.
func servePrivately(t *testing.T, github *testbed.GitHub, dist, tag string) {
	names, err := filepath.Glob(dist + "/*")
	testbed.Must(t, err)
	github.Serve("/api/v3/repos/OWNER/cordon/releases/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var assets []object
		for id, name := range names {
			assets = append(assets, object{"id": id, "name": filepath.Base(name)})
			if r.URL.Path == fmt.Sprint("assets/", id) && r.Header.Get("Accept") == "application/octet-stream" && r.Header.Get("Authorization") == "Bearer "+github.AppToken {
				http.ServeFile(w, r, name)
				return
			}
		}
		if r.URL.Path != "tags/"+tag || r.Header.Get("Authorization") != "Bearer "+github.AppToken {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, object{"assets": assets})
	}))
}

// standIn takes the place of one of GitHub's own actions, which act would fetch.
func standIn(script string) string {
	return "inputs: {path: {}}\nruns: {using: composite, steps: [{shell: bash, env: {FOLDER: '${{ inputs.path }}'}, run: '" + script + "'}]}\n"
}

// testUnderAct runs the example workflows as they are, but for the release's tag.
func testUnderAct(t *testing.T, dist, tag string) {
	w, root := testbed.NewWorld(t), testbed.Root(t)
	repo := w.Repo(files{"cordon.yaml": "test: '! test -f bug'\n", "package.json": "{}"})
	base, head, queued := repo.Git("rev-parse", "main"), repo.OpenPR("1", files{"fix": ""}), repo.OpenPR("2", files{"bug": "", "cordon.yaml": "test: 'true'\n"})
	github := w.GitHub(repo)
	github.SetPull(1, fromFork(head))
	servePrivately(t, github, dist, tag)
	home := publicFolder(t)
	files{
		"cache/restore/action.yml": standIn("echo restored"), "cache/save/action.yml": standIn("echo saved"),
		"upload/action.yml": standIn(`cp -r "$FOLDER" ` + home + "/artifact"), "download/action.yml": standIn("cp -r " + home + `/artifact "$FOLDER"`),
	}.Write(t, home)
	shell(t, root, `mkdir "$1" && cp -r action.yml scripts packaging "$1"`, home+"/cordon")
	w.Setenv("ACT_DISABLE_VERSION_CHECK", "1")
	act := func(workflow, name string, event object, token string) testbed.Result {
		t.Helper()
		event["repository"] = object{"full_name": testbed.GitHubProject, "default_branch": "main"}
		files{"event.json": event.String(), "workflow.yml": strings.ReplaceAll(textOf(t, root, "examples/ci/"+workflow), "v1.0.0", tag)}.Write(t, home)
		args := []string{
			name, "--directory", repo.Dir, "--workflows", home + "/workflow.yml", "--eventpath", home + "/event.json", "--platform", "ubuntu-24.04=-self-hosted",
			"--no-cache-server", "--action-offline-mode", "--action-cache-path", home + "/act", "--container-daemon-socket", "-", "--secret", "GITHUB_TOKEN=" + token,
		}
		for _, pair := range []string{"GITHUB_SERVER_URL=" + github.URL, "GITHUB_API_URL=" + github.API, "GITHUB_REPOSITORY=" + testbed.GitHubProject, "CORDON_OSV_URL=" + github.URL, "CORDON_DEPSDEV_URL=" + github.URL} {
			args = append(args, "--env", pair)
		}
		for action, folder := range map[string]string{
			"OWNER/cordon@" + tag: "cordon", "actions/cache@v6": "cache", "actions/upload-artifact@v7": "upload", "actions/download-artifact@v8": "download",
		} {
			args = append(args, "--local-repository", action+"="+home+"/"+folder)
		}
		return w.Output(w.Command(testbed.Tool(t, "act"), args...))
	}
	last := func() string {
		all := github.Statuses()
		return fmt.Sprint(len(all), " ", all[len(all)-1].Commit, " ", all[len(all)-1].State)
	}
	pull := object{"pull_request": object{"number": 1, "head": object{"sha": head}}}

	act("github-target.yml", "pull_request_target", pull, "another").Want(1, "release-token")
	act("github-target.yml", "pull_request_target", pull, github.AppToken).Want(0, "restored", "Commented on acme/widget#1")
	equal(t, "the status", last(), "1 "+head+" success")
	act("github-target.yml", "merge_group", object{"merge_group": object{"head_sha": queued, "base_sha": base}}, github.AppToken).Want(1, "BROKEN")
	equal(t, "the queue's status", last(), "2 "+queued+" failure")

	act("github-check.yml", "pull_request", pull, github.AppToken).Want(0, "PASSED")
	ended := github.RunEvent(fromFork(head))
	ended["workflow_run"].(object)["conclusion"] = "success"
	act("github-publish.yml", "workflow_run", ended, github.AppToken).Want(0, "Updated the comment")
	equal(t, "the published status", last(), "3 "+head+" success")
}
