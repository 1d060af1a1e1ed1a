package source

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/forge"
)

func TestCredentialSources(t *testing.T) {
	home := isolate(t)
	p := newProject(t)
	s := (&server{password: token, tls: true}).start(t, p.dir)
	if _, err := try(t, Request{Target: s.repo(), Token: token, TokenHosts: s.listed()}); err == nil || s.count("") != 0 {
		t.Errorf("an unknown CA was trusted: %v", err)
	}
	p.git(t, "config", "--global", "http.sslCAInfo", p.path(".git/ca.pem"))
	p.git(t, "config", "--global", "credential.helper", "store")
	t.Setenv("GIT_TRACE_CURL", dir(home).path("trace"))

	own := forge.Settings{GitHubServer: s.url, GitHubToken: token}
	for _, req := range []Request{
		{Target: s.repo(), Token: token + "\n", TokenHosts: s.listed()},
		{Target: withUser(s.repo(), "u:wrong"), Token: token, TokenHosts: s.listed()},
		{Target: withUser(s.repo(), "u:"+token), Forge: forge.Settings{GitHubServer: s.url, GitHubToken: "wrong"}},
		{Target: withUser(s.repo(), token)},
		{Target: s.repo(), Forge: own},
	} {
		req.Head = "release"
		r := fetch(t, req)
		expect(t, r, p.release, p.main, "main")
		expectMergeBase(t, r, p.fork)
		config, err := r.GitConfig()
		must(t, err)
		if r.Name != s.repo() || !strings.Contains(string(config), "bare = true") {
			t.Errorf("got name %q and config %q", r.Name, config)
		}
		noSecretsUnder(t, r.store.dir)
		noSecretsUnder(t, string(unpack(t, r.Head)))
	}
	if s.count(canary) != s.count("") {
		t.Errorf("the canary missed a request: %q", s.seen)
	}
	noSecretsUnder(t, home)

	sent := s.count(token)
	refused(t, Request{Target: s.repo(), Forge: forge.Settings{GitHubToken: token}}, "CORDON_GIT_TOKEN")
	refused(t, Request{Target: s.repo(), Token: "wrong", Forge: own}, "refused")
	refused(t, Request{Target: s.repo(), Token: token + "\nhost=x"}, "control character")
	if s.count(token) != sent {
		t.Error("a token went where it was not meant to")
	}

	// The server repeats what it was sent.
	_, err := try(t, Request{Target: withUser(s.repo(), "u:"+token+"x")})
	if isInputError(t, err, "refused ***"); strings.Contains(err.Error(), "\x1b") {
		t.Errorf("an escape got through: %q", err)
	}
}

func TestTokenHosts(t *testing.T) {
	isolate(t)
	p := newProject(t)
	listed := (&server{password: token}).start(t, p.dir)
	other := (&server{password: token, api: gitHubAnswer("main", p.pull, "")}).start(t, p.dir)
	host, err := TokenHost(" " + strings.Replace(listed.url, "http", "HTTP", 1) + "/\r")
	must(t, err)
	to := func(target string, hosts ...string) Request {
		return Request{Target: target, Token: token, TokenHosts: hosts}
	}

	expect(t, fetch(t, to(listed.repo(), host).Unattended("")), p.main, p.main, "main")
	for _, target := range []string{other.repo(), other.url + "/o/r/pull/7", other.url + "/o/r/-/merge_requests/8"} {
		refused(t, to(target, host), "--git-token-host")
		refused(t, to(target), "--git-token-host "+other.url)
		refused(t, to(target, strings.Replace(other.url, "http:", "https:", 1)), "--git-token-host")
		refused(t, to(target).Unattended(""), "--git-token-host")
	}
	// A listed forge names a clone address on another host.
	pointing := (&server{api: gitHubAnswer("main", p.pull, other.repo())}).start(t, p.dir)
	req := to(pointing.url+"/o/r/pull/7", pointing.url)
	req.Forge.GitHubServer = pointing.url
	refused(t, req, "--git-token-host")
	if other.count(token) != 0 || pointing.count(token) != 1 {
		t.Errorf("the unlisted host saw %q, and the listed one %q", other.seen, pointing.seen)
	}
	// A webhook's check does not ask it.
	req.Head, req.Base = p.pull, "refs/heads/main"
	expect(t, fetch(t, req), p.pull, p.main, req.Base)

	for _, req := range []Request{to(other.repo(), other.url), to(other.repo(), host).WithToken(token), to(other.repo(), host).Unattended(token),
		{Target: other.repo(), Token: "wrong", TokenHosts: []string{host}, Forge: forge.Settings{GitHubServer: listed.url, GitLabServer: other.url, GitLabToken: token + "\n"}}} {
		expect(t, fetch(t, req), p.main, p.main, "main")
	}
	for entry, want := range map[string]string{"Git.Example:443": "https://git.example", "git.example:8443": "https://git.example:8443",
		"": "", "*.example": "", "a,b": "", "git.example/acme": "", "u:p@git.example": "", "ssh://git.example": ""} {
		if got, err := TokenHost(entry); got != want || (err == nil) != (want != "") {
			t.Errorf("TokenHost(%q) = %q, %v", entry, got, err)
		}
	}
}

