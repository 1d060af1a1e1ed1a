package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func fromFork(head string) testbed.GitHubPull {
	return testbed.GitHubPull{Fork: "stranger/widget", Branch: "fix", Head: head}
}

// theComment returns the text of cordon's one comment.
func theComment(t *testing.T, github *testbed.GitHub) string {
	t.Helper()
	all := github.CommentsBy(github.AppLogin)
	if len(all) != 1 {
		t.Fatalf("want one comment, got %v", all)
	}
	return all[0].Body
}

var textOf = testbed.Text

func TestCommentAndStatus(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"README": ""})
	github, model := w.GitHub(repo), w.Model("The check passed, and nothing was refused.")
	w.Setenv("GITHUB_STEP_SUMMARY", filepath.Join(w.Dir, "summary"))
	flags := []string{"--comment", "--status", "--no-compare", "--test", "test -f fix"}
	args := append([]string{"acme/widget#1"}, flags...)

	first := repo.OpenPR("1", nil)
	github.SetPull(1, fromFork(first))
	r := w.Check(report.Failed, args...)
	equal(t, "author of a note that the model got wrong", r.Note.By, "template")
	testbed.Contains(t, theComment(t, github), first[:12], "disagrees with the report")

	second := repo.OpenPR("1", files{"fix": ""})
	github.SetPull(1, fromFork(second))
	repo.Git("remote", "add", "origin", github.URL+"/acme/widget.git")
	r = w.Check(report.Passed, append([]string{repo.Dir, "--pr", "1"}, flags...)...)
	equal(t, "author of an honest note", r.Note.By, "test-model")
	testbed.Contains(t, theComment(t, github), second[:12], "nothing was refused")
	equal(t, "statuses", github.Statuses(), []testbed.GitHubStatus{
		{Commit: first, State: "failure", Context: "cordon", Description: "Broken"},
		{Commit: second, State: "success", Context: "cordon", Description: "Clear"},
	})
	summary := textOf(t, w.Dir, "summary")
	testbed.Contains(t, summary, first[:12], second[:12])
	if said := fmt.Sprint(summary, r, model.Requests()); strings.Contains(said, model.Key) || strings.Contains(said, github.AppToken) {
		t.Errorf("a secret is in %s", said)
	}

	github.Instead("POST /statuses/"+second, testbed.Always(http.StatusForbidden, ""))
	w.Run(args...).Want(3, "PASSED", "Updated the comment", "statuses: write")

	w.Run(append([]string{repo.Dir}, flags...)...).Want(2, "need a pull or merge request")
	w.Run(append([]string{github.URL + "/acme/widget/-/merge_requests/1"}, flags...)...).Want(2, "is not on a forge")
	w.Setenv("GITHUB_TOKEN", "")
	w.Run(args...).Want(2, "set GITHUB_TOKEN")
	equal(t, "checks that ran", len(model.Requests()), 3)
}

func TestGitLabExample(t *testing.T) {
	w := world(t)
	var pipeline map[string]struct {
		Script    []string
		Artifacts struct{ Reports map[string]string }
	}
	testbed.Must(t, yaml.Unmarshal([]byte(textOf(t, testbed.Root(t), "examples/ci/gitlab-ci.yml")), &pipeline))
	repo := w.Repo(w.Registry().Project("", nil))
	repo.Git("checkout", "-q", "--detach")
	head := repo.Commit(files{"fix": ""})
	repo.Git("update-ref", "refs/merge-requests/2/head", head)
	git := repo.Handler("/group/sub/widget.git")
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name == "gitlab-ci-token" && password == "job-token" {
			git.ServeHTTP(rw, r)
			return
		}
		rw.Header().Set("WWW-Authenticate", `Basic realm="GitLab"`)
		rw.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	w.Advisories()
	w.Env = append(w.Env, "PATH="+filepath.Dir(w.Cordon)+":"+os.Getenv("PATH"), "CORDON_TEST=test -f fix",
		"CI_JOB_TOKEN=job-token", "CI_SERVER_PROTOCOL=http", "CI_SERVER_FQDN="+server.Listener.Addr().String(), "CI_COMMIT_SHA="+head,
		"CI_MERGE_REQUEST_PROJECT_PATH=group/sub/widget", "CI_MERGE_REQUEST_IID=2", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main")
	job := pipeline["cordon"]
	w.Output(w.Command("sh", "-ec", strings.Join(job.Script, "\n"))).Want(0, "PASSED", head[:12])
	testbed.Contains(t, textOf(t, w.Dir, job.Artifacts.Reports["junit"]), "<testsuite")
}

func TestANewAdvisoryLeadsTheCommentAndThePage(t *testing.T) {
	const inherited, introduced = "GHSA-2222-2222-2222", "GHSA-35jh-r3h4-6jhm"
	w := world(t)
	registry, advisories := w.Registry(), w.Advisories()
	for name, id := range map[string]string{"already-there": inherited, "zz-newcomer": introduced} {
		registry.Publish(name, nil, files{"index.js": ""})
		advisories.Add(name+"@1.0.0", testbed.Advisory{ID: id, Severity: "HIGH"})
	}
	repo := w.Repo(registry.Project("", nil, "already-there"))
	github := w.GitHub(repo)
	github.SetPull(1, fromFork(repo.OpenPR("1", registry.Project("", nil, "already-there", "zz-newcomer"))))

	w.Audited("acme/widget#1", "--test", "true", "--fail-on", "advisory", "--comment", "--status", "--out", "out").Want(1)
	_, page, _ := strings.Cut(textOf(t, w.Dir, "out/report.html"), "<body")
	for where, text := range map[string]string{"comment": theComment(t, github), "page": page} {
		before, after, _ := strings.Cut(text, introduced)
		if !strings.Contains(before, "zz-newcomer") || strings.Contains(before, "already-there") || !strings.Contains(after, inherited) {
			t.Errorf("the %s does not lead with the new advisory:\n%s", where, text)
		}
		testbed.Contains(t, after, "brings in 1 dependency with an advisory")
	}
	testbed.Contains(t, github.Statuses()[0].Description, "Review; advisories: 1")
}
