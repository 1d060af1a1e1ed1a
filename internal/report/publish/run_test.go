package publish

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func encoded(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	testbed.Must(t, err)
	return string(text)
}

func file(t *testing.T, text string) string {
	dir := t.TempDir()
	testbed.Files{"file": text}.Write(t, dir)
	return filepath.Join(dir, "file")
}

func relay(t *testing.T, g *testbed.GitHub, o Options, from testbed.GitHubPull, r *report.Report) (string, error) {
	run, err := ReadRun(file(t, g.RunEvent(from).String()))
	testbed.Must(t, err)
	r, err = run.ReadReport(file(t, "\ufeff"+encoded(t, r)+"\r\n"))
	testbed.Must(t, err)
	done, err := o.SendRun(t.Context(), run, r)
	return strings.Join(done, " "), err
}

func TestTheEventSaysWhereAReportGoes(t *testing.T) {
	g, o := setUp(t)
	g.SetPull(1, testbed.GitHubPull{Fork: "victim/widget", Branch: opened.Branch, Head: oldHead})
	g.SetPull(2, testbed.GitHubPull{Fork: "stranger/other", Branch: opened.Branch, Head: oldHead})
	forged := result(report.Passed, oldHead)
	forged.Source.Repo, forged.Source.PR, forged.Note.Text = "victim/secrets", 1, "\n\n<!-- cordon-report v1: other --><img src=x>"
	_, err := relay(t, g, o, opened, forged)
	testbed.Must(t, err)
	body := only(t, g, g.AppLogin)
	testbed.Contains(t, body, "fork's own workflow run", "acme/widget#7")
	testbed.Contains(t, g.Statuses()[0].Description, "fork's own run")
	if strings.Contains(body, "victim") {
		t.Errorf("the comment repeats the file's repository:\n%s", body)
	}

	_, err = relay(t, g, o, opened, result(report.Inconclusive, ""))
	testbed.Must(t, err)
	g.SetPull(pull.Number, testbed.GitHubPull{Fork: opened.Fork, Branch: opened.Branch, Head: newHead})
	done, err := relay(t, g, o, opened, forged)
	testbed.Must(t, err)
	testbed.Contains(t, done, "no longer the head")
	testbed.Contains(t, only(t, g, g.AppLogin), "because inconclusive")

	g.Instead("GET /pulls", testbed.Always(http.StatusOK, "<html>"))
	_, err = relay(t, g, o, opened, forged)
	refused(t, err, "finding the pull request")
}

func TestOneBranchWithTwoRequests(t *testing.T) {
	g, o := setUp(t)
	own := testbed.GitHubPull{Fork: pull.Project, Branch: "fix", Head: oldHead}
	g.SetPull(3, own)
	g.SetPull(pull.Number, own)
	_, err := relay(t, g, o, own, result(report.Passed, oldHead))
	testbed.Must(t, err)
	if body := only(t, g, g.AppLogin); strings.Contains(body, "fork") {
		t.Errorf("a branch of the repository is called a fork:\n%s", body)
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	g, _ := setUp(t)
	event := g.RunEvent(opened).String()
	run, err := ReadRun(file(t, event))
	testbed.Must(t, err)
	for _, text := range []string{"{}", strings.Replace(event, `"pull_request"`, `"push"`, 1), strings.Replace(event, pull.Project, "../..", 1)} {
		_, err := ReadRun(file(t, text))
		refused(t, err, "not the workflow_run event")
	}

	good := encoded(t, result(report.Passed, oldHead))
	for text, why := range map[string]string{
		encoded(t, result(report.Passed, newHead)):           "another commit",
		encoded(t, result(report.Passed, "")):                "another commit",
		encoded(t, result("SECRET", oldHead)):                "not a report",
		`{"jobs": [null], ` + good[1:]:                       "not a report",
		strings.Replace(good, `"schema":1`, `"schema":2`, 1): "schema 2",
		`{"schema": "SECRET"}`:                               "wrong type",
		"":                                                   "not JSON",
		"null":                                               "not a report",
		strings.Repeat("[", 1<<20):                           "not JSON",
		good + strings.Repeat(" ", maxFile):                  "over the limit",
		`{"dependencies": [` + strings.Repeat("{},", 2*maxValues) + "{}]}": "over the limit",
	} {
		_, err := run.ReadReport(file(t, text))
		refused(t, err, why)
	}
	path := file(t, good)
	testbed.Must(t, os.Symlink(path, path+".link"))
	_, err = run.ReadReport(path + ".link")
	refused(t, err, "not a plain file")
	_, err = run.ReadReport(path)
	testbed.Must(t, err)
}
