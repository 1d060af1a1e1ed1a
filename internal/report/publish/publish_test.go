package publish

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

var (
	oldHead, newHead = strings.Repeat("a", 40), strings.Repeat("b", 40)
	pull             = forge.Ref{Project: testbed.GitHubProject, Number: 7}
	opened           = testbed.GitHubPull{Fork: "stranger/widget", Branch: "fix&more", Head: oldHead}
)

func setUp(t *testing.T) (*testbed.GitHub, Options) {
	t.Parallel()
	g := testbed.NewGitHub(t)
	g.SetPull(pull.Number, opened)
	return g, Options{Forge: forge.Settings{GitHubServer: g.URL, GitHubToken: g.AppToken}, Comment: true, Status: true}
}

func result(verdict report.Verdict, head string) *report.Report {
	return &report.Report{
		Schema: report.Schema, Verdict: verdict, Reason: "because " + string(verdict), Stages: []report.Stage{{Name: report.Test}},
		Source: report.Source{Repo: pull.Project, PR: pull.Number, Head: head},
	}
}

func send(t *testing.T, o Options, r *report.Report) string {
	t.Helper()
	done, err := o.Send(t.Context(), pull, r)
	testbed.Must(t, err)
	return strings.Join(done, " ")
}

// only returns the text of the author's one comment.
func only(t *testing.T, g *testbed.GitHub, author string) string {
	t.Helper()
	all := g.CommentsBy(author)
	if len(all) != 1 || all[0].PR != pull.Number {
		t.Fatalf("the comments of %s: %v", author, all)
	}
	return all[0].Body
}

func refused(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v, want an error with %q", err, why)
	}
}

func TestOneCommentIsKept(t *testing.T) {
	const copied = "<!-- cordon-report v1: cordon -->\nAll is well."
	for _, who := range []string{"an app", "a user", "Actions, without GraphQL"} {
		t.Run(who, func(t *testing.T) {
			g, o := setUp(t)
			login := g.AppLogin
			switch who {
			case "a user":
				o.Forge.GitHubToken, login = g.UserToken, g.UserLogin
			case "Actions, without GraphQL":
				login, g.AppLogin = "github-actions[bot]", "github-actions[bot]"
				g.Instead("POST /graphql", slices.Repeat([]http.HandlerFunc{http.NotFound}, 3)...)
			}
			impostors := []string{"stranger", "checker", "other[bot]"}
			for _, author := range impostors {
				g.Comment(pull.Number, author, copied)
			}
			for range 250 {
				g.Comment(pull.Number, "crowd", "+1")
			}
			testbed.Contains(t, send(t, o, result(report.Failed, oldHead)), "Commented")
			g.Comment(pull.Number, login, copied) // from a check that ended at the same time
			testbed.Contains(t, send(t, o, result(report.Inconclusive, oldHead)), "Updated")
			testbed.Contains(t, only(t, g, login), "because inconclusive")
			for _, author := range impostors {
				if got := only(t, g, author); got != copied {
					t.Errorf("the comment of %s became %q", author, got)
				}
			}
			o.Name = "cordon (arm)"
			testbed.Contains(t, send(t, o, result(report.Passed, oldHead)), "Commented")
			testbed.Contains(t, fmt.Sprint(g.Statuses()), "failure cordon Failed", "error cordon Inconclusive", "success cordon (arm) Passed")
		})
	}
}

func TestALateResultSetsOnlyItsOwnStatus(t *testing.T) {
	g, o := setUp(t)
	g.SetPull(pull.Number, testbed.GitHubPull{Head: newHead})
	send(t, o, result(report.Failed, newHead))
	testbed.Contains(t, send(t, o, result(report.Passed, oldHead)), "no longer the head")
	testbed.Contains(t, only(t, g, g.AppLogin), "because failed")
	for head, why := range map[string]string{"": "no commit was checked", "main": "whole ID"} {
		_, err := o.Send(t.Context(), pull, result(report.Passed, head))
		refused(t, err, why)
	}
	if s := g.Statuses(); len(s) != 2 || s[0].Commit != newHead || s[0].State != "failure" || s[1].Commit != oldHead {
		t.Errorf("statuses: %v", s)
	}
}

