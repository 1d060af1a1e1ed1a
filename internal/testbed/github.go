package testbed

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

// GitHubProject is the one repository of a GitHub.
const GitHubProject = "acme/widget"

// GitHub is a GitHub Enterprise Server on loopback: the routes of GitHub's OpenAPI
// description for pull requests, comments and statuses.
type GitHub struct {
	URL, API string
	// AppToken is refused /user, as an Actions token is, and writes as AppLogin. UserToken writes as UserLogin.
	AppToken, AppLogin, UserToken, UserLogin string

	mux      *http.ServeMux
	mu       sync.Mutex
	pulls    map[int]GitHubPull
	comments []GitHubComment
	lastID   int
	statuses []GitHubStatus
	instead  map[string][]http.HandlerFunc
}

// GitHubPull is an open pull request to main.
type GitHubPull struct{ Fork, Branch, Head string }

// GitHubComment is a comment on a pull request.
type GitHubComment struct {
	ID, PR       int
	Author, Body string
}

// GitHubStatus is a commit status.
type GitHubStatus struct {
	Commit, State, Context, Description string
	TargetURL                           string `json:"target_url"`
}

// NewGitHub starts a GitHub with no pull request.
func NewGitHub(t testing.TB) *GitHub {
	g := &GitHub{
		AppToken: "ghs_testbed", AppLogin: "checker[bot]", UserToken: "ghp_testbed", UserLogin: "maintainer",
		mux: http.NewServeMux(), pulls: map[int]GitHubPull{}, instead: map[string][]http.HandlerFunc{},
	}
	const repo = " /api/v3/repos/" + GitHubProject
	for pattern, answer := range map[string]func(gitHubCall) (int, any){
		"GET /api/v3/user":                       g.user,
		"POST /api/graphql":                      g.viewer,
		"GET" + repo + "/pulls":                  g.listPulls,
		"GET" + repo + "/pulls/{n}":              g.getPull,
		"GET" + repo + "/issues/{n}/comments":    g.listComments,
		"POST" + repo + "/issues/{n}/comments":   g.addComment,
		"PATCH" + repo + "/issues/comments/{n}":  g.changeComment,
		"DELETE" + repo + "/issues/comments/{n}": g.changeComment,
		"POST" + repo + "/statuses/{commit...}":  g.addStatus,
	} {
		g.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { g.serve(w, r, answer) })
	}
	server := httptest.NewServer(g.mux)
	t.Cleanup(server.Close)
	g.URL, g.API = server.URL, server.URL+"/api/v3"
	return g
}

// GitHub starts a GitHub that serves repo, and gives cordon its app's token.
func (w *World) GitHub(repo *Repo) *GitHub {
	g := NewGitHub(w.T)
	g.mux.Handle("/"+GitHubProject+".git/", repo.Handler("/"+GitHubProject+".git"))
	w.Setenv("GITHUB_SERVER_URL", g.URL)
	w.Setenv("GITHUB_API_URL", g.API)
	w.Setenv("GITHUB_TOKEN", g.AppToken)
	return g
}

// Serve hands the paths under a folder of the site, such as a release's, to h.
func (g *GitHub) Serve(folder string, h http.Handler) {
	g.mux.Handle(folder, http.StripPrefix(folder, h))
}

// SetPull opens or moves a pull request.
func (g *GitHub) SetPull(number int, pull GitHubPull) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pulls[number] = pull
}

// Comment adds anyone's comment.
func (g *GitHub) Comment(pr int, author, body string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.add(pr, author, body)
}

// CommentsBy returns an author's comments, oldest first.
func (g *GitHub) CommentsBy(author string) []GitHubComment {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.comments), func(c GitHubComment) bool { return c.Author != author })
}

// Statuses returns every status that was set, oldest first.
func (g *GitHub) Statuses() []GitHubStatus {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.statuses)
}

// Instead answers the next requests of a route, one with each handler. A route is a
// method and the end of a path, as in "POST /comments".
func (g *GitHub) Instead(route string, handlers ...http.HandlerFunc) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.instead[route] = handlers
}

// RunEvent is the workflow_run event that follows a pull request's run.
func (g *GitHub) RunEvent(pull GitHubPull) Object {
	return Object{"action": "completed", "repository": Object{"full_name": GitHubProject}, "workflow_run": Object{
		"event": "pull_request", "head_sha": pull.Head, "head_branch": pull.Branch, "head_repository": Object{"full_name": pull.Fork},
		"pull_requests": []Object{}, "html_url": g.URL + "/" + GitHubProject + "/actions/runs/1",
	}}
}

type gitHubCall struct {
	*http.Request
	answer http.Header
	login  string
	n      int
}

