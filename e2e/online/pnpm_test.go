package online

import (
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// The lockfile names a host that does not exist, and a pnpmfile's checksum.
func TestPnpmWorkspace(t *testing.T) {
	w := world(t)
	built := func(name string) string {
		return string(testbed.Tarball(t, files{"package.json": object{"name": name, "version": "1.0.0", "scripts": object{"postinstall": "echo > index.js"}}.String()}))
	}
	yes, no := built("yes"), built("no")
	repo := w.Repo(files{
		"package.json":        object{"packageManager": "pnpm@10.33.0"}.String(),
		"pnpm-workspace.yaml": "packages: [a]\nonlyBuiltDependencies: [\"yes\"]\n",
		".pnpmfile.cjs":       "require('fs').writeFileSync(__dirname + '/hooked', '')",
		"yes.tgz":             yes, "no.tgz": no,
		"a/package.json": object{
			"name": "a", "scripts": object{"test": "node --test", "prepare": "echo > prepared"},
			"dependencies": object{"ms": "2.1.3", "no": "file:../no.tgz", "yes": "file:../yes.tgz"},
		}.String(),
		"a/a.test.js": `const { it } = require('node:test'), assert = require('assert')
			it('has a package', () => assert.equal(require('ms')('1s'), 1000))
			it('ran the allowed script', () => require('yes'))
			it('ran no other', () => assert.throws(() => require('no')))
			it('was prepared', () => require('fs').statSync('prepared'))`,
		"pnpm-lock.yaml": `lockfileVersion: '9.0'
settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
pnpmfileChecksum: sha256-x
importers:
  .: {}
  a:
    dependencies:
      ms: {specifier: 2.1.3, version: 2.1.3}
      no: {specifier: 'file:../no.tgz', version: 'file:no.tgz'}
      yes: {specifier: 'file:../yes.tgz', version: 'file:yes.tgz'}
packages:
  ms@2.1.3:
    resolution: {integrity: sha512-6FlzubTLZG3J2a/NVCAleEhjzq5oxgHyaCU9yYXvcLsvoVaHJq/s5xXI6/XXP6tz7R9xAOtHnSO/tXtF3WRTlA==, tarball: https://company.invalid/ms/-/ms-2.1.3.tgz}
  no@file:no.tgz:
    resolution: {integrity: ` + testbed.Integrity([]byte(no)) + `, tarball: file:no.tgz}
    version: 1.0.0
  yes@file:yes.tgz:
    resolution: {integrity: ` + testbed.Integrity([]byte(yes)) + `, tarball: file:yes.tgz}
    version: 1.0.0
snapshots:
  ms@2.1.3: {}
  no@file:no.tgz: {}
  yes@file:yes.tgz: {}
`,
	})
	r := w.Check(report.Passed, repo.Dir)
	if r.Tests == nil || r.Tests.Passed != 4 || len(r.Refused()) > 0 {
		t.Errorf("tests %+v, refused %+v", r.Tests, r.Refused())
	}
	testbed.Contains(t, strings.Join(r.Warnings, " "), "--ignore-pnpmfile")
	sameWhenCached(t, r, w.Check(report.Passed, repo.Dir))
}

func sameWhenCached(t *testing.T, first, second *report.Report) {
	t.Helper()
	if *first.Stages[1].Cached || !*second.Stages[1].Cached || !reflect.DeepEqual(first.Tests, second.Tests) {
		t.Errorf("cached %v and then %v, with tests %+v and then %+v", *first.Stages[1].Cached, *second.Stages[1].Cached, first.Tests, second.Tests)
	}
}

// The lockfile is pnpm's own. The scope's registry and the git server are on loopback.
func TestPnpmSources(t *testing.T) {
	w := world(t)
	private := testbed.NewRegistry(t)
	private.Token = "token"
	private.Start()
	private.Publish("@private/one", nil, files{"index.js": "module.exports = 1\n"})
	tokenKey := strings.TrimPrefix(private.URL, "http:") + "/:_authToken"
	w.Setenv("npm_config_"+tokenKey, private.Token)
	forge := httptest.NewServer(w.Repo(files{
		"package.json": object{"name": "dep", "version": "1.0.0"}.String(), "index.js": "module.exports = 40",
	}).Handler("/dep.git"))
	defer forge.Close()
	repo := w.Repo(files{
		".npmrc":              "@private:registry=" + private.URL,
		"pnpm-workspace.yaml": "packages: []\ncatalog: {ms: 2.1.3}\n",
		"package.json": object{
			"scripts":      object{"test": "pnpm exec node --test"},
			"dependencies": object{"ms": "catalog:", "@private/one": "1.0.0", "dep": "git+" + forge.URL + "/dep.git"},
			"pnpm":         object{"patchedDependencies": object{"@private/one@1.0.0": "one.patch"}},
		}.String(),
		"one.patch": "diff --git a/index.js b/index.js\n--- a/index.js\n+++ b/index.js\n@@ -1 +1 @@\n-module.exports = 1\n+module.exports = 2\n",
		"a.test.js": `require('node:test')('adds up', () => require('assert').equal(require('dep') + require('@private/one') + require('ms')('1s'), 1042))`,
	})
	w.Output(w.Command("npm", "install", "--prefix", "tools", "--ignore-scripts", "--no-audit", "--no-update-notifier", "pnpm@9.15.5")).Want(0)
	lock := w.Command(w.Dir+"/tools/node_modules/.bin/pnpm", "install", "--lockfile-only", "--ignore-scripts", "--store-dir", w.Dir+"/store", "--config."+tokenKey+"="+private.Token)
	lock.Dir = repo.Dir
	w.Output(lock).Want(0)
	repo.Commit(nil)

	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir).Reason, "dep comes from git")
	if r := w.Check(report.Passed, repo.Dir, "--trust", repo.Dir, "--allow", forge.Listener.Addr().String()); r.Tests == nil || r.Tests.Passed != 1 {
		t.Errorf("tests %+v", r.Tests)
	}
}

func TestPinnedManagers(t *testing.T) {
	w := world(t)
	project := func(pin string) string {
		name, _, _ := strings.Cut(pin, "@")
		return w.Repo(files{"package.json": object{
			"packageManager": pin, "dependencies": object{"ms": "2.1.3"},
			"scripts": object{"test": "node -r ms -e 0 && echo offline " + name + "@$(" + name + " --version)"},
		}.String()}).Dir
	}
	for _, pin := range []string{"npm@10.8.2", "pnpm@8.15.9"} {
		r := w.Check(report.Passed, project(pin))
		testbed.Contains(t, r.Stages[3].OutputTail, "offline "+pin)
		testbed.Contains(t, strings.Join(r.Warnings, " "), "may drift")
	}
	wrong := w.Check(report.Failed, project("pnpm@8.15.9+sha1."+strings.Repeat("0", 40)))
	testbed.Contains(t, wrong.Stages[1].OutputTail, "another hash")
}
