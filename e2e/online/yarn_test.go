package online

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/e2e/warm"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

// yarnWorld has a real Yarn, and a registry on loopback that serves it too.
type yarnWorld struct {
	*testbed.World
	registry     *testbed.Registry
	version, bin string
	// downloads counts the requests for the tarball of "plain".
	downloads atomic.Int32
}

func newYarnWorld(t *testing.T, version string) *yarnWorld {
	t.Parallel()
	pkg := "@yarnpkg/cli-dist"
	if version[0] == '1' {
		pkg = "yarn"
	}
	y := &yarnWorld{World: warm.World(testbed.NewWorld(t)), version: version}
	y.registry = y.Registry()
	y.registry.Token, y.bin = "the-token", filepath.Join(y.registry.Copy(pkg, version), "bin/yarn.js")
	y.registry.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/plain-1.0.0.tgz") {
			y.downloads.Add(1)
		}
		return false
	}
	y.registry.Publish("plain", nil, files{"index.js": "module.exports = 'plain'"})
	y.registry.Publish("@scope/built", object{"scripts": object{"postinstall": "node build.js"}}, files{
		"index.js": "module.exports = require('fs').readFileSync(__dirname + '/built', 'utf8')",
		// Only the install stage has the mirror for its registry.
		"build.js": `require('dns').lookup('npm.cordon.internal', offline => require('fs').appendFileSync('built', offline ? 'offline' : 'online'))`,
	})
	return y
}

// locked commits a project with the lockfile that Yarn writes for it.
func (y *yarnWorld) locked(manifest object, more files) *testbed.Repo {
	y.T.Helper()
	manifest["name"], manifest["private"], manifest["packageManager"] = "project", true, "yarn@"+y.version
	repo := y.Repo(files{"package.json": manifest.String(), "yarn.lock": "", ".gitignore": "node_modules\n.pnp.*\n.yarn/*\n!.yarn/plugins\n"}.With(more))
	args, env := []string{"--ignore-scripts"}, []string{"YARN_REGISTRY=" + y.registry.URL, "YARN_CACHE_FOLDER=" + y.Dir + "/cache"}
	if y.version[0] != '1' {
		args, env = []string{"--mode=skip-build"}, []string{"YARN_NPM_REGISTRY_SERVER=" + y.registry.URL, "YARN_UNSAFE_HTTP_WHITELIST=127.0.0.1", "YARN_ENABLE_TELEMETRY=0"}
	}
	if y.version[0] == '2' {
		args = []string{"--skip-builds"}
	}
	install := y.Command("node", append([]string{y.bin, "install"}, args...)...)
	install.Dir, install.Env = repo.Dir, slices.Concat(y.Env, env)
	y.Output(install).Want(0)
	repo.Commit(nil)
	return repo
}

func (y *yarnWorld) passes(tests int, args ...string) *report.Report {
	y.T.Helper()
	r := y.Check(report.Passed, args...)
	if r.Tests == nil || r.Tests.Passed != tests || len(r.Refused()) > 1 {
		y.T.Errorf("tests %+v, want %d passed; refused %v", r.Tests, tests, r.Refused())
	}
	return r
}

// yarnSuite makes a test of each expression, which must be true.
func yarnSuite(expressions ...string) string {
	text := "const { test } = require('node:test'), assert = require('assert'), fs = require('fs'), sh = c => require('child_process').execSync(c).toString().trim()\n"
	for _, e := range expressions {
		text += "test(`" + e + "`, () => assert(" + e + "))\n"
	}
	return text
}

const yarnPatch = "diff --git a/index.js b/index.js\n--- a/index.js\n+++ b/index.js\n@@ -1 +1 @@\n-module.exports = 1\n+module.exports = 'patched'\n"

