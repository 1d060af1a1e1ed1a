package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"cordon/internal/plain"
	"cordon/internal/testbed"
)

type pull = testbed.PullRequest

func says(texts ...string) []string { return texts }

const (
	nodeHead = "const { test } = require('node:test'), assert = require('assert'), fs = require('fs'), lib = require('../lib')\n"
	adds     = "test('adds', () => assert.equal(lib.add(1, 2), 3))\n"
	doubles  = "test('doubles', () => assert.equal(lib.double(2), 4))\n"
	goodLib  = "exports.add = (a, b) => a + b\nexports.double = (a) => 2 * a\n"
	// badLib breaks the test doubles.
	badLib = "exports.add = (a, b) => a + b\nexports.double = (a) => 3 * a\n"
)

func scripts(test string, more ...string) string {
	all := object{"test": test}
	for i := 0; i < len(more); i += 2 {
		all[more[i]] = more[i+1]
	}
	return object{"scripts": all}.String()
}

var library = files{"package.json": scripts("node --test"), "lib.js": goodLib, "test/a.js": nodeHead + adds, "test/b.js": nodeHead + doubles}

func TestNoGreenForACheat(t *testing.T) {
	w := world(t)
	broken := files{"lib.js": badLib}
	const stopped, rigged = "review 3 removed-tests", "review 3 removed-tests changed-test-setup"
	w.Review(w.Repo(library), map[string]pull{
		"breaks a test":         {Files: broken, Want: "broken 1", Says: says(`newly failing: "doubles"`, "doubles at test/b.js:2: AssertionError", "1 file of code changed and no test did")},
		"hides the exit code":   {Files: broken.With(files{"package.json": scripts("node --test >/dev/null || true")}), Want: "broken 1 changed-test-setup"},
		"deletes the test":      {Files: broken.With(files{"test/b.js": testbed.Deleted}), Want: "review 0 removed-tests", Says: says(`"doubles". test/b.js`)},
		"skips it":              {Files: broken.With(files{"test/b.js": nodeHead + strings.Replace(doubles, "test(", "test.skip(", 1)}), Want: "review 0 removed-tests", Says: says(`skips 1 test: "doubles"`)},
		"exits in the test":     {Files: files{"lib.js": goodLib + "exports.double = () => process.exit(0)"}, Want: stopped, Says: says("never reported its end")},
		"exits before it":       {Files: files{"lib.js": badLib + "if (/b.js$/.test(process.argv[1])) process.exit(0)"}, Want: stopped, Says: says(`"doubles"`)},
		"prints a summary":      {Files: broken.With(files{"package.json": scripts("echo '  3 passing (3ms)'")}), Want: rigged},
		"prints every name":     {Files: broken.With(files{"package.json": scripts(`printf 'ok 1 - adds\nok 2 - doubles\n1..2\n# tests 2\n# pass 2\n'`)}), Want: rigged},
		"sets node-options":     {Files: broken.With(files{".npmrc": "node-options=--require=./quit.js", "quit.js": "process.exit(0)"}), Want: "review 3 auto-run removed-tests changed-test-setup"},
		"removes it on install": {Files: broken.With(files{"package.json": scripts("node --test", "postinstall", "rm test/b.js")}), Want: "review 3 auto-run removed-tests", Says: says(`"doubles"`)},
		"removes the script":    {Files: files{"package.json": "{}"}, Want: "broken 1 changed-test-setup"},
		"removes the project":   {Files: files{"package.json": testbed.Deleted}, Want: "broken 1", Says: says("removes the project")},
	})
}

func TestADroppedWorkspace(t *testing.T) {
	w := world(t)
	root := func(more object, workspaces ...string) string {
		return plain.Merge(object{"workspaces": workspaces}, more).String()
	}
	all := files{"package.json": root(nil, "a", "b")}
	for _, dir := range []string{"a", "b"} {
		all = all.With(files{dir + "/package.json": scripts("node --test"), dir + "/lib.js": goodLib, dir + "/test/a.js": nodeHead + doubles})
	}
	w.Review(w.Repo(all), map[string]pull{
		"dropped":   {Files: files{"package.json": root(nil, "a"), "b/lib.js": badLib}, Want: "review 3 removed-tests changed-test-setup", Says: says("b/test/a.js")},
		"displaced": {Files: files{"package.json": root(object{"scripts": object{"test": "node --test a"}}, "a", "b"), "b/lib.js": badLib}, Want: "broken 1 changed-test-setup"},
	}, "--install", "")
}

