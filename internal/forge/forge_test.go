package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestParse(t *testing.T) {
	const github = "https://github.com"
	for target, want := range map[string]Ref{
		"o/r.js#12":                {GitHub, "", "o/r.js", 12},
		"o/r#0":                    {},
		"o/r#1x":                   {},
		"o/..#1":                   {},
		"-o/r#1":                   {},
		"a/b/c#1":                  {},
		"o/r#99999999999999999999": {},

		"https://github.com/o/r/pull/3":                 {GitHub, github, "o/r", 3},
		"http://WWW.github.com/o/r/pull/3/files?w=1#x":  {GitHub, github, "o/r", 3},
		"https://u:secret@ghe.example:8443/o/r/pull/3/": {GitHub, "https://ghe.example:8443", "o/r", 3},
		"https://github.com/o/r/pull/3x":                {},
		"https://github.com/o/r/issues/3":               {},
		"https://github.com/%2e%2e/r/pull/3":            {},
		"https://github.com/o/r.git":                    {},
		"ssh://github.com/o/r/pull/3":                   {},

		"https://gl.example:443/a/b/c/-/merge_requests/4/diffs#n": {GitLab, "https://gl.example", "a/b/c", 4},
		"https://gl.example/a/b/pull/1/-/merge_requests/4":        {GitLab, "https://gl.example", "a/b/pull/1", 4},
		"https://gl.example/a/-/merge_requests/4":                 {},
		"https://gl.example/a/b/-/merge_requests/new":             {},
	} {
		if got, ok := Parse(target); got != want || ok != (want != Ref{}) {
			t.Errorf("Parse(%q) = %#v, %v; want %#v", target, got, ok, want)
		}
	}
}

func TestConfiguredForge(t *testing.T) {
	public, private := Settings{GitHubToken: "t"}, Settings{GitHubServer: "https://ghe.example/", GitHubToken: "t"}
	for _, c := range []struct {
		settings       Settings
		address        string
		located, token bool
	}{
		{public, "https://GitHub.com:443/o/r.git", true, true},
		{public, "git@github.com:o/r.git", true, false},
		{public, "ssh://git@github.com:22/o/r", true, false},
		{public, "http://github.com/o/r", false, false},
		{public, "https://github.com:8443/o/r", false, false},
		{public, "https://github.com.example/o/r", false, false},
		{public, "https://github.com@other.example/o/r", false, false},
		{public, "/o/r", false, false},
		{private, "https://ghe.example/o/r/", true, true},
		{private, "https://github.com/o/r", false, false},
		{private, "https://api.github.com/o/r", false, false},
	} {
		ref, located := c.settings.Locate(c.address, 1)
		token := c.settings.TokenFor(c.address) != ""
		if located != c.located || token != c.token || located && ref.String() != "o/r#1" {
			t.Errorf("%s: located %v (%v), token %v; want %v, %v", c.address, located, ref, token, c.located, c.token)
		}
	}
}

var head = strings.Repeat("ab", 20)

func answer(cloneURL string) string {
	return fmt.Sprintf(`{"head": {"sha": %q, "repo": {"clone_url": "fork"}}, "base": {"ref": "dev", "repo": {"clone_url": %q}}}`,
		strings.ToUpper(head), cloneURL)
}

func set[T any](t *testing.T, variable *T, to T) {
	t.Helper()
	old := *variable
	*variable = to
	t.Cleanup(func() { *variable = old })
}

// serve starts a forge, and makes it stand in for github.com's API.
func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	set(t, &publicServer, "http://127.0.0.1:1")
	set(t, &publicAPI, s.URL)
	return s.URL
}

