package online

import (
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
}