func (g *GitHub) serve(w http.ResponseWriter, r *http.Request, answer func(gitHubCall) (int, any)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for route, handlers := range g.instead {
		if method, end, _ := strings.Cut(route, " "); len(handlers) > 0 && method == r.Method && strings.HasSuffix(r.URL.Path, end) {
			g.instead[route] = handlers[1:]
			handlers[0](w, r)
			return
		}
	}
	call := gitHubCall{Request: r, answer: w.Header()}
	call.n, _ = strconv.Atoi(r.PathValue("n"))
	call.login = map[string]string{"Bearer " + g.AppToken: g.AppLogin, "Bearer " + g.UserToken: g.UserLogin}[r.Header.Get("Authorization")]
	if call.login == "" {
		Always(gitHubError(http.StatusUnauthorized))(w, r)
		return
	}
	Always(answer(call))(w, r)
}

func gitHubError(code int) (int, any) { return code, Object{"message": http.StatusText(code)} }

func (g *GitHub) user(c gitHubCall) (int, any) {
	if c.login == g.AppLogin {
		return gitHubError(http.StatusForbidden)
	}
	return http.StatusOK, Object{"login": c.login}
}

func (*GitHub) viewer(c gitHubCall) (int, any) {
	return http.StatusOK, Object{"data": Object{"viewer": Object{"login": c.login}}}
}

func (c gitHubCall) page(items []Object) (int, any) {
	query := c.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, err := strconv.Atoi(query.Get("per_page"))
	if page, size = max(1, page), min(size, 100); err != nil {
		size = 30
	}
	if page*size < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		c.answer.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.Path, query.Encode()))
	}
	return http.StatusOK, append([]Object{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...)
}

func (g *GitHub) pull(number int) Object {
	p := g.pulls[number]
	return Object{
		"number": number, "state": "open", "head": Object{"sha": p.Head, "ref": p.Branch, "repo": Object{"full_name": p.Fork}},
		"base": Object{"ref": "main", "repo": Object{"full_name": GitHubProject, "clone_url": g.URL + "/" + GitHubProject + ".git"}},
	}
}

func (g *GitHub) getPull(c gitHubCall) (int, any) {
	if _, ok := g.pulls[c.n]; !ok {
		return gitHubError(http.StatusNotFound)
	}
	return http.StatusOK, g.pull(c.n)
}

func (g *GitHub) listPulls(c gitHubCall) (int, any) {
	var items []Object
	for _, number := range slices.Sorted(maps.Keys(g.pulls)) {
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

func (g *GitHub) add(pr int, author, body string) GitHubComment {
	g.lastID++
	g.comments = append(g.comments, GitHubComment{g.lastID, pr, author, body})
	return g.comments[len(g.comments)-1]
}

func (g *GitHub) listComments(c gitHubCall) (int, any) {
	var items []Object
	for _, comment := range g.comments {
		if comment.PR == c.n {
			items = append(items, comment.object())
		}
	}
	return c.page(items)
}

func (c gitHubCall) commentBody() (string, bool) {
	var in struct{ Body string }
	err := json.NewDecoder(c.Body).Decode(&in)
	return in.Body, err == nil && in.Body != "" && utf8.RuneCountInString(in.Body) <= 65536
}

func (g *GitHub) addComment(c gitHubCall) (int, any) {
	body, ok := c.commentBody()
	if !ok {
		return gitHubError(http.StatusUnprocessableEntity)
	}
	return http.StatusCreated, g.add(c.n, c.login, body).object()
}

// changeComment, like GitHub, lets whoever has write access change anyone's comment.
func (g *GitHub) changeComment(c gitHubCall) (int, any) {
	i := slices.IndexFunc(g.comments, func(comment GitHubComment) bool { return comment.ID == c.n })
	body, ok := c.commentBody()
	switch {
	case i < 0:
		return gitHubError(http.StatusNotFound)
	case c.Method == http.MethodDelete:
		g.comments = slices.Delete(g.comments, i, i+1)
		return http.StatusNoContent, ""
	case !ok:
		return gitHubError(http.StatusUnprocessableEntity)
	}
	g.comments[i].Body = body
	return http.StatusOK, g.comments[i].object()
}

func (g *GitHub) addStatus(c gitHubCall) (int, any) {
	s := GitHubStatus{Commit: c.PathValue("commit")}
	if json.NewDecoder(c.Body).Decode(&s) != nil || utf8.RuneCountInString(s.Description) > 140 ||
		!slices.Contains([]string{"error", "failure", "pending", "success"}, s.State) {
		return gitHubError(http.StatusUnprocessableEntity)
	}
	g.statuses = append(g.statuses, s)
	return http.StatusCreated, Object{"id": len(g.statuses), "state": s.State, "context": s.Context}
}
