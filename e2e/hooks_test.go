package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/testbed"
)

// private serves a project's repository only to the passwords that admits takes.
func private(site interface{ Serve(string, http.Handler) }, project string, repo *testbed.Repo, admits func(string) bool) {
	git := repo.Handler("/")
	site.Serve("/"+project+".git/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); admits(password) {
			r.URL.Path = "/" + r.URL.Path
			git.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
}

func TestWebhooks(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": "test: 'if test -f slow; then sleep 600; fi; test -f fix'\n"})
	github, gitlab := testbed.NewGitHub(t), testbed.NewGitLab(t, "")
	var strayed atomic.Bool
	private(github, "acme/widget", repo, func(password string) bool { return github.Minted()[password].Permissions["contents"] == "read" })
	private(gitlab, "acme/sub/widget", repo, func(password string) bool {
		strayed.CompareAndSwap(false, password == "for-another-host")
		return password == gitlab.Token
	})
	for name, value := range map[string]string{
		"GITHUB_SERVER_URL": github.URL, "GITHUB_API_URL": github.API, "CORDON_GITLAB_URL": gitlab.URL, "CORDON_GIT_TOKEN": "for-another-host",
		"CORDON_HOOK_GITHUB_REPO": "other/one\r\nACME/*\r\n", "CORDON_HOOK_GITLAB_REPO": "acme/*",
		"CORDON_HOOK_GITHUB_SECRET": testbed.HookSecret + "\n", "CORDON_HOOK_GITLAB_SIGNING_TOKEN": testbed.GitLabSigningToken,
	} {
		w.Setenv(name, value)
	}
	w.Output(w.Command(w.Cordon, "serve", "--listen", "127.0.0.1:0")).Want(2, "set GITHUB_TOKEN", "set CORDON_GITLAB_TOKEN")
	w.Setenv("CORDON_GITLAB_TOKEN", gitlab.Token)
	flags := []string{"--github-app-id", testbed.GitHubAppID, "--github-app-key", github.AppKeyFile(t), "--public-url", "https://cordon.example", "--hook-compare=false"}
	d := startDaemon(w, &http.Transport{}, flags...)
	states := func(all []testbed.GitHubStatus, head string) (text string) {
		for _, s := range all {
			if s.Commit == head {
				text += " " + s.State
			}
		}
		return strings.TrimSpace(text)
	}

	slow := repo.OpenPR("1", files{"slow": ""})
	github.SetPull(1, fromFork(slow))
	opened := github.Event(d.url, "opened", 1)
	equal(t, "a forged event", testbed.Deliver(t, testbed.Delivery{URL: opened.URL, Body: opened.Body + " ", Header: opened.Header}), 401)
	equal(t, "an event", testbed.Deliver(t, opened), 202)
	waitUntil(t, "the first head is being checked", func() bool { return len(github.Statuses()) == 1 && len(w.Scratch()) > 0 })

	// The service is killed while both forges are down, with two events that it has only stored.
	fixed, broken := repo.OpenPR("1", files{"fix": ""}), repo.OpenPR("2", files{"other": ""})
	repo.Git("update-ref", "refs/merge-requests/2/head", broken)
	github.SetPull(1, fromFork(fixed))
	gitlab.SetPull(2, testbed.GitHubPull{Project: "acme/sub/widget", Fork: "stranger/widget", Head: broken})
	github.SetDown(true)
	gitlab.SetDown(true)
	equal(t, "a push", testbed.Deliver(t, github.Event(d.url, "synchronize", 1)), 202)
	equal(t, "a merge request", testbed.Deliver(t, gitlab.Event(d.url, "open", 2)), 202)
	testbed.Must(t, d.cmd.Process.Kill())
	_ = d.cmd.Wait()
	github.SetDown(false)
	gitlab.SetDown(false)

	d = startDaemon(w, &http.Transport{}, flags...)
	opened.URL = d.url + "/v1/hooks/github"
	equal(t, "the first event again", testbed.Deliver(t, opened), 200)
	waitUntil(t, "all is published", func() bool {
		metrics := string(d.page("/metrics"))
		return strings.Contains(metrics, `cordon_hook_pulls_unfinished{forge="github"} 0`) && strings.Contains(metrics, `cordon_hook_pulls_unfinished{forge="gitlab"} 0`)
	})
	equal(t, "statuses", []string{states(github.Statuses(), slow), states(github.Statuses(), fixed), states(gitlab.Statuses(), broken)},
		[]string{"pending error", "pending success", "pending failed"})
	testbed.Contains(t, theComment(t, github), fixed[:12], "acme/widget#1")
	notes := gitlab.CommentsBy(gitlab.Login)
	equal(t, "notes", len(notes), 1)
	testbed.Contains(t, fmt.Sprint(notes), broken[:12], "exited with code 1")
	id := strings.TrimPrefix(gitlab.Statuses()[1].TargetURL, "https://cordon.example/#/checks/")
	testbed.Contains(t, string(d.page("/v1/checks/"+id)), broken, `"verdict":"failed"`)
	equal(t, "the git token went to a forge", strayed.Load(), false)

	w.Run(gitlab.URL+"/acme/sub/widget/-/merge_requests/2", "--git-token", gitlab.Token, "--test", "true", "--comment", "--status").Want(0, "Updated the comment")
	equal(t, "after cordon check", states(gitlab.Statuses(), broken), "pending failed success")
}