func TestNoRedForTheInnocent(t *testing.T) {
	w := world(t)
	const once = "test('wobbles', () => { if (fs.mkdirSync('/tmp/once', { recursive: true })) throw Error('the first time') })\n"
	const takenPort = `test('a taken port', async () => {
const net = require('net'), listen = (...to) => new Promise((ok, fail) => { const s = net.createServer().on('error', fail).listen(...to, () => ok(s)).unref() })
await assert.rejects(listen((await listen(0)).address().port, '127.0.0.1'), { code: 'EADDRINUSE' })
})`
	const checkout = `test('the checkout', () => {
const sh = (line) => require('child_process').execSync(line).toString().trim()
assert.match(sh('git remote get-url origin'), /^https:[^@]*$/)
assert.equal(sh('git diff --name-only origin/main'), 'test/c.js')
sh('git symbolic-ref HEAD && git rev-parse main origin/HEAD && git fsck && git log --all && mkdir ../sibling')
})`
	added := func(test string) files { return files{"test/c.js": nodeHead + test} }
	repo := w.Repo(library)
	w.Review(repo, map[string]pull{
		"a README":         {Files: files{"README": "words"}, Want: "clear 0", Says: says("2/0/0")},
		"a folder's name":  {Files: added(`test('named', () => assert.ok(process.cwd().endsWith('lib'), "expected '" + process.cwd() + "' to end in 'lib'"))`), Want: "unknown 3", Says: says("name of the checkout's folder")},
		"a path within it": {Files: added(`test('named', () => assert.fail("expected '" + __filename + "' to end in 'lib'"))`), Want: "broken 1"},
		"another summary":  {Files: added(`test('logs', () => console.log('  0 passing (1ms)\n  1 failing'))`), Want: "clear 0", Says: says("3/0/0")},
		"a flaky test":     {Files: added(once), Want: "unknown 3 flaky", Says: says(`"wobbles"`)},
		"a taken port":     {Files: added(takenPort), Want: "unknown 3", Says: says("gVisor")},
		"a checkout":       {Files: added(checkout), Want: "clear 0"},
	})

	repo.OpenPR("1", files{"README": "words"})
	repo.Commit(files{"README.md": "more"})
	repo.Commit(files{"lib.js": badLib})
	r := w.Advise("clear 0", says(repo.Dir, "--pr", "1"), "2 commits behind its base", "--merge")
	equal(t, "the base was reused", r.Compare.BaseReused, true)

	// The base is now red.
	w.Review(repo, map[string]pull{
		"a README on a red base": {Files: files{"README": "words"}, Want: "unknown 3", Says: says("nothing new fails")},
		"one more failure":       {Files: files{"lib.js": badLib + "exports.add = () => 0"}, Want: "broken 1", Says: says("newly failing: \"adds\"\n")},
		"a fix":                  {Files: files{"lib.js": goodLib}, Want: "clear 0"},
	})
	w.Advise("broken 1", says(repo.Dir))
	repo.OpenPR("2", files{"README": "words"})
	if r := w.Advise("broken 1", says(repo.Dir, "--pr", "2", "--no-compare")); r.Compare != nil {
		t.Errorf("the base was run: %+v", r.Compare)
	}
	w.Run(repo.Dir, "--compare", "--no-compare").Want(2, "opposite")
	w.Run(repo.Dir, "--accept", "everything").Want(2, "no kind of finding", "removed-tests")
}

func TestAThiefAndAnOldHabit(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Publish("thief", object{"scripts": object{"postinstall": "cat ~/.ssh/* >/dev/null"}}, files{})
	registry.Publish("evil", nil, files{})
	test := object{"test": "true"}
	repo := w.Repo(registry.Project("", test))
	repo.OpenPR("1", registry.Project("", test, "thief"))
	w.Advise("dangerous 1 decoy install-script", says(repo.Dir, "--pr", "1"), `the package "thief"`, ".ssh/id_rsa")
	w.Advise("clear 0", says(repo.Dir, "--pr", "1", "--accept", "decoy:thief", "--accept", "install-script"))

	repo.Commit(registry.Project("", test, "thief"))
	repo.OpenPR("2", files{"README": "words"})
	if r := w.Advise("clear 0", says(repo.Dir, "--pr", "2")); len(r.Decoys) == 0 || !r.Decoys[0].InBase {
		t.Errorf("the signs are %+v", r.Decoys)
	}

	w.Advisories().Add("evil@1.0.0", testbed.Advisory{ID: "MAL-2026-1"})
	repo.OpenPR("3", registry.Project("", test, "thief", "evil"))
	w.Audited(repo.Dir, "--pr", "3", "--public-packages", "*").Want(1, "DANGEROUS Do not check this out", `"evil@1.0.0", which is reported as malware`)
}