func TestUserConfigKeepsWorking(t *testing.T) {
	home := dir(isolate(t))
	p := newProject(t)
	s := (&server{password: token}).start(t, p.dir)
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url."+s.url+"/.insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", "http://127.0.0.1:1/")
	expect(t, fetch(t, Request{Target: "http://127.0.0.1:1/o/r.git", Token: token, TokenHosts: s.listed()}), p.main, p.main, "main")

	p.git(t, "config", "--global", "credential.helper", "store")
	home.write(t, ".git-credentials", withUser(s.url, "alice:"+token)+"\n")
	must(t, os.WriteFile(home.path("reference-transaction"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	p.git(t, "config", "--global", "core.hooksPath", string(home))
	expect(t, fetch(t, Request{Target: s.repo()}), p.main, p.main, "main")
	expect(t, fetch(t, Request{Target: withUser(s.repo(), "alice")}), p.main, p.main, "main")
	refused(t, Request{Target: withUser(s.repo(), "bob")}, "refused")
}

func TestRedirectDoesNotCarryTheCredential(t *testing.T) {
	isolate(t)
	p := newProject(t)
	for _, c := range []struct{ first, second string }{{"", ""}, {"", token}, {token, ""}, {token, token}, {token, "later"}} {
		second := &server{password: c.second}
		if c.second == "later" {
			second = &server{intercept: func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodPost {
					w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
					w.WriteHeader(http.StatusUnauthorized)
				}
				return r.Method == http.MethodPost
			}}
		}
		second.start(t, p.dir)
		first := (&server{password: c.first, intercept: func(w http.ResponseWriter, r *http.Request) bool {
			http.Redirect(w, r, second.url+r.RequestURI, http.StatusFound)
			return true
		}}).start(t, p.dir)

		_, err := try(t, Request{Target: first.repo(), Token: token, TokenHosts: first.listed()})
		// Git itself gives up on a redirect that comes only after a login.
		if (err == nil) != (c.first+c.second == "") || second.count("") == 0 || second.count(token) != 0 {
			t.Errorf("%+v: got %v; the second server saw %q", c, err, second.seen)
		}
	}
}

func TestOnlyTheRemoteProcessesHoldSecrets(t *testing.T) {
	isolate(t)
	p := newProject(t)
	s := (&server{password: token}).start(t, p.dir)
	program, err := exec.LookPath("git")
	must(t, err)
	bin, records := dir(t.TempDir()), t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\n{ echo \"$*\"; env; } >%s/$$\nexec %s \"$@\"\n", records, program)
	must(t, os.WriteFile(bin.path("git"), []byte(script), 0o755))
	t.Setenv("PATH", string(bin)+":"+os.Getenv("PATH"))
	t.Setenv("CORDON_GIT_TOKEN", token)
	t.Setenv("GITHUB_TOKEN", token)

	r := fetch(t, Request{Target: withUser(s.repo(), "u:"+token), PR: 7, Token: token, TokenHosts: s.listed()})
	expectMergeBase(t, r, p.fork)
	unpack(t, r.Head)
	for _, record := range snapshot(t, records) {
		args, env, _ := strings.Cut(record, "\n")
		noSecrets(t, "the arguments", args)
		talks := strings.Contains(args, " fetch ") || strings.Contains(args, " --symref ")
		if strings.Contains(env, token) != talks || strings.Contains(env, canary) != talks {
			t.Errorf("git %s: should hold the secrets: %v", args, talks)
		}
	}
}
