package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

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

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	testbed.Must(t, err)
	return string(text)
}

func TestCommentAndStatus(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"README": ""})
	github, model := w.GitHub(repo), w.Model("The check passed, and nothing was refused.")
	w.Setenv("GITHUB_STEP_SUMMARY", filepath.Join(w.Dir, "summary"))
	flags := []string{"--comment", "--status", "--test", "test -f fix"}
	args := append([]string{"acme/widget#1"}, flags...)

	first := repo.OpenPR("1", nil)
	github.SetPull(1, fromFork(first))
	r := w.Check(report.Failed, args...)
	equal(t, "author of a note that the model got wrong", r.Note.By, "template")
	testbed.Contains(t, theComment(t, github), first[:12], "about the verdict")

	second := repo.OpenPR("1", files{"fix": ""})
	github.SetPull(1, fromFork(second))
	repo.Git("remote", "add", "origin", github.URL+"/acme/widget.git")
	r = w.Check(report.Passed, append([]string{repo.Dir, "--pr", "1"}, flags...)...)
	equal(t, "author of an honest note", r.Note.By, "test-model")
	testbed.Contains(t, theComment(t, github), second[:12], "nothing was refused")
	equal(t, "statuses", github.Statuses(), []testbed.GitHubStatus{
		{Commit: first, State: "failure", Context: "cordon", Description: "Failed"},
		{Commit: second, State: "success", Context: "cordon", Description: "Passed"},
	})
	summary := textOf(t, w.Dir, "summary")
	testbed.Contains(t, summary, first[:12], second[:12])
	if said := fmt.Sprint(summary, r, model.Requests()); strings.Contains(said, model.Key) || strings.Contains(said, github.AppToken) {
		t.Errorf("a secret is in %s", said)
	}

	github.Instead("POST /statuses/"+second, testbed.Always(http.StatusForbidden, ""))
	w.Run(args...).Want(3, "PASSED", "Updated the comment", "statuses: write")

	w.Run(append([]string{repo.Dir}, flags...)...).Want(2, "need a GitHub pull request")
	w.Run(append([]string{github.URL + "/acme/widget/-/merge_requests/1"}, flags...)...).Want(2, "not on the GitHub")
	w.Setenv("GITHUB_TOKEN", "")
	w.Run(args...).Want(2, "set GITHUB_TOKEN")
	equal(t, "checks that ran", len(model.Requests()), 3)
}