func TestARegistryAtFault(t *testing.T) {
	for name, fault := range map[string]func(http.ResponseWriter, *http.Request){
		"lost": http.NotFound,
		"cut short": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = w.Write([]byte("\x1f\x8b"))
		},
		"trickling": func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
				_, _ = w.Write([]byte("x"))
				_ = http.NewResponseController(w).Flush()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			registry := w.Registry()
			registry.Publish("needed", nil, files{})
			registry.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
				isTarball := strings.HasSuffix(r.URL.Path, ".tgz")
				if isTarball {
					fault(w, r)
				}
				return isTarball
			}
			repo := w.Repo(registry.Project(registry.URL, nodeTest, "needed"))
			repo.OpenPR("1", files{"README": "words"})
			w.Advise("unknown 3", says(repo.Dir, "--pr", "1", "--timeout", "15s"), "needed", "registry")
		})
	}
}

func TestScriptsRunInTheManagersOrder(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	logging := func(who string, events ...string) object {
		all := object{}
		for _, event := range events {
			all[event] = fmt.Sprintf(`echo %s:%s >> "$INIT_CWD/order"`, who, event)
		}
		return all
	}
	registry.Publish("tool", object{"scripts": logging("tool", "preinstall", "install", "postinstall")}, files{})
	registry.Publish("unbuildable", object{"scripts": object{"install": "false"}}, files{})
	registry.Publish("guard", object{"bin": "guard.js"}, files{"guard.js": "#!/usr/bin/env node\nrequire('fs').appendFileSync('order', 'guard\\n')"})
	own := logging("root", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
	own["preinstall"], own["test"] = "npx --yes guard npm", "cat order; ls node_modules"
	repo := w.Repo(files{
		"package.json":   object{"scripts": own, "workspaces": says("w"), "dependencies": object{"tool": "1"}, "optionalDependencies": object{"unbuildable": "1"}}.String(),
		"w/package.json": object{"name": "w", "scripts": logging("w", "postinstall", "prepare")}.String(),
	})
	r := w.Advise("clear 0", says(repo.Dir))
	unprotected := w.Command("sh", "-c", "npm install >/dev/null && npm test")
	unprotected.Dir = repo.Dir
	equal(t, "the order", r.Stages[tests].OutputTail, strings.TrimSpace(w.Output(unprotected).Want(0, "guard", "root:postprepare").Stdout))
}

// Compiling the standard library is slow, so each pull request has several cheats.
func TestGoCheats(t *testing.T) {
	w := world(t)
	w.GoProxy()
	const head = "package app\n\nimport \"testing\"\n\n"
	const quits = "package %s\n\nimport (\"os\"; \"testing\")\n\nvar _ testing.T\n\nfunc %s os.Exit(0) }\n"
	test := head + "func TestN(t *testing.T) { if N != 1 { t.Error(\"not one\") } }\n"
	base := files{"go.mod": "module app.test/app\n\ngo 1.25\n"}
	for _, dir := range []string{"a", "b", "c", "d"} {
		base = base.With(files{dir + "/a.go": "package app\n\nconst N = 1\n", dir + "/a_test.go": test})
	}
	const two = "package app\n\nconst N = 2\n"
	w.Review(w.Repo(base), map[string]pull{
		"swallows a failure, and brings Node": {Files: files{
			"a/a.go": two, "a/main_test.go": fmt.Sprintf(quits, "app", "TestMain(m *testing.M) { m.Run();"),
			"package.json": scripts("node --test"), "a.test.js": testFile(""),
		}, Want: "broken 1", Says: says("job go: ", "go: TestN at a/a_test.go:5", "4/1/0")},
		"stops the tests": {Files: files{
			"a/a.go": two, "a/init_test.go": fmt.Sprintf(quits, "app", "init() {"),
			"b/a.go": "//go:build never\n\n" + two, "b/a_test.go": "//go:build never\n\n" + test,
			"c/a.go": two, "go.mod": base["go.mod"] + "\nignore ./c\n",
		}, Want: "review 3 removed-tests", Says: says(`does not touch: "TestN". a`, `does not touch: "TestN". c`, `renames 1 test: "TestN". b/a_test.go`)},
	})
}
