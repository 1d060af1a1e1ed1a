package testbed

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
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
	"time"
	"unicode/utf8"
)

// fakeForge is what GitHub and GitLab have in common. A request's number is unique among all of its projects.
type fakeForge struct {
	site string
	mux  *http.ServeMux
	// whoIs is empty for a caller who may not make the call.
	whoIs    func(forgeCall) string
	describe func(GitHubComment) Object

	mu       sync.Mutex
	down     bool
	calls    []string
	pulls    map[int]GitHubPull
	comments []GitHubComment
	lastID   int
	statuses []GitHubStatus
	instead  map[string][]http.HandlerFunc
}

// GitHubPull is a pull or merge request. Project defaults to GitHubProject, and Base to main.
type GitHubPull struct {
	Fork, Branch, Head string
	Project, Base      string
	Closed             bool
	// Updated is long ago unless it is set.
	Updated time.Time
}

// GitHubComment is a comment on a pull or merge request.
type GitHubComment struct {
	ID, PR       int
	Author, Body string
}

// GitHubStatus is a commit status.
type GitHubStatus struct {
	Commit, State, Context, Description string
	TargetURL                           string `json:"target_url"`
}

func newFakeForge(t testing.TB, whoIs func(forgeCall) string, describe func(GitHubComment) Object) *fakeForge {
	f := &fakeForge{mux: http.NewServeMux(), whoIs: whoIs, describe: describe, pulls: map[int]GitHubPull{}, instead: map[string][]http.HandlerFunc{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		down := f.down
		f.calls = append(f.calls, r.Method+" "+r.URL.Path)
		f.mu.Unlock()
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			f.mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.site = server.URL
	return f
}

// Host serves repo as a project, to anyone.
func (f *fakeForge) Host(project string, repo *Repo) {
	f.mux.Handle("/"+project+".git/", repo.Handler("/"+project+".git"))
}

// Serve hands the paths under a folder of the site, such as a release's, to h.
func (f *fakeForge) Serve(folder string, h http.Handler) {
	f.mux.Handle(folder, http.StripPrefix(folder, h))
}

// SetDown begins or ends an outage of the whole site.
func (f *fakeForge) SetDown(down bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.down = down
}

// Calls counts the requests of a route, as Instead words one.
func (f *fakeForge) Calls(route string) (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	method, end, _ := strings.Cut(route, " ")
	for _, call := range f.calls {
		if strings.HasPrefix(call, method) && strings.HasSuffix(call, end) {
			n++
		}
	}
	return n
}

// SetPull opens, moves or closes a request.
func (f *fakeForge) SetPull(number int, pull GitHubPull) {
	f.mu.Lock()
	defer f.mu.Unlock()
	pull.Project, pull.Base = cmp.Or(pull.Project, GitHubProject), cmp.Or(pull.Base, "main")
	f.pulls[number] = pull
}

func (f *fakeForge) projects(field string) (items []Object) {
	names := map[string]bool{}
	for _, p := range f.pulls {
		names[p.Project] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		items = append(items, Object{field: name})
	}
	return items
}

// open lists the numbers of a project's open requests.
func (f *fakeForge) open(project string) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.pulls)), func(n int) bool { return f.pulls[n].Closed || !strings.EqualFold(f.pulls[n].Project, project) })
}

// Comment adds anyone's comment.
func (f *fakeForge) Comment(pr int, author, body string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(pr, author, body)
}

// CommentsBy returns an author's comments, oldest first.
func (f *fakeForge) CommentsBy(author string) []GitHubComment {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.comments), func(c GitHubComment) bool { return c.Author != author })
}

// Statuses returns every status that was set, oldest first.
func (f *fakeForge) Statuses() []GitHubStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.statuses)
}

// Instead answers the next requests of a route, one with each handler. A route is a method and the end
// of a path, as in "POST /comments". With a nil handler the request takes effect, and its answer is lost.
func (f *fakeForge) Instead(route string, handlers ...http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.instead[route] = handlers
}

type forgeCall struct {
	*http.Request
	answer http.Header
	login  string
	n      int
}

func (f *fakeForge) handle(pattern string, answer func(forgeCall) (int, any)) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		for route, handlers := range f.instead {
			if method, end, _ := strings.Cut(route, " "); len(handlers) > 0 && method == r.Method && strings.HasSuffix(r.URL.Path, end) {
				f.instead[route] = handlers[1:]
				if handlers[0] != nil {
					handlers[0](w, r)
					return
				}
				w.WriteHeader(http.StatusBadGateway)
				w = httptest.NewRecorder()
			}
		}
		call := forgeCall{Request: r, answer: w.Header()}
		call.n, _ = strconv.Atoi(r.PathValue("n"))
		call.login = f.whoIs(call)
		if call.login == "" {
			Always(forgeError(http.StatusUnauthorized))(w, r)
			return
		}
		Always(answer(call))(w, r)
	})
}

func forgeError(code int) (int, any) { return code, Object{"message": http.StatusText(code)} }

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (c forgeCall) token() string {
	return strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")
}

func (c forgeCall) page(items []Object) (int, any) {
	query := c.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, err := strconv.Atoi(query.Get("per_page"))
	page, size = max(1, page), min(size, 100)
	if err != nil {
		size = 30
	}
	if page*size < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		c.answer.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.Path, query.Encode()))
	}
	return http.StatusOK, append([]Object{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...)
}

func (f *fakeForge) add(pr int, author, body string) GitHubComment {
	f.lastID++
	f.comments = append(f.comments, GitHubComment{f.lastID, pr, author, body})
	return f.comments[len(f.comments)-1]
}

func (f *fakeForge) listComments(c forgeCall) (int, any) {
	var items []Object
	for _, comment := range f.comments {
		if comment.PR == c.n {
			items = append(items, f.describe(comment))
		}
	}
	return c.page(items)
}

func (c forgeCall) commentBody() (string, bool) {
	var in struct{ Body string }
	err := json.NewDecoder(c.Body).Decode(&in)
	return in.Body, err == nil && in.Body != "" && utf8.RuneCountInString(in.Body) <= 65536
}

func (f *fakeForge) addComment(c forgeCall) (int, any) {
	body, ok := c.commentBody()
	if !ok {
		return forgeError(http.StatusUnprocessableEntity)
	}
	return http.StatusCreated, f.describe(f.add(c.n, c.login, body))
}

// changeComment, like GitHub, lets whoever has write access change anyone's comment.
func (f *fakeForge) changeComment(c forgeCall) (int, any) {
	i := slices.IndexFunc(f.comments, func(comment GitHubComment) bool { return comment.ID == c.n })
	body, ok := c.commentBody()
	switch {
	case i < 0:
		return forgeError(http.StatusNotFound)
	case c.Method == http.MethodDelete:
		f.comments = slices.Delete(f.comments, i, i+1)
		return http.StatusNoContent, ""
	case !ok:
		return forgeError(http.StatusUnprocessableEntity)
	}
	f.comments[i].Body = body
	return http.StatusOK, f.describe(f.comments[i])
}

// HookSecret is the secret of both forges' webhooks.
const HookSecret = "hook-secret"

// A Delivery is a webhook's request.
type Delivery struct {
	URL, Body string
	Header    map[string]string
}

func sign(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Deliver returns the answer's status, or 0 if there is none.
func Deliver(t testing.TB, d Delivery) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.URL, strings.NewReader(d.Body))
	Must(t, err)
	req.Header.Set("Content-Type", "application/json")
	for name, value := range d.Header {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}