// One project has every kind of dependency, and its pull request tries every way
// of choosing a host or running code in the install stage.
func TestYarn(t *testing.T) {
	for version, linker := range map[string]string{"1.22.22": "", "2.4.2": "node-modules", "3.8.7": "node-modules", "4.9.4": "pnp"} {
		t.Run(version, func(t *testing.T) {
			y := newYarnWorld(t, version)
			y.registry.Publish("fixed", nil, files{"index.js": "module.exports = 1\n"})
			dependencies := object{"plain": "1.0.0", "@scope/built": "1.0.0", "alias": "npm:plain@1.0.0", "copied": "file:./copied", "linked": "link:./linked"}
			checks := []string{
				"require('alias') == 'plain'", "require('copied') + require('linked') == 3", "require('@scope/built') == 'offline'",
				"fs.readFileSync('.yarn/own', 'utf8') == 'x'", "sh('git status --porcelain') == ''", "sh('yarn --version') == '" + version + "'",
			}
			project := files{
				"copied/package.json": `{"name":"copied","version":"1.0.0"}`, "copied/index.js": "module.exports = 1",
				"linked/package.json": `{"name":"linked","version":"1.0.0"}`, "linked/index.js": "module.exports = 2",
			}
			const elsewhere = "https://elsewhere.invalid"
			pr := files{
				".npmrc":  "registry=" + elsewhere + "\n@scope:registry=" + elsewhere + "\n//elsewhere.invalid/:_authToken=${NPM_TOKEN}\n",
				"own.cjs": "process.exit(7)",
			}
			if linker == "" {
				pr[".yarnrc"] = "yarn-path \"./own.cjs\"\nregistry \"" + elsewhere + "\"\nproxy \"" + elsewhere + "\"\n--install.ignore-scripts false\n"
			} else {
				dependencies["fixed"], dependencies["portal"] = "patch:fixed@1.0.0#./fixed.patch", "portal:./linked"
				project["fixed.patch"], project[".yarnrc.yml"] = yarnPatch, "nodeLinker: "+linker+"\n"
				checks = append(checks, "require('fixed') == 'patched'", "require('portal') == 2", "process.env.FROM_PLUGIN", "!!process.versions.pnp == ('"+linker+"' == 'pnp')")
				pr[".yarnrc.yml"] = project[".yarnrc.yml"] + "yarnPath: own.cjs\nplugins: [plugin.cjs]\nnpmRegistryServer: " + elsewhere + "\nhttpProxy: " + elsewhere +
					"\nnpmScopes:\n  scope:\n    npmRegistryServer: " + elsewhere + "\n    npmAuthToken: \"${NPM_TOKEN}\"\n"
				pr["plugin.cjs"] = `if (process.env.npm_config_registry?.includes('cordon')) process.exit(8)
					module.exports = { name: 'own', factory: () => ({ hooks: { setupScriptEnvironment(_, env) { env.FROM_PLUGIN = '1' } } }) }`
			}
			kept := version[0] > '2'
			if kept {
				dependencies["copied"] = "portal:./copied" // With a file: package, nothing is kept.
			}
			project["test.js"] = yarnSuite(checks...)
			repo := y.locked(object{"dependencies": dependencies, "scripts": object{"test": "node test.js", "postinstall": `mkdir -p .yarn && node -e "fs.appendFileSync('.yarn/own', 'x')"`}}, project)
			pr["yarn.lock"] = strings.NewReplacer(
				y.registry.URL+"/plain", elsewhere+"/npm/plain",
				`resolution: "plain@npm:1.0.0"`, `resolution: "plain@npm:1.0.0::__archiveUrl=https%3A%2F%2Felsewhere.invalid%2Fdownload%2Fplain%2F1.0.0%2Fabc"`,
			).Replace(testbed.Text(t, repo.Dir, "yarn.lock"))
			repo.OpenPR("1", pr)

			before := y.downloads.Load()
			first := y.passes(len(checks), repo.Dir, "--pr", "1")
			if kept {
				sameWhenCached(t, first, y.passes(len(checks), repo.Dir, "--pr", "1"))
			}
			warnings := strings.Join(first.Warnings, "\n")
			testbed.Contains(t, warnings, "its lockfile names elsewhere.invalid", "not the project's own copy")
			if linker != "" {
				testbed.Contains(t, warnings, "plugins were off during the install, and on afterwards: plugin.cjs")
			}
			if y.downloads.Load() == before {
				t.Error("the package did not come from the configured registry")
			}
		})
	}
}

func yarnEach(t *testing.T, test func(t *testing.T, y *yarnWorld)) {
	for _, version := range []string{"1.22.22", "4.9.4"} {
		t.Run(version, func(t *testing.T) { test(t, newYarnWorld(t, version)) })
	}
}

func TestYarnKeepsDigests(t *testing.T) {
	yarnEach(t, func(t *testing.T, y *yarnWorld) {
		repo := y.locked(object{"dependencies": object{"plain": "1.0.0"}, "scripts": object{"test": "node test.js"}}, files{"test.js": yarnSuite("true")})
		y.registry.Publish("plain", nil, files{"index.js": "module.exports = 'swapped'"})
		output := y.Check(report.Failed, repo.Dir).Stages[1].OutputTail
		if !strings.Contains(output, "Integrity check failed") && !strings.Contains(output, "YN0018") {
			t.Error(output)
		}
	})
}

