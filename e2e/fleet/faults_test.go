package fleet

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"

	"cordon/internal/testbed"
)

// private serves a repository to the app's tokens, and fails the test if a worker shows one that can write.
func private(t *testing.T, github *testbed.GitHub, repo *testbed.Repo) http.Handler {
	git := repo.Handler("")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, token, given := r.BasicAuth()
		if !given {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		for what, access := range github.Minted()[token].Permissions {
			if access != "read" {
				t.Errorf("a worker has a token with %s: %s", what, access)
			}
		}
		equal(t, "the token's access to the contents", github.Minted()[token].Permissions["contents"], "read")
		r.URL.Path = "/" + r.URL.Path
		git.ServeHTTP(w, r)
	})
}

func TestEveryHeadIsReportedOnceThroughFaults(t *testing.T) {
	const pulls, projects = 100, 4
	s, github := newSite(t), testbed.NewGitHub(t)
	s.startTemporal()
	repo := s.Repo(testbed.Files{"cordon.yaml": "install: ''\ntest: . ./test.sh\ncompare: false\n"})
	for i := range projects {
		github.Serve(fmt.Sprintf("/acme/p%d.git/", i), private(t, github, repo))
	}
	var events []testbed.Delivery
	wantStates, wantComments := map[string][]string{}, map[int]int{}
	for n := 1; n <= pulls; n++ {
		script, state := `printf "ok 1\n1..1\n# tests 1\n# pass 1\n"`, "success"
		if n%10 == 0 {
			script, state = `printf "not ok 1\n1..1\n# tests 1\n# fail 1\n"; false`, "failure"
		}
		head := repo.OpenPR(fmt.Sprint(n), testbed.Files{"test.sh": fmt.Sprintf("%s # %d\n", script, n)})
		github.SetPull(n, testbed.GitHubPull{Project: fmt.Sprint("acme/p", n%projects), Head: head})
		events, wantStates[head], wantComments[n] = append(events, github.Event(s.url, "opened", n)), []string{state}, 1
	}
	flags := []string{
		"--github-server-url", github.URL, "--github-api-url", github.API, "--github-app-id", testbed.GitHubAppID, "--github-app-key", github.AppKeyFile(t),
		"--hook-github-repo", "acme/*", "--hook-github-secret", testbed.HookSecret, "--worker-timeout", "8s",
	}
	service, victim := s.serve(flags...), s.worker("victim")
	s.worker("second")
	s.worker("third")
	deliver := func(events []testbed.Delivery, want int) {
		t.Helper()
		for _, event := range events {
			equal(t, "a delivery's answer", testbed.Deliver(t, event), want)
		}
	}
	reported := func(least int) {
		t.Helper()
		waitUntil(t, fmt.Sprint(least, " are reported"), func() bool { return len(github.CommentsBy(github.AppLogin)) >= least })
	}

	deliver(events[:50], http.StatusAccepted)
	reported(15)
	// It is stopped first, so that it surely dies with checks in its hands.
	var orphans []string
	waitUntil(t, "the victim is busy", func() bool {
		must(t, victim.Process.Signal(syscall.SIGSTOP))
		if orphans = s.listed("victim").Running; len(orphans) < 2 {
			must(t, victim.Process.Signal(syscall.SIGCONT))
		}
		return len(orphans) == 2
	})
	victim.kill()

	reported(30)
	deliver(events[50:80], http.StatusAccepted)
	service.kill()
	deliver(events[80:], 0)
	s.serve(flags...)
	s.worker("successor")
	deliver(events[:80], http.StatusOK)
	deliver(events[80:], http.StatusAccepted)
	for least := 40; least <= pulls; least += 10 {
		reported(least)
	}

	states, comments := map[string][]string{}, map[int]int{}
	waitUntil(t, "every head has a final status", func() bool {
		clear(states)
		for _, status := range github.Statuses() {
			if status.State != "pending" || len(states[status.Commit]) > 0 {
				states[status.Commit] = append(states[status.Commit], status.State)
			}
		}
		return len(states) >= pulls
	})
	for _, comment := range github.CommentsBy(github.AppLogin) {
		comments[comment.PR]++
	}
	equal(t, "each head's statuses, from its final one on", states, wantStates)
	equal(t, "each request's comments", comments, wantComments)

	checks, moved := 0, 0
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := s.Checks(t.Context(), cursor)
		must(t, err)
		for _, c := range page.Items {
			if checks++; slices.Contains(orphans, c.ID) && c.Attempts > 1 && c.Worker != "victim" {
				moved++
			}
		}
		cursor = page.Next
	}
	equal(t, "checks, and whether the victim's ran elsewhere", []any{checks, moved > 0}, []any{pulls, true})
}
