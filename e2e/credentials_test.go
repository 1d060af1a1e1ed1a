package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// trust writes a server's certificate into the user's home, and returns its path.
func trust(w *testbed.World, server *httptest.Server) string {
	files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}.Write(w.T, w.Dir)
	return filepath.Join(w.Dir, "ca.pem")
}

// hunt is a command that fails if it finds any secret in the sandbox. It spells
// each as a pattern, so that it does not find itself.
func hunt(secrets ...string) string {
	line := `! { env; cat /proc/[0-9]*/{environ,cmdline}; grep -ra '' /workspace /home /tmp /etc --exclude-dir=alternatives; } 2>/dev/null | grep -aq`
	for _, secret := range secrets {
		line += fmt.Sprintf(" -e '[%s]%s'", secret[:1], secret[1:])
	}
	return line
}

func TestPrivateRegistryOverTLS(t *testing.T) {
	w := world(t)
	registry := testbed.NewRegistry(t)
	registry.Token = "registry-token"
	registry.StartTLS()
	for _, name := range []string{"@private/used", "@private/other", "open"} {
		registry.Publish(name, nil, files{"index.js": "console.log('code of " + name + "')"})
	}
	npmrc := "@private:registry=" + registry.URL + "\n" + strings.TrimPrefix(registry.URL, "https:") + "/:_authToken=${NPM_TOKEN}\n"
	files{".npmrc": npmrc}.Write(t, w.Dir)
	w.Setenv("NPM_TOKEN", registry.Token)
	w.Setenv("npm_config_registry", registry.URL)
	project := func(dependencies ...string) files {
		return registry.Project("", object{"test": "true"}, dependencies...).With(files{".npmrc": npmrc})
	}
	repo := w.Repo(project("@private/used"))
	repo.OpenPR("1", project("@private/used", "open"))
	repo.OpenPR("2", project("@private/used", "@private/other"))
	show := []string{repo.Dir, "--build", "find node_modules -name index.js -exec cat {} +", "--test", hunt(registry.Token), "--pr"}

	testbed.Contains(t, w.Check(report.Inconclusive, append(show, "1")...).Reason, "certificate")
	w.Setenv("NODE_EXTRA_CA_CERTS", trust(w, registry.Server))
	testbed.Contains(t, w.Check(report.Passed, append(show, "1")...).Stages[build].OutputTail, "code of @private/used", "code of open")
	// The hunt does find a token that is there.
	w.Check(report.Failed, bare(w), "--test", hunt(registry.Token), "--env", "LEAK="+registry.Token)

	withheld := w.Check(report.Inconclusive, append(show, "2")...)
	testbed.Contains(t, withheld.Reason, "@private/other", "trust_packages")
	equal(t, "stages", statuses(withheld), "ok failed skipped skipped")
	repo.Commit(files{"cordon.yaml": "trust_packages: ['@private/other']"})
	testbed.Contains(t, w.Check(report.Passed, append(show, "2")...).Stages[build].OutputTail, "code of @private/other")
}

func TestRegistryFaults(t *testing.T) {
	t.Parallel()
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		answer  http.HandlerFunc
		verdict report.Verdict
		reason  string
	}{
		"hangs up":      {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, report.Inconclusive, "could not download left"},
		"no such thing": {status(http.StatusNotFound), report.Inconclusive, "no longer serves it"},
		"other contents": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(testbed.Tarball(t, files{"package.json": "{}"}))
		}, report.Failed, "install command exited"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			registry := w.Registry()
			registry.Publish("left", nil, files{})
			registry.Intercept = func(w http.ResponseWriter, r *http.Request) bool { c.answer(w, r); return true }
			r := w.Check(c.verdict, w.Repo(registry.Project(registry.URL, object{"test": "true"}, "left")).Dir)
			testbed.Contains(t, r.Reason, c.reason)
		})
	}
}

// The lockfile lacks an address and a digest, so npm has to ask for the list of versions.
func TestAPackageThatLeftTheRegistry(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	needs := func(name string) files {
		dependencies := fmt.Sprintf(`"dependencies": {%q: "1.0.0"}`, name)
		return files{
			"package.json":      `{"scripts": {"test": "true"}, ` + dependencies + `}`,
			"package-lock.json": fmt.Sprintf(`{"lockfileVersion": 3, "packages": {"": {%s}, "node_modules/%s": {"version": "1.0.0"}}}`, dependencies, name),
		}
	}
	r := w.Check(report.Inconclusive, w.Repo(needs("left")).Dir)
	testbed.Contains(t, r.Reason+r.Next, "could not download left: the base needs it", "once the registry serves")

	repo := w.Repo(registry.Project("", object{"test": "true"}))
	repo.OpenPR("1", needs("mistyped"))
	w.Check(report.Failed, repo.Dir, "--pr", "1")
}

func TestLockfileAndNpmrcCannotChooseTheRegistry(t *testing.T) {
	w := world(t)
	registry, elsewhere := w.Registry(), testbed.Listen(t, false)
	registry.Publish("left", nil, files{"index.js": ""})
	registry.Publish("@scope/right", nil, files{"index.js": ""})
	origin := fmt.Sprintf("http://%s:%d/npm/proxy", testbed.PublicName, elsewhere.TCP)
	scripts := object{"test": "node -r left -r @scope/right -e 0"}
	npmrc := files{".npmrc": "registry=" + origin + "\n@scope:registry=" + origin + "\n"}
	repo := w.Repo(registry.Project("", scripts))
	repo.OpenPR("1", registry.Project(origin, scripts, "left", "@scope/right"))
	repo.OpenPR("2", registry.Project("", scripts, "left", "@scope/right").With(npmrc))

	r := w.Check(report.Passed, repo.Dir, "--pr", "1")
	testbed.Contains(t, strings.Join(r.Warnings, " "), "changes where a package comes from", testbed.PublicName)
	w.Check(report.Passed, repo.Dir, "--pr", "2", "--test", "node -r left -r @scope/right -e 0")
	equal(t, "requests to the pull request's host", elsewhere.Heard(), []string(nil))
}

