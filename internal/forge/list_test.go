package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"cordon/internal/testbed"
)

func TestList(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch route := r.URL.EscapedPath() + " " + r.FormValue("state") + " " + r.FormValue("page"); {
		case r.Header.Get("Authorization") != "Bearer token":
			http.NotFound(w, r)
		case route == "/api/v3/repos/acme/shop/pulls open 1":
			w.Header().Set("Link", `<elsewhere>; rel="next"`)
			fmt.Fprint(w, `[{"number": 1, "title": "One", "head": {"sha": "AA"}, "labels": [{"name": "Bug"}]}]`)
		case route == "/api/v3/repos/acme/shop/pulls open 2":
			fmt.Fprint(w, `[{"number": 2, "title": "Two", "head": {"sha": "bb"}, "labels": []}]`)
		case route == "/lab/api/v4/projects/acme%2Fweb%2Fshop/merge_requests opened 1":
			fmt.Fprint(w, `[{"iid": 1, "title": "One", "sha": "aa", "labels": ["bug"]}, {"iid": 2, "title": "Two", "sha": "bb", "labels": []}]`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	hub, lab := Settings{GitHubServer: server.URL}, Settings{GitLabServer: server.URL + "/lab"}
	both := []Open{{Number: 1, Head: "aa", Title: "One"}, {Number: 2, Head: "bb", Title: "Two"}}
	for address, s := range map[string]Settings{
		"acme/shop": hub, server.URL + "/acme/shop.git": hub, "git@127.0.0.1:acme/shop.git": hub,
		server.URL + "/lab/acme/web/shop/": lab, "git@127.0.0.1:acme/web/shop.git": lab,
	} {
		project, ok := s.Repository(address)
		if !ok {
			t.Fatalf("%s is on no forge", address)
		}
		all, _ := s.List(t.Context(), project, nil, "token")
		labelled, _ := s.List(t.Context(), project, []string{"bug"}, "token")
		_, err := s.List(t.Context(), project, nil, "")
		testbed.Equal(t, address, []any{all, labelled, err != nil}, []any{both, both[:1], true})
	}
	if _, ok := hub.Repository("https://elsewhere.invalid/acme/shop"); ok {
		t.Error("a stranger's server counts as the forge")
	}
}