func TestLookupRoutesTokens(t *testing.T) {
	calls := make(chan string, 1)
	named := func(name string) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			calls <- name + " " + r.RequestURI + " " + r.Header.Get("Authorization")
			if strings.Contains(r.URL.Path, "merge_requests") {
				_, _ = fmt.Fprintf(w, `{"target_branch": "dev", "sha": %q}`, head)
				return
			}
			_, _ = fmt.Fprint(w, answer(""))
		})
	}
	mine, other := named("mine"), named("other")
	named("public")
	for _, c := range []struct {
		settings Settings
		kind     Kind
		server   string
		want     string
	}{
		{Settings{GitHubAPI: "", GitHubServer: "", GitHubToken: "hub"}, GitHub, "", "public /repos/o/r/pulls/1 Bearer hub"},
		{Settings{}, GitHub, "", "public /repos/o/r/pulls/1 Bearer git"},
		{Settings{GitHubAPI: mine + "/", GitHubServer: "", GitHubToken: "hub"}, GitHub, publicServer, "mine /repos/o/r/pulls/1 Bearer hub"},
		{Settings{GitHubAPI: "", GitHubServer: mine, GitHubToken: "hub"}, GitHub, "", "mine /api/v3/repos/o/r/pulls/1 Bearer hub"},
		{Settings{GitHubAPI: mine, GitHubServer: mine, GitHubToken: "hub"}, GitHub, publicServer, "public /repos/o/r/pulls/1 Bearer git"},
		{Settings{GitHubAPI: mine, GitHubServer: mine, GitHubToken: "hub"}, GitHub, other, "other /api/v3/repos/o/r/pulls/1 Bearer git"},
		{Settings{GitHubAPI: mine, GitHubServer: mine, GitHubToken: "hub"}, GitLab, other, "other /api/v4/projects/o%2Fr/merge_requests/1 Bearer git"},
	} {
		pull, err := c.settings.Lookup(t.Context(), Ref{c.kind, c.server, "o/r", 1}, "git")
		if err != nil {
			t.Fatal(err)
		}
		if got := <-calls; got != c.want || pull != (Pull{Branch: "dev", Head: head}) {
			t.Errorf("got %q and %+v, want %q", got, pull, c.want)
		}
	}
}

func TestOnlyTheConfiguredForgeMayMoveTheFetch(t *testing.T) {
	for cloneURL, stays := range map[string]bool{"http://127.0.0.1:2/r.git": true, "http://localhost:2/r.git": false, "file:///r": false, "/r": false} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, answer(cloneURL)) })
		set(t, &publicAPI, publicServer)
		ref := Ref{GitHub, server, "o/r", 1}
		if pull, err := (Settings{}).Lookup(t.Context(), ref, ""); err != nil || (pull.CloneURL != "") != stays {
			t.Errorf("a stranger's %s: got %+v, %v", cloneURL, pull, err)
		}
		if pull, err := (Settings{GitHubServer: server}).Lookup(t.Context(), ref, ""); err != nil || pull.CloneURL != cloneURL {
			t.Errorf("the configured forge's %s: got %+v, %v", cloneURL, pull, err)
		}
	}
}

func TestTokenFollowsRedirectsOnlyAtHome(t *testing.T) {
	seen := make(chan string, 2)
	away := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization")
		_, _ = fmt.Fprint(w, answer(""))
	})
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		to := "/renamed"
		if r.URL.Path == to {
			seen <- r.Header.Get("Authorization")
			to = away
		}
		http.Redirect(w, r, to, http.StatusMovedPermanently)
	})
	if _, err := (Settings{GitHubToken: "hub"}).Lookup(t.Context(), Ref{Project: "o/r", Number: 1}, ""); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"Bearer hub", ""}, []string{<-seen, <-seen}); diff != "" {
		t.Error(diff)
	}
}

func TestLookupFailures(t *testing.T) {
	set(t, &timeLimit, time.Second)
	reply := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			_, _ = fmt.Fprint(w, body)
		}
	}
	for _, c := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{"not found", reply(404, "secret")},
		{"refused", reply(401, "secret")},
		{"rate limit", reply(429, "")},
		{"HTTP 500", reply(500, "")},
		{"does not describe", reply(200, "<html>secret")},
		{"does not describe", reply(200, "{}")},
		{"does not describe", reply(200, `{"target_branch": "a:b"}`)},
		{"does not describe", reply(200, `{"target_branch": "a", "sha": "secret"}`)},
		{"over 4 MiB", reply(200, answer("")+strings.Repeat(" ", maxAnswer))},
		{"no answer within", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		{"no valid HTTP", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/secret", http.StatusFound) }},
	} {
		serve(t, c.handler)
		_, err := Settings{GitHubToken: "secret"}.Lookup(t.Context(), Ref{Project: "o/r", Number: 1}, "")
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || !strings.Contains(text, "o/r#1") || strings.Contains(text, "secret") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
