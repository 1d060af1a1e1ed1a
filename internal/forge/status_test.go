package forge

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"cordon/internal/testbed"
)

func TestGitLabStatusReachesThePipelineThatGates(t *testing.T) {
	head, merge := strings.Repeat("a", 40), strings.Repeat("c", 40)
	for name, c := range map[string]struct{ merge, moved, want string }{
		"a pipeline of the head":       {"", head, "a failed 7"},
		"a pipeline of merged results": {merge, head, "c failed 7"},
		"the merge of another head":    {merge, strings.Repeat("b", 40), ""},
	} {
		lab := testbed.NewGitLab(t, "/lab")
		s := Settings{GitLabServer: lab.URL, GitLabToken: lab.Token}
		ref, _, _ := s.Request(GitLab, testbed.GitHubProject, 1)
		thread, failure := s.Thread(ref, false), Status{State: "failure", Context: "cordon"}
		lab.SetPull(1, testbed.GitHubPull{Head: c.moved})
		testbed.Must(t, thread.SetStatus(t.Context(), head, Status{State: "pending", Context: "cordon"}))
		lab.StartPipeline(1, 7, c.merge)
		lab.Instead("POST /statuses/"+head, testbed.Always(http.StatusConflict, "Another update to this commit status is in progress"))
		testbed.Must(t, thread.SetStatus(t.Context(), head, failure))

		jobs, gating := lab.Jobs(), ""
		for _, j := range jobs[1:] {
			gating += fmt.Sprint(j.Commit[:1], " ", j.State, " ", j.Pipeline)
		}
		has, err := thread.HasStatus(t.Context(), head, failure)
		testbed.Equal(t, name, []any{jobs[0].State, gating, has, err}, []any{"failed", c.want, true, nil})
	}
}

func TestASecondaryRateLimitIsNoRefusal(t *testing.T) {
	hub := testbed.NewGitHub(t)
	thread := Settings{GitHubServer: hub.URL, GitHubToken: hub.UserToken}.Thread(Ref{Project: testbed.GitHubProject, Number: 1}, true)
	for message, wait := range map[string]time.Duration{"You have exceeded a secondary rate limit.": time.Minute, "Resource not accessible by integration": 0} {
		hub.Instead("POST /comments", testbed.Always(http.StatusForbidden, testbed.Object{"message": message}))
		err := thread.AddComment(t.Context(), "text")
		testbed.Equal(t, message, []any{RateLimit(err), Refused(err)}, []any{wait, wait == 0})
	}
}

func TestLocateUnderAPath(t *testing.T) {
	s := Settings{GitLabServer: "https://lab.test/gitlab/", GiteaServer: "https://tea.test/git"}
	for address, want := range map[string]string{
		"https://lab.test/gitlab/a/b/c.git": "https://lab.test/gitlab/a/b/c/-/merge_requests/3", "git@lab.test:a/b.git": "https://lab.test/gitlab/a/b/-/merge_requests/3",
		"https://tea.test/git/a/b.git": "https://tea.test/git/a/b/pulls/3", "ssh://git@tea.test:2222/a/b.git": "https://tea.test/git/a/b/pulls/3",
		"https://tea.test/a/b.git": "", "https://tea.test/git/a/b/c.git": "", "http://tea.test/git/a/b.git": "", "https://tea.test/git/../b.git": "",
	} {
		ref, ok := s.Locate(address, 3)
		if parsed, _ := Parse(want); ref != parsed || ok != (want != "") {
			t.Errorf("%s is %+v", address, ref)
		}
	}
}
