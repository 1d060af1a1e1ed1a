package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	forges "cordon/internal/forge"
	"cordon/internal/testbed"
)

func TestGitea(t *testing.T) {
	w := world(t)
	gitea := testbed.NewGitea(t)
	owner, stranger := gitea.Account("acme", "all"), gitea.Account("stranger", "all")
	bot := gitea.Account("bot", "write:repository,write:issue,read:user") // The scopes that the docs name.
	const project = "/repos/acme/widget"
	gitea.Call(owner, "POST /user/repos", object{"name": "widget", "private": true, "default_branch": "main"}, nil)
	gitea.Call(owner, "PUT "+project+"/collaborators/bot", object{"permission": "write"}, nil)
	gitea.Call(owner, "PUT "+project+"/collaborators/stranger", object{"permission": "read"}, nil)
	repo := w.Repo(files{"cordon.yaml": "test: '! test -f bug'\n"})
	repo.Git("push", "-q", gitea.Remote(owner, "acme/widget"), "main", "main:release")
	waitUntil(t, "Gitea has seen the push", func() bool {
		var found struct{ Empty bool }
		gitea.Call(owner, "GET "+project, nil, &found)
		return !found.Empty
	})
	gitea.Call(stranger, "POST "+project+"/forks", object{}, nil)
	push := func(branch string, change files) string {
		head := repo.OpenPR("9", change)
		repo.Git("push", "-qf", gitea.Remote(stranger, "stranger/widget"), head+":refs/heads/"+branch)
		return head
	}
	open := func(branch string) {
		gitea.Call(stranger, "POST "+project+"/pulls", object{"title": "Offer " + branch, "head": "stranger:" + branch, "base": "main"}, nil)
	}
	// shows waits for a head's statuses, and for the one comment to be about it.
	shows := func(number int, head, want string) {
		t.Helper()
		var comments []struct{ Body string }
		waitUntil(t, fmt.Sprint("pull request ", number, " shows ", want), func() bool {
			var statuses []struct{ Status string }
			gitea.Call(owner, "GET "+project+"/statuses/"+head+"?sort=leastindex", nil, &statuses)
			gitea.Call(owner, fmt.Sprintf("GET %s/issues/%d/comments", project, number), nil, &comments)
			return fmt.Sprint(statuses) == want && strings.Contains(fmt.Sprint(comments), head[:12])
		})
		equal(t, "comments", len(comments), 1)
	}

	w.Setenv("CORDON_GITEA_URL", gitea.URL+"/")
	broken := push("first", files{"bug": ""})
	w.Run(gitea.URL+"/acme/widget.git").Want(2, "refused the credentials")
	w.Setenv("CORDON_GITEA_TOKEN", bot)
	flags := []string{"--hook-gitea-repo", "Acme/*", "--hook-gitea-secret", testbed.HookSecret}
	d := startDaemon(w, &http.Transport{}, flags...)
	hook := func(secret string) object {
		return object{"type": "gitea", "active": true, "events": []string{"pull_request"}, "config": object{"url": d.url + "/v1/hooks/gitea", "content_type": "json", "secret": secret}}
	}
	gitea.Call(owner, "POST "+project+"/hooks", hook(testbed.HookSecret), nil)
	gitea.Call(owner, "POST "+project+"/hooks", hook("another"), nil)

	open("first")
	shows(1, broken, "[{failure} {pending}]")
	fixed := push("first", files{"fix": ""})
	shows(1, fixed, "[{success} {pending}]")
	gitea.Call(stranger, "PATCH "+project+"/pulls/1", object{"base": "release"}, nil)
	shows(1, fixed, "[{success} {pending} {success} {pending}]")
	testbed.Contains(t, string(d.page("/metrics")), `cordon_hook_events_total{forge="gitea",outcome="unauthorized"}`)

	testbed.Must(t, d.cmd.Process.Kill())
	_ = d.cmd.Wait()
	missed := push("second", files{"bug": "again"})
	open("second")
	d = startDaemon(w, &http.Transport{}, flags...)
	shows(2, missed, "[{failure} {pending}]")
	testbed.Contains(t, string(d.page("/metrics")), `cordon_hook_events_total{forge="gitea",outcome="caught_up"} 1`)

	settings := forges.Settings{GiteaServer: gitea.URL, GiteaToken: bot}
	ref, address, _ := settings.Request(forges.Gitea, "acme/widget", 2)
	thread, status := settings.Thread(ref, true), forges.Status{State: "canceled", Context: "other", Description: "Stopped"}
	before, _ := thread.HasStatus(t.Context(), missed, status)
	testbed.Must(t, thread.SetStatus(t.Context(), missed, status))
	after, _ := thread.HasStatus(t.Context(), missed, status)
	equal(t, "it has the status before and after", []bool{before, after}, []bool{false, true})

	w.Setenv("CORDON_HOME", w.Dir+"/maintainer")
	w.Run(address+"/files", "--comment").Want(1, "Updated the comment on acme/widget#2")
	w.Output(w.Command(w.Cordon, "triage", gitea.URL+"/acme/widget", "--no-audit")).Want(1, "BROKEN #2 Offer second", "#1 Offer first")
}
