package e2e

import (
	"net/http/httptest"
	"strings"
	"testing"

	"cordon/internal/ecosystem/node"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestInstallScriptsRunOffline(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Publish("broken", object{"scripts": object{"install": "false"}}, files{"index.js": ""})
	repo := w.Repo(files{
		"package.json": object{
			"scripts": nodeTest, "dependencies": object{"local": "file:local.tgz", "addon": "file:addon.tgz"}, "optionalDependencies": object{"broken": "1"},
		}.String(),
		"local.tgz": string(testbed.Tarball(t, files{
			"package.json": object{"name": "local", "version": "1.0.0", "scripts": object{"postinstall": "echo 'module.exports = 1' > index.js"}}.String(),
		})),
		"addon.tgz": string(testbed.Tarball(t, files{
			"package.json": object{"name": "addon", "version": "1.0.0", "main": "build/Release/addon.node"}.String(),
			"binding.gyp":  `{"targets": [{"target_name": "addon", "sources": ["addon.c"]}]}`,
			"addon.c":      "#include <node_api.h>\nNAPI_MODULE_INIT() { napi_value n; napi_create_int32(env, 41, &n); return n; }\n",
		})),
		"a.test.js": testFile(`
			assert.equal(require('addon') + require('local'), 42)
			assert.throws(() => require('broken'))`),
	})
	lock := w.Command("npm", "install", "--package-lock-only", "--ignore-scripts")
	lock.Dir = repo.Dir
	w.Output(lock).Want(0)
	repo.Commit(nil)

	r := w.Check(report.Passed, repo.Dir)
	equal(t, "passed", r.Tests.Passed, 1)
	equal(t, "refused", len(r.Refused()), 0)

	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir, "--env", "CC=no-such-compiler").Reason, "needs no-such-compiler")
	unbuilt := w.Check(report.Inconclusive, repo.Dir, "--env", "npm_config_ignore_scripts=true")
	testbed.Contains(t, unbuilt.Reason, "addon of addon")
}

func TestLockfileFromAnotherPlatform(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	binary := "@tool/tool-linux-" + node.Arch + "-gnu"
	registry.Publish(binary, nil, files{"index.js": ""})
	registry.Publish("tool", nil, files{"index.js": "require('" + binary + "')"})
	scripts := object{"test": "node -r tool -e 0"}
	repo := w.Repo(registry.Project("", scripts, "tool", binary))
	w.Check(report.Passed, repo.Dir)
	repo.Commit(registry.Project("", scripts, "tool"))
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir).Reason, "incomplete for this platform")
}

func TestNpmWorkspacesAddUp(t *testing.T) {
	w := world(t)
	w.Registry()
	member := func(name string) string { return object{"name": name, "scripts": nodeTest}.String() }
	repo := w.Repo(files{
		"package.json":   object{"workspaces": []string{"a", "b"}, "engines": object{"node": ">=999"}}.String(),
		"a/package.json": member("a"), "a/a.test.js": testFile("assert.fail()"), "a/index.js": "",
		"b/package.json": member("b"), "b/b.test.js": testFile("require('a')"),
	})
	r := w.Check(report.Failed, repo.Dir)
	equal(t, "counts", [2]int{r.Tests.Passed, r.Tests.Failed}, [2]int{1, 1})
	testbed.Contains(t, strings.Join(r.Warnings, " "), "may drift", ">=999")
}

func TestNpmFindsAGitDependencyOffline(t *testing.T) {
	w := world(t)
	w.Registry()
	forge := httptest.NewServer(w.Repo(files{
		"package.json": object{"name": "dep", "version": "1.0.0"}.String(), "index.js": "module.exports = 42",
	}).Handler("/dep.git"))
	defer forge.Close()
	repo := w.Repo(files{
		"package.json": object{"scripts": nodeTest, "dependencies": object{"dep": "git+" + forge.URL + "/dep.git"}}.String(),
		"a.test.js":    testFile(`assert.equal(require('dep'), 42)`),
	})
	lock := w.Command("npm", "install", "--package-lock-only", "--ignore-scripts")
	lock.Dir = repo.Dir
	w.Output(lock).Want(0)
	repo.Commit(nil)
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir).Reason, "dep comes from git")
	equal(t, "passed", w.Check(report.Passed, repo.Dir, "--allow", forge.Listener.Addr().String()).Tests.Passed, 1)
}

// npm locks a dependency on GitHub as ssh, and asks for an archive first. The
// user's own git settings lead that name to loopback here.
func TestNpmFindsAGitHubDependencyOffline(t *testing.T) {
	t.Parallel()
	for name, dependency := range map[string]files{
		"plain": {"package.json": object{"name": "dep", "version": "1.0.0"}.String(), "index.js": "module.exports = 42"},
		"prepared": {"package.json": object{
			"name": "dep", "version": "1.0.0", "devDependencies": object{"compiler": "1"},
			"scripts": object{"prepare": `node -p '"module.exports = " + require("compiler")' > index.js`},
		}.String()},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			w.Registry().Publish("compiler", nil, files{"index.js": "module.exports = 42"})
			library := w.Repo(dependency)
			url, entry, _ := serve(t, library)
			files{".gitconfig": "[url \"" + url + "\"]\ninsteadOf = https://github.com/acme/dep.git\n"}.Write(t, w.Dir)
			wanted := object{"dep": "github:acme/dep"}
			repo := w.Repo(files{
				"package.json": object{"scripts": nodeTest, "dependencies": wanted}.String(),
				"package-lock.json": object{"lockfileVersion": 3, "packages": object{
					"":                 object{"dependencies": wanted},
					"node_modules/dep": object{"version": "1.0.0", "resolved": "git+ssh://git@github.com/acme/dep.git#" + library.Git("rev-parse", "HEAD")},
				}}.String(),
				"a.test.js": testFile(`assert.equal(require('dep'), 42)`),
			})
			equal(t, "passed", w.Check(report.Passed, repo.Dir, "--allow", entry).Tests.Passed, 1)
		})
	}
}

func TestPeersMayConflictIfTheyDoInCI(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Publish("plugin", object{"peerDependencies": object{"host": "2.0.0"}}, files{})
	registry.Publish("host", object{}, files{})
	project := files{"package.json": object{"scripts": nodeTest, "dependencies": object{"plugin": "1.0.0", "host": "1.0.0"}}.String(), "a.test.js": testFile("")}
	w.Check(report.Failed, w.Repo(project).Dir)
	w.Check(report.Passed, w.Repo(project.With(files{".github/workflows/a.yml": "on: push\njobs:\n  test:\n    steps: [run: npm install --legacy-peer-deps]\n"})).Dir)
}