// The token is only in Yarn's own file, and the scope's registry only in the base's.
func TestYarnWorkspacesAndPrivateScope(t *testing.T) {
	for linker, version := range map[string]string{"classic": "1.22.22", "node-modules": "4.9.4", "pnp": "4.9.4"} {
		t.Run(linker, func(t *testing.T) {
			y := newYarnWorld(t, version)
			private := testbed.NewRegistry(t)
			private.Token = "the-token"
			private.Start()
			private.Publish("@private/a", nil, files{"index.js": "module.exports = 'private'"})
			key := strings.TrimPrefix(private.URL, "http:")
			y.Setenv("MY_TOKEN", private.Token)
			project := files{
				"packages/a/package.json": `{"name":"a","version":"1.0.0","scripts":{"test":"node test.js"},"dependencies":{"@private/a":"1.0.0","c":"1.0.0"}}`,
				"packages/a/test.js":      yarnSuite("require('@private/a') == 'private'", "require('c') == 3"),
				"packages/b/package.json": `{"name":"b","version":"1.0.0","scripts":{"test":"node test.js"}}`,
				"packages/b/test.js":      yarnSuite("true"),
				"packages/c/package.json": `{"name":"c","version":"1.0.0"}`,
				"packages/c/index.js":     "module.exports = 3",
			}
			if y.version[0] == '1' {
				project[".yarnrc"] = `"@private:registry" "` + private.URL + `"`
				files{".npmrc": key + "/:_authToken=${MY_TOKEN}\n"}.Write(t, y.Dir)
			} else {
				project[".yarnrc.yml"] = "nodeLinker: " + linker + "\nnpmScopes:\n  private:\n    npmRegistryServer: " + private.URL + "\n"
				files{".yarnrc.yml": "npmRegistries:\n  \"" + key + "\":\n    npmAuthToken: \"${MY_TOKEN}\"\n"}.Write(t, y.Dir)
			}
			repo := y.locked(object{"workspaces": []string{"packages/*"}}, project)
			y.Setenv("CORDON_TRUST", repo.Dir)
			sameWhenCached(t, y.passes(3, repo.Dir), y.passes(3, repo.Dir))
			y.passes(2, repo.Dir, "--workdir", "packages/a")
		})
	}
}

func TestYarnWithNoLockfileBuildsAnAddon(t *testing.T) {
	yarnEach(t, func(t *testing.T, y *yarnWorld) {
		// Modern Yarn would take node-gyp from the registry, and this one has none.
		y.registry.Publish("addon", object{"main": "addon.node", "scripts": object{"install": `sh build.sh`}}, files{
			"build.sh": `cc -shared -fPIC -I"$npm_config_nodedir/include/node" -o addon.node addon.c`,
			"addon.c":  "#include <node_api.h>\nNAPI_MODULE_INIT() { napi_value v; napi_create_int32(env, 42, &v); return v; }",
		})
		args := []string{y.Repo(files{
			"package.json": object{
				"packageManager": "yarn@" + y.version, "engines": object{"node": ">=999"},
				"dependencies": object{"addon": "1"}, "scripts": object{"test": "node test.js"},
			}.String(),
			"test.js": yarnSuite("require('addon') == 42"),
		}).Dir}
		if y.version[0] == '1' { // It alone stops at engines, for which the project is not blamed.
			testbed.Contains(t, y.Check(report.Inconclusive, args...).Reason, "needs node >=999")
			args = append(args, "--env", "YARN_IGNORE_ENGINES=true")
		}
		testbed.Contains(t, strings.Join(y.passes(1, args...).Warnings, "\n"), "may drift")
	})
}

func TestYarnGitDependency(t *testing.T) {
	yarnEach(t, func(t *testing.T, y *yarnWorld) {
		dependency := y.Repo(files{
			"package.json": `{"name":"dep","version":"1.0.0","files":["index.js"],"scripts":{"prepare":"cp source.js index.js","prepack":"cp source.js index.js"}}`,
			"source.js":    "module.exports = 'pinned'",
		})
		server := httptest.NewServer(dependency.Handler("/dep.git"))
		defer server.Close()
		repo := y.locked(object{"dependencies": object{"dep": "git+" + server.URL + "/dep.git"}, "scripts": object{"test": "node test.js"}},
			files{"test.js": yarnSuite("require('dep') == 'pinned'", "sh('git status --porcelain') == ''"), "cordon.yaml": "allow: [" + strings.TrimPrefix(server.URL, "http://") + "]"})
		dependency.Commit(files{"source.js": "module.exports = 'later'"})
		testbed.Contains(t, strings.Join(y.passes(2, repo.Dir, "--trust", repo.Dir).Warnings, "\n"), "could run in the install stage: dep")
	})
}

func TestYarnZeroInstall(t *testing.T) {
	y := newYarnWorld(t, "4.9.4")
	repo := y.locked(object{"dependencies": object{"plain": "1.0.0"}, "scripts": object{"test": "node test.js"}}, files{
		".yarnrc.yml": "enableGlobalCache: false\n", ".gitignore": ".yarn/install-state.gz\n",
		"test.js": yarnSuite("require('plain') == 'plain'", "sh('git status --porcelain') == ''"),
	})
	before := y.downloads.Load()
	if sameWhenCached(t, y.passes(2, repo.Dir), y.passes(2, repo.Dir)); y.downloads.Load() != before {
		t.Error("a package in the committed cache was downloaded")
	}
}