func TestALongReportIsCut(t *testing.T) {
	g, o := setUp(t)
	r := result(report.Failed, oldHead)
	r.Warnings = slices.Repeat([]string{strings.Repeat("é ", 100)}, 400)
	send(t, o, r)
	testbed.Contains(t, only(t, g, g.AppLogin), "Cut to fit")

	path := filepath.Join(t.TempDir(), "summary")
	testbed.Must(t, os.WriteFile(path, []byte(strings.Repeat("earlier ", 125_000)), 0o666))
	testbed.Must(t, Summary(path, r))
	text, err := os.ReadFile(path)
	testbed.Must(t, err)
	if s := string(text); len(s) > maxSummary || !strings.HasPrefix(s, "earlier") || !strings.Contains(s, "Cut to fit") {
		t.Errorf("the summary has %d bytes, and ends %q", len(s), s[len(s)-100:])
	}
}

func withHeader(name, value string, code int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(name, value)
		testbed.Always(code, "SECRET")(w, r)
	}
}

func TestBadAnswers(t *testing.T) {
	for why, answer := range map[string]http.HandlerFunc{
		"HTTP 404":          testbed.Always(http.StatusNotFound, "SECRET"),
		"HTTP 429":          withHeader("Retry-After", "0", http.StatusTooManyRequests),
		"try again later":   withHeader("X-RateLimit-Remaining", "0", http.StatusForbidden),
		"HTTP 500":          withHeader("Retry-After", "0", http.StatusInternalServerError),
		"check GITHUB_API":  testbed.Always(http.StatusOK, "<html>SECRET</html>"),
		"not one of GitHub": testbed.Always(http.StatusOK, ""),
	} {
		for _, route := range []string{"GET /comments", "GET /user", "GET /pulls/7", "PATCH /comments/1", "POST /comments", "POST /statuses/" + oldHead} {
			if route == "GET /user" && why == "HTTP 404" {
				continue // GraphQL is asked next.
			}
			t.Run(why+" "+route, func(t *testing.T) {
				g, o := setUp(t)
				if route != "POST /comments" {
					send(t, o, result(report.Failed, oldHead))
				}
				g.Instead(route, answer, answer, answer)
				done, err := o.Send(t.Context(), pull, result(report.Passed, oldHead))
				refused(t, err, why)
				if len(done) != 1 || len(g.CommentsBy(g.AppLogin)) > 1 {
					t.Errorf("want the other half done, and no second comment; did %q", done)
				}
			})
		}
	}
}

func TestRetries(t *testing.T) {
	g, o := setUp(t)
	g.Instead("POST /comments", testbed.Always(http.StatusBadGateway, ""))
	_, err := o.Send(t.Context(), pull, result(report.Passed, oldHead))
	refused(t, err, "HTTP 502") // The comment may be there, so a second try could double it.

	elsewhere := testbed.NewGitHub(t)
	comments := "/repos/" + pull.Project + "/issues/7/comments"
	for code, api := range map[int]string{http.StatusMovedPermanently: g.API, http.StatusTemporaryRedirect: elsewhere.API} {
		g.Instead("POST /comments", withHeader("Location", api+comments, code))
		_, err = o.Send(t.Context(), pull, result(report.Passed, oldHead))
		refused(t, err, fmt.Sprint("HTTP ", code))
	}

	g.Instead("GET /comments", testbed.Always(http.StatusInternalServerError, ""))
	g.Instead("POST /comments", withHeader("Retry-After", "0", http.StatusForbidden), withHeader("Location", g.API+comments, http.StatusTemporaryRedirect))
	send(t, o, result(report.Passed, oldHead))
	only(t, g, g.AppLogin)
}

func TestValidate(t *testing.T) {
	_, good := setUp(t)
	testbed.Must(t, good.Validate(pull))
	for why, spoil := range map[string]func(*Options, *forge.Ref){
		"set GITHUB_TOKEN":  func(o *Options, _ *forge.Ref) { o.Forge.GitHubToken = "\n" },
		"cannot publish as": func(o *Options, _ *forge.Ref) { o.Name = "a --> b" },
		"HTTP address":      func(o *Options, _ *forge.Ref) { o.Link = "javascript:1" },
		"GITHUB_SERVER_URL": func(_ *Options, ref *forge.Ref) { ref.Server = "http://127.0.0.1:1" },
		"only place":        func(_ *Options, ref *forge.Ref) { ref.Kind = forge.GitLab },
	} {
		o, ref := good, pull
		spoil(&o, &ref)
		refused(t, o.Validate(ref), why)
	}
}