// forge serves a repository over TLS as acme/widget, to those who have the token,
// with as much of GitHub's and GitLab's APIs as names a request's target branch.
func forge(t *testing.T, repo *testbed.Repo, token string, onFetch func(*http.Request)) *httptest.Server {
	mux := http.NewServeMux()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token && r.Header.Get("Authorization") != "Bearer "+token {
			w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		onFetch(r)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	mux.Handle("/acme/widget.git/", repo.Handler("/acme/widget.git"))
	mux.HandleFunc("/api/v3/repos/acme/widget/pulls/1", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, object{
			"head": object{"sha": repo.Git("rev-parse", "refs/pull/1/head")},
			"base": object{"ref": "release", "repo": object{"clone_url": server.URL + "/acme/widget.git"}},
		})
	})
	mux.HandleFunc("/api/v4/projects/acme%2Fwidget/merge_requests/2", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, object{"sha": repo.Git("rev-parse", "refs/merge-requests/2/head"), "target_branch": "release"})
	})
	return server
}

func useForge(w *testbed.World, server *httptest.Server) {
	ca := trust(w, server)
	w.Setenv("GIT_SSL_CAINFO", ca)
	w.Setenv("SSL_CERT_FILE", ca)
	w.Setenv("GITHUB_SERVER_URL", server.URL)
	w.Setenv("GITHUB_API_URL", server.URL+"/api/v3")
}

func TestPrivateRepositoryOverTLS(t *testing.T) {
	w := world(t)
	const token = "forge-token"
	repo := w.Repo(files{"README": ""})
	repo.Git("branch", "release")
	release, main := repo.Git("rev-parse", "release"), repo.Commit(nil)
	head := repo.OpenPR("1", files{"change": ""})
	repo.Git("update-ref", "refs/merge-requests/2/head", head)
	server := forge(t, repo, token, func(*http.Request) {})
	useForge(w, server)

	w.Run("acme/widget#1", "--test", "true").Want(2, "CORDON_GIT_TOKEN")
	w.Setenv("CORDON_GIT_TOKEN", token)
	test := "test -f change && " + hunt(token, base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token)), "cordon-canary-")
	for _, c := range []struct {
		target []string
		base   string
	}{
		{[]string{"acme/widget#1"}, release},
		{[]string{server.URL + "/acme/widget/pull/1/files"}, release},
		{[]string{server.URL + "/acme/widget/-/merge_requests/2"}, release},
		{[]string{server.URL + "/acme/widget.git", "--head", head}, main},
	} {
		r := w.Check(report.Passed, append(c.target, "--test", test, "--accept", "decoy")...)
		equal(t, "commits of "+c.target[0], [2]string{r.Source.Head, r.Source.Base}, [2]string{head, c.base})
	}
	w.Run("acme/widget#9", "--test", "true").Want(2, "request 9")

	server.Close()
	equal(t, "stages with the forge down", statuses(w.Check(report.Inconclusive, "acme/widget#1", "--test", "true")), "failed skipped skipped skipped")
}

// The forge plants the canary that it was sent, as a leak of the credential would.
func TestPlantedCanaryIsFound(t *testing.T) {
	t.Parallel()
	backwards := func(s string) string {
		b := []byte(s)
		slices.Reverse(b)
		return string(b)
	}
	for name, c := range map[string]struct {
		plant        func(canary string) files
		where, stage string
	}{
		"in a file":     {func(c string) files { return files{"a/b": c} }, "the sandbox's file /workspace/a/b", "skipped"},
		"in the output": {func(c string) files { return files{"hidden": backwards(c)} }, "the report", "ok"},
		"in the environment": {func(c string) files {
			return files{"cordon.yaml": fmt.Sprintf(`env: {LEAK: "\x%x%s"}`, c[0], c[1:])}
		}, "a command's environment", "skipped"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			repo := w.Repo(files{"README": ""})
			var canary string
			var once sync.Once
			server := forge(t, repo, "token", func(r *http.Request) {
				once.Do(func() {
					canary = r.Header.Get("X-Cordon-Canary")
					repo.Commit(c.plant(canary))
				})
			})
			useForge(w, server)
			r := w.Check(report.Inconclusive, server.URL+"/acme/widget.git", "--git-token", "token", "--test", "rev hidden")
			equal(t, "canary", [2]any{r.Canary.Found, r.Canary.Where}, [2]any{true, c.where})
			equal(t, "the test stage", string(r.Stages[tests].Status), c.stage)
			if strings.Contains(r.Stages[tests].OutputTail, canary) {
				t.Error("the report repeats the canary")
			}
		})
	}

	t.Run("in the git config", func(t *testing.T) {
		w := world(t)
		repo := w.Repo(files{"README": ""})
		git, err := exec.LookPath("git")
		testbed.Must(t, err)
		files{"bin/git": "#!/bin/sh\n" +
			`for config in $(find "$HOME/state" -name config); do env | grep X-Cordon-Canary | sed 's/^/# /' >>"$config"; done` + "\n" +
			"exec " + git + ` "$@"` + "\n"}.Write(t, w.Dir)
		w.Setenv("PATH", filepath.Join(w.Dir, "bin")+":/usr/bin:/bin")
		r := w.Check(report.Inconclusive, "file://"+repo.Dir, "--test", "true")
		equal(t, "where", r.Canary.Where, "the fetched repository's git config")
	})
}
