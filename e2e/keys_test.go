package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/testbed"
)

// sendAs makes a request of a route such as "GET /healthz". headers are names and values in turn.
func (d *daemon) sendAs(key, route, body string, headers ...string) *http.Response {
	d.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(d.t.Context(), method, d.url+path, strings.NewReader(body))
	testbed.Must(d.t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + key}, "X-Api-Key": {key}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := d.transport.RoundTrip(req)
	testbed.Must(d.t, err)
	d.t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

// wantAs is sendAs for a whole answer, which must have a status.
func (d *daemon) wantAs(status int, key, route, body string, headers ...string) string {
	d.t.Helper()
	resp := d.sendAs(key, route, body, headers...) //nolint:bodyclose // With the test.
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status {
		d.t.Fatalf("%s %s: got %d, %v, want %d: %s", route, body, resp.StatusCode, err, status, text)
	}
	return string(text)
}

func (d *daemon) newKey(name string, scopes ...api.Scope) string {
	made, err := d.CreateKey(d.t.Context(), api.CreateKey{Name: name, Scopes: scopes})
	testbed.Must(d.t, err)
	return made.Secret
}

// callTool calls one of MCP's tools.
func (d *daemon) callTool(key, name, arguments string) string {
	return d.wantAs(200, key, "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "`+name+`", "arguments": `+arguments+`}}`)
}

func fieldOf(t *testing.T, text, name string) string {
	t.Helper()
	var fields map[string]any
	testbed.Must(t, json.Unmarshal([]byte(text), &fields))
	return fields[name].(string)
}

// reachOf says which routes each scope opens. It is written apart from the service's own table.
var reachOf = map[string]*regexp.Regexp{
	"read":      regexp.MustCompile(`^GET /(metrics|v1/(key|workers|storage|checks.*|(templates|snapshots|volumes)(/{name})?|sandboxes(/{id}(/requests)?)?))$`),
	"checks":    regexp.MustCompile(`^(GET /v1/(key|workers)|\w+ /v1/(checks.*|uploads|actions/call))$`),
	"sandboxes": regexp.MustCompile(`^(GET /v1/key|\w+ /v1/((sandboxes|template|snapshots|volumes|infer).*|storage|egress/verify|actions/call))$`),
	"worker":    regexp.MustCompile(`^(GET /v1/key|\w+ /v1/work/.*)$`),
}

func TestKeys(t *testing.T) {
	w := world(t)
	cordon := func(args ...string) testbed.Result { return w.Output(w.Command(w.Cordon, args...)) }
	cordon("key", "revoke", "ci").Want(1, "no service is running")
	d := startDaemon(w, &http.Transport{}, "--git-token", "of-the-service")
	key := map[string]string{}
	for scope := range reachOf {
		key[scope] = strings.TrimSpace(cordon("key", "create", scope, "--scope", strings.ToUpper(scope)).Want(0).Stdout)
	}
	cordon("key", "create", "root", "--scope", "read,admin").Want(2, "scopes")
	if listed := cordon("key", "ls", "--json").Want(0, `"name": "worker"`).Stdout; strings.Contains(listed, key["worker"]) {
		t.Error("the list shows a secret")
	}

	// A route refuses a parameter that it does not know, so one that admits the key does nothing.
	var document struct{ Paths map[string]map[string]any }
	testbed.Must(t, json.Unmarshal(d.page("/openapi.json"), &document))
	walked := 0
	for path, methods := range document.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			if route == "GET /healthz" || strings.HasPrefix(path, "/v1/hooks/") {
				continue
			}
			walked++
			asked := regexp.MustCompile(`{.*?}`).ReplaceAllString(route, "1") + "?unknown=1"
			d.wantAs(401, "wrong", asked, "", api.KeyHeader, "main")
			d.wantAs(400, d.key, asked, "")
			for scope, reach := range reachOf {
				d.wantAs(map[bool]int{true: 400, false: 403}[reach.MatchString(route)], key[scope], asked, "", api.KeyHeader, "main")
			}
		}
	}
	equal(t, "many routes were walked", walked > 50, true)

	tool := func(scope, name, arguments string) string { return d.callTool(key[scope], name, arguments) }
	repo := w.Repo(files{"README": "nothing\n"})
	testbed.Contains(t, tool("checks", "sandbox_create", `{}`), `"code":"forbidden"`, "scope sandboxes")
	testbed.Contains(t, tool("checks", "check_pr", `{"target": "`+repo.Dir+`"}`), `"code":"forbidden"`, "a path on the service")
	testbed.Contains(t, tool("sandboxes", "sandbox_exec", `{"id": "none", "cmd": "true"}`), `"code":"not_found"`)

	forge := httptest.NewServer(repo.Handler("/repo"))
	defer forge.Close()
	for fields, why := range map[string]string{
		`"target": "` + repo.Dir + `"`:                                 "a path",
		`"target": "file://` + repo.Dir + `", "git_token": "my-token"`: "a path",
		`"target": "a/b#1", "shell": true`:                             "scope sandboxes",
	} {
		testbed.Contains(t, d.wantAs(403, key["checks"], "POST /v1/checks", `{`+fields+`}`), why)
	}
	d.wantAs(201, key["checks"], "POST /v1/checks", `{"plan": true, "target": "a/b", "pr": 1}`)
	d.wantAs(201, key["checks"], "POST /v1/checks", `{"plan": true, "target": "`+forge.URL+`/repo", "git_token": "my-token"}`)
	d.wantAs(201, d.key, "POST /v1/checks", `{"plan": true, "target": "`+repo.Dir+`"}`)
	w.Run(repo.Dir, "--plan", "--test", "true", "--url", d.url, "--api-key", key["checks"]).Want(0)

	// E2B's tokens are those of the key that asked for them, and end with it.
	d.wantAs(403, key["read"], "GET /v2/sandboxes", "")
	made := d.wantAs(201, key["sandboxes"], "POST /sandboxes", `{"templateID": "base", "network": {"allowPublicTraffic": false}}`)
	id, token := fieldOf(t, made, "sandboxID"), fieldOf(t, made, "envdAccessToken")
	mainToken := fieldOf(t, d.wantAs(200, d.key, "POST /sandboxes/"+id+"/connect", `{}`), "envdAccessToken")
	volume := d.wantAs(201, key["sandboxes"], "POST /volumes", `{"name": "v"}`)
	inVolume := "GET /volumecontent/" + fieldOf(t, volume, "volumeID") + "/dir?path=/"
	useTokens := func(status int) {
		// Nothing listens on the port, which only a token's holder learns.
		d.wantAs(map[int]int{200: 502, 401: 403}[status], "", "GET /", "", "E2b-Sandbox-Id", id, "E2b-Sandbox-Port", "80", "E2b-Traffic-Access-Token", fieldOf(t, made, "trafficAccessToken"))
		d.wantAs(status, "", "GET /files?path=/etc/passwd", "", "E2b-Sandbox-Id", id, "X-Access-Token", token)
		d.wantAs(status, fieldOf(t, volume, "token"), inVolume, "")
		d.wantAs(status, key["sandboxes"], "GET /v2/sandboxes", "")
		d.wantAs(status, key["sandboxes"], "GET /v1/key", "")
		d.wantAs(200, "", "GET /files?path=/etc/passwd", "", "E2b-Sandbox-Id", id, "X-Access-Token", mainToken)
	}
	useTokens(200)
	const start = `{"process": {"cmd": "sleep", "args": ["600"]}}`
	//nolint:bodyclose // With the test.
	streams := []*http.Response{
		d.sendAs(key["sandboxes"], "GET /v1/sandboxes/"+id+"/output?follow=true", ""),
		d.sendAs("", "POST /process.Process/Start", "\x00\x00\x00\x00"+string(rune(len(start)))+start,
			"E2b-Sandbox-Id", id, "X-Access-Token", token, "Content-Type", "application/connect+json"),
	}
	cordon("key", "revoke", "sandboxes").Want(0, "revoked sandboxes")
	for _, stream := range streams {
		if text, err := io.ReadAll(stream.Body); stream.StatusCode != http.StatusOK || err == nil {
			t.Errorf("%s: got %d and %q, want a stream that breaks off", stream.Request.URL, stream.StatusCode, text)
		}
	}
	useTokens(401)
	d.wantAs(200, key["read"], "GET /v1/sandboxes/"+id, "")
}

