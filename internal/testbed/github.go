package testbed

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// GitHubProject is the repository of a pull request that names no other.
const GitHubProject = "acme/widget"

// GitHub is a GitHub Enterprise Server on loopback: the routes of GitHub's OpenAPI
// description for pull requests, comments, statuses and an app's tokens.
type GitHub struct {
	URL, API string
	// AppToken is refused /user, as an Actions token is, and writes as AppLogin. UserToken writes as UserLogin.
	AppToken, AppLogin, UserToken, UserLogin string

	*fakeForge
	// minted has the tokens that the app's key has bought.
	minted    map[string]GitHubToken
	tokenLife time.Duration
}

// NewGitHub starts a GitHub with no pull request.
func NewGitHub(t testing.TB) *GitHub {
	g := &GitHub{
		AppToken: "ghs_testbed", AppLogin: "checker[bot]", UserToken: "ghp_testbed", UserLogin: "maintainer",
		minted: map[string]GitHubToken{}, tokenLife: time.Hour,
	}
	g.fakeForge = newFakeForge(t, g.login, GitHubComment.object)
	const repo = " /api/v3/repos/{owner}/{repo}"
	for pattern, answer := range map[string]func(forgeCall) (int, any){
		"GET /api/v3/user":                               g.user,
		"POST /api/graphql":                              g.viewer,
		"GET /api/v3/user/repos":                         func(c forgeCall) (int, any) { return c.page(g.projects("full_name")) },
		"GET /api/v3/app/installations":                  func(c forgeCall) (int, any) { return c.page([]Object{{"id": 1, "suspended_at": nil}}) },
		"GET /api/v3/installation/repositories":          func(forgeCall) (int, any) { return http.StatusOK, Object{"repositories": g.projects("full_name")} },
		"GET" + repo + "/pulls":                          g.listPulls,
		"GET" + repo + "/pulls/{n}":                      g.getPull,
		"GET" + repo + "/issues/{n}/comments":            g.listComments,
		"POST" + repo + "/issues/{n}/comments":           g.addComment,
		"PATCH" + repo + "/issues/comments/{n}":          g.changeComment,
		"DELETE" + repo + "/issues/comments/{n}":         g.changeComment,
		"POST" + repo + "/statuses/{commit...}":          g.addStatus,
		"GET" + repo + "/commits/{commit}/status":        g.combinedStatus,
		"GET" + repo + "/installation":                   g.installation,
		"POST /api/v3/app/installations/1/access_tokens": g.mint,
	} {
		g.handle(pattern, answer)
	}
	g.URL, g.API = g.site, g.site+"/api/v3"
	return g
}

// GitHub starts a GitHub that serves repo, and gives cordon its app's token.
func (w *World) GitHub(repo *Repo) *GitHub {
	g := NewGitHub(w.T)
	g.Host(GitHubProject, repo)
	w.Setenv("GITHUB_SERVER_URL", g.URL)
	w.Setenv("GITHUB_API_URL", g.API)
	w.Setenv("GITHUB_TOKEN", g.AppToken)
	return g
}

// RunEvent is the workflow_run event that follows a pull request's run.
func (g *GitHub) RunEvent(pull GitHubPull) Object {
	return Object{"action": "completed", "repository": Object{"full_name": GitHubProject}, "workflow_run": Object{
		"event": "pull_request", "head_sha": pull.Head, "head_branch": pull.Branch, "head_repository": Object{"full_name": pull.Fork},
		"pull_requests": []Object{}, "html_url": g.URL + "/" + GitHubProject + "/actions/runs/1",
	}}
}

func (g *GitHub) user(c forgeCall) (int, any) {
	if c.login == g.AppLogin {
		return forgeError(http.StatusForbidden)
	}
	return http.StatusOK, Object{"login": c.login}
}

func (*GitHub) viewer(c forgeCall) (int, any) {
	return http.StatusOK, Object{"data": Object{"viewer": Object{"login": c.login}}}
}

func (g *GitHub) pull(number int) Object {
	p := g.pulls[number]
	return Object{
		"number": number, "updated_at": p.Updated, "state": map[bool]string{false: "open", true: "closed"}[p.Closed], "head": Object{"sha": p.Head, "ref": p.Branch, "repo": Object{"full_name": p.Fork}},
		"base": Object{"ref": p.Base, "repo": Object{"full_name": p.Project, "clone_url": g.URL + "/" + p.Project + ".git"}},
	}
}

func (g *GitHub) getPull(c forgeCall) (int, any) {
	if !strings.EqualFold(g.pulls[c.n].Project, c.repository()) {
		return forgeError(http.StatusNotFound)
	}
	return http.StatusOK, g.pull(c.n)
}

func (g *GitHub) listPulls(c forgeCall) (int, any) {
	var items []Object
	for _, number := range g.open(c.repository()) {
		owner, _, _ := strings.Cut(g.pulls[number].Fork, "/")
		if head := c.FormValue("head"); head == "" || head == owner+":"+g.pulls[number].Branch {
			items = append(items, g.pull(number))
		}
	}
	return c.page(items)
}

func (c GitHubComment) object() Object {
	return Object{"id": c.ID, "body": c.Body, "user": Object{"login": c.Author}}
}

func (g *GitHub) addStatus(c forgeCall) (int, any) {
	s := GitHubStatus{Commit: c.PathValue("commit")}
	if json.NewDecoder(c.Body).Decode(&s) != nil || utf8.RuneCountInString(s.Description) > 140 ||
		!slices.Contains([]string{"error", "failure", "pending", "success"}, s.State) {
		return forgeError(http.StatusUnprocessableEntity)
	}
	g.statuses = append(g.statuses, s)
	return http.StatusCreated, Object{"id": len(g.statuses), "state": s.State, "context": s.Context}
}

func (g *GitHub) combinedStatus(c forgeCall) (int, any) {
	latest := map[string]Object{}
	for _, s := range g.statuses {
		if s.Commit == c.PathValue("commit") {
			latest[s.Context] = Object{"state": s.State, "context": s.Context, "description": s.Description, "target_url": orNull(s.TargetURL)}
		}
	}
	code, page := c.page(slices.Collect(maps.Values(latest)))
	return code, Object{"statuses": page}
}

func (c forgeCall) repository() string { return c.PathValue("owner") + "/" + c.PathValue("repo") }

// Event is the signed pull_request event of a request as it is now, for the service at url.
func (g *GitHub) Event(url, action string, number int) Delivery {
	g.mu.Lock()
	defer g.mu.Unlock()
	event := Object{"action": action, "number": number, "pull_request": g.pull(number),
		"repository": Object{"full_name": g.pulls[number].Project, "clone_url": "http://127.0.0.1:1/elsewhere.git"}}
	if action == "edited" {
		event["changes"] = Object{"base": Object{"ref": Object{"from": "main"}}}
	}
	body, _ := json.Marshal(event)
	return GitHubDelivery(url, "pull_request", string(body))
}

// GitHubDelivery signs any body with HookSecret.
func GitHubDelivery(url, kind, body string) Delivery {
	return Delivery{url + "/v1/hooks/github", body, map[string]string{
		"X-GitHub-Event": kind, "X-GitHub-Delivery": rand.Text(), "X-Hub-Signature-256": fmt.Sprintf("sha256=%x", sign(HookSecret, body)),
	}}
}
