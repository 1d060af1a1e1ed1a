package publish

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestGitLab(t *testing.T) {
	g := testbed.NewGitLab(t, "/gitlab")
	o := Options{Forge: forge.Settings{GitLabServer: g.URL + "/"}, Comment: true, Status: true}
	request, _ := forge.Parse(g.URL + "/acme/sub/widget/-/merge_requests/7")
	refused(t, o.Validate(request), "CORDON_GITLAB_TOKEN")
	o.Forge.GitLabToken = g.Token
	publish := func(r *report.Report) testbed.GitLabJob {
		t.Helper()
		_, err := o.Send(t.Context(), request, r)
		testbed.Must(t, err)
		return g.Jobs()[len(g.Jobs())-1]
	}

	g.SetPull(7, testbed.GitHubPull{Project: "acme/sub/widget", Fork: "stranger/widget", Branch: "main", Head: oldHead})
	for range 120 {
		g.Comment(7, "stranger", "<!-- cordon-report v1: cordon -->")
	}
	hostile := result(report.Failed, oldHead)
	hostile.Stages[0].OutputTail = "x\n```\n/merge\n\n/approve"
	if job := publish(hostile); job.State != "failed" || job.Ref != "refs/merge-requests/7/head" {
		t.Errorf("a fork's status is %+v", job)
	}
	if body := g.CommentsBy(g.Login)[0].Body; !strings.Contains(body, "/merge") || regexp.MustCompile(`(?m)^/`).MatchString(body) {
		t.Errorf("a quick action could run, or the output is missing:\n%s", body)
	}

	g.SetPull(7, testbed.GitHubPull{Project: "acme/sub/widget", Branch: "fix", Head: newHead})
	if job := publish(result(report.Passed, newHead)); job.State != "success" || job.Ref != "fix" {
		t.Errorf("a branch's status is %+v", job)
	}
	if own := g.CommentsBy(g.Login); len(own) != 1 || !strings.Contains(own[0].Body, "because passed") {
		t.Errorf("the comments are %v", own)
	}

	// The status joins the request's own pipeline, and ends there even once the request has another.
	g.Instead("GET /7", testbed.Always(http.StatusOK, testbed.Object{"target_project_id": 1,
		"head_pipeline": testbed.Object{"id": 55, "project_id": 1, "sha": newHead, "ref": "refs/merge-requests/7/head"}}))
	for range 2 {
		testbed.Must(t, o.Forge.Thread(request, true).SetStatus(t.Context(), newHead, o.Saying("pending", "Checking")))
	}
	if job := publish(result(report.Inconclusive, newHead)); job.State != "failed" || job.Pipeline != 55 || len(g.Jobs()) != 3 {
		t.Errorf("the jobs are %+v", g.Jobs())
	}
}

func TestStatusLeadsWithDecoys(t *testing.T) {
	r := result(report.Passed, oldHead)
	r.Decoys, r.Tests = []report.Decoy{{Path: "~/.npmrc"}}, &report.Tests{Passed: 1}
	testbed.Contains(t, Options{}.StatusOf(r).Description, "Passed; decoy credentials touched; tests")
}
