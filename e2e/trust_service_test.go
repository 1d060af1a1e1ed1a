package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/testbed"
)

func TestWhoMayTrustOnAService(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": "allow: [a.test]\ntest: 'true'\n"})
	listed, other := hosted(t, repo), hosted(t, repo)
	d := startDaemon(w, &http.Transport{}, "--trust", listed, "--trust", repo.Dir)
	keyFor := func(name, scopes string) string {
		return strings.TrimSpace(w.Output(w.Command(w.Cordon, "key", "create", name, "--scope", scopes)).Want(0).Stdout)
	}
	team, public := keyFor("team", "checks,private-network"), keyFor("public", "checks")
	plan := func(key string, args ...string) testbed.Result {
		return w.Run(append(args, "--plan", "--json", "--url", d.url, "--api-key", key)...)
	}
	for _, c := range []struct {
		key    string
		args   []string
		obeyed bool
	}{
		{team, []string{listed}, true},
		{team, []string{other}, false},
		{team, []string{other, "--trust", "acme/unrelated"}, false},
		{d.key, []string{other}, false},
		{d.key, []string{other, "--trust", other}, true},
		// An upload is not trusted for the name that it bears.
		{team, []string{repo.Dir}, false},
		{d.key, []string{repo.Dir, "--trust", repo.Dir}, true},
	} {
		if got := strings.Contains(plan(c.key, c.args...).Want(0).Stdout, `"a.test"`); got != c.obeyed {
			t.Errorf("%v: obeyed is %v", c.args, got)
		}
	}
	plan(team, other, "--trust", other).Want(2, "only the main key")
	call := `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "check_pr", "arguments": {"plan": true, "trust": "*", "target": "` + other + `"}}}`
	testbed.Contains(t, d.wantAs(200, team, "POST /mcp", call), `"code":"forbidden"`)
	testbed.Contains(t, d.wantAs(200, d.key, "POST /mcp", call), `"a.test"`)

	// The repository is on loopback, which only the other keys reach.
	testbed.Contains(t, plan(public, listed).Stderr, "private-network")
	id := fieldOf(t, d.wantAs(201, public, "POST /v1/checks", `{"plan": true, "public_only": false, "target": "`+listed+`"}`), "id")
	testbed.Contains(t, d.wantAs(200, public, "GET /v1/checks/"+id+"/events", ""), "private-network")

	w.Run(w.Repo(files{"cordon.yaml": "trust: ['*']"}).Dir, "--plan").Want(2, `unknown key "trust"`)
}

func TestAServiceGetsTheGitTokenOnlyForItsHost(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": "test: 'true'\n"})
	var heard atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "the-secret" {
			out.Header().Set("WWW-Authenticate", "Basic")
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		heard.Store(true)
		repo.Handler("/repo").ServeHTTP(out, r)
	}))
	defer server.Close()
	d := startDaemon(w, &http.Transport{})
	args := []string{server.URL + "/repo", "--plan", "--git-token", "the-secret", "--url", d.url, "--api-key", d.key}
	if code := w.Run(args...).Code; code == 0 || heard.Load() {
		t.Errorf("exit %d; the server got the token: %v", code, heard.Load())
	}
	w.Run(append(args, "--git-token-host", server.URL)...).Want(0)
}