func TestAKeyHasOnlyItsShare(t *testing.T) {
	w := world(t)
	d := startDaemon(w, http.DefaultTransport, "--max-sandboxes", "4", "--max-checks", "1", "--max-queued", "3")
	usual := d.newKey("usual", api.ScopeSandboxes, api.ScopeChecks)
	small := strings.TrimSpace(w.Call("key", "create", "small", "--scope", "sandboxes,checks", "--max-memory", "256M", "--max-checks", "1").Want(0).Stdout)
	const create = "POST /v1/sandboxes"
	d.wantAs(201, usual, create, `{"name": "a"}`)
	d.wantAs(201, usual, create, `{}`)
	testbed.Contains(t, d.wantAs(429, usual, create, `{}`), "the key usual has its share")
	d.wantAs(429, usual, "POST /v1/sandboxes/a/fork", `{}`)
	testbed.Contains(t, d.wantAs(429, small, create, `{}`), "1024 MiB")
	d.wantAs(201, small, create, `{"memory_mib": 256}`)
	d.wantAs(200, usual, "POST /v1/sandboxes/a/pause", `{}`)
	d.wantAs(201, usual, create, `{}`)
	d.wantAs(429, usual, "POST /v1/sandboxes/a/resume", `{}`)

	// The one check that may run never ends.
	_, err := d.CreateCheck(t.Context(), api.CreateCheck{Target: w.Repo(files{"cordon.yaml": "version: 1\ntest: sleep 600\n"}).Dir})
	testbed.Must(t, err)
	const check = `{"target": "https://git.invalid/a.git"}`
	d.wantAs(201, small, "POST /v1/checks", check)
	testbed.Contains(t, d.wantAs(429, small, "POST /v1/checks", check), "its share of the queue")
	d.wantAs(201, usual, "POST /v1/checks", check)
}
