package e2e

import (
	"net/http/httptest"
	"testing"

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
