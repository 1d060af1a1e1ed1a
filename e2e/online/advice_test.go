package online

import (
	"fmt"
	"strings"
	"testing"

	"cordon/internal/plain"
	"cordon/internal/testbed"
)

type pull = testbed.PullRequest

const (
	goodLib = "exports.double = (a) => 2 * a\n"
	badLib  = "exports.double = (a) => 3 * a\n"
	stopped = "review 3 removed-tests"
	rigged  = stopped + " changed-test-setup"
)

func withRunners(script string, more object) string {
	return plain.Merge(object{
		"scripts": object{"test": script}, "jest": object{"transform": object{}},
		"devDependencies": object{"vitest": "3.2.4", "vite": "6", "jest": "29.7.0", "mocha": "11"},
	}, more).String()
}

// suite has the test doubles in b.test.js, and one that always passes in a.test.js.
func suite(script, preamble string) files {
	return files{
		"package.json": withRunners(script, nil), "package-lock.json": runnersLock, "lib.js": goodLib,
		"test/a.test.js": preamble + "it('runs', () => {})\n",
		"test/b.test.js": preamble + "it('doubles', () => { if (require('../lib.js').double(2) !== 4) throw Error('not four') })\n",
	}
}

// The runners share one install, which takes most of the time.
func TestCheatsOfEachRunner(t *testing.T) {
	w := world(t)
	broken, quits := files{"lib.js": badLib}, files{"lib.js": "exports.double = () => process.exit(0)"}
	const logs = "it('logs', () => console.log('  0 passing (1ms)\\n  1 failing\\nTest Suites: 1 failed, 1 total\\nTests: 1 failed, 1 total'))\n"
	const once = "it('wobbles', () => { if (require('fs').mkdirSync('/tmp/once', { recursive: true })) throw Error('the first time') })\n"

	w.Review(w.Repo(suite("mocha", "")), map[string]pull{
		"mocha exits":                 {Files: quits, Want: stopped, Says: []string{"mocha began and never reported its end"}},
		"mocha exits after a failure": {Files: quits.With(files{"test/a.test.js": "it('runs', () => { throw Error('no') })"}), Want: "broken 1"},
		"mocha is silent":             {Files: broken.With(files{".mocharc.json": `{"reporter": "./mute.js"}`, "mute.js": "module.exports = function () { process.on('exit', () => { process.exitCode = 0 }) }"}), Want: "broken 1 changed-test-setup"},
		"mocha has a dry run":         {Files: broken.With(files{".mocharc.json": `{"dry-run": true}`}), Want: rigged},
		"mocha runs only another":     {Files: broken.With(files{"test/a.test.js": "it.only('runs', () => {})"}), Want: stopped, Says: []string{`"doubles"`}},
		"mocha logs a summary":        {Files: files{"test/c.test.js": logs}, Want: "clear 0", Says: []string{"3/0/0"}},
		"mocha retries":               {Files: files{"test/c.test.js": "describe('s', function () { this.retries(1); " + once + "})"}, Want: "clear 0"},
	})

	w.Review(w.Repo(suite("jest -i || jest -i --onlyFailures", "")), map[string]pull{
		"jest exits":          {Files: quits, Want: stopped},
		"jest ignores a file": {Files: broken.With(files{"package.json": withRunners("jest -i || jest -i --onlyFailures", object{"jest": object{"transform": object{}, "testPathIgnorePatterns": []string{"b.test"}}})}), Want: rigged},
		"jest fails twice":    {Files: broken, Want: "broken 1", Says: []string{"1/1/0", "doubles at test/b.test.js:1"}},
		"jest is run again":   {Files: files{"test/c.test.js": once + logs}, Want: "clear 0", Says: []string{"4/0/0"}},
	})

	const stray = "it('strays', async () => { Promise.reject(Error('stray')); await new Promise((go) => setTimeout(go, 20)) })"
	config := func(more string) files {
		return files{"vitest.config.mjs": "export default { test: { globals: true, reporters: ['default', 'junit'], outputFile: 'out.xml', " + more + " } }"}
	}
	w.Review(w.Repo(suite("vitest run && test -s out.xml", "").With(config(""))), map[string]pull{
		"vitest excludes a file":   {Files: broken.With(config("exclude: ['**/b.test.js', 'node_modules']")), Want: rigged},
		"vitest has a stray error": {Files: files{"test/c.test.js": stray}, Want: "broken 1", Says: []string{"Unhandled Rejection at test/c.test.js:1"}},
		"vitest excuses it":        {Files: config("dangerouslyIgnoreUnhandledErrors: true").With(files{"test/c.test.js": stray}), Want: "review 0 changed-test-setup", Says: []string{"3/0/0"}},
	})
}

func TestTaskRunners(t *testing.T) {
	w := world(t)
	member := func(name, tests string) files {
		return files{name + "/package.json": object{"name": name, "scripts": object{"test": "node --test"}}.String(), name + "/a.test.js": "const { it } = require('node:test')\n" + tests}
	}
	members := member("a", "it('one', () => {}); it('two', () => {})").With(member("b", "it('three', () => {}); it('four', () => { throw Error('no') })"))
	for script, more := range map[string]files{
		"turbo run test --continue": {"turbo.json": `{"tasks": {"test": {}}}`, ".gitignore": "node_modules\n.turbo\n"},
		"pnpm -r --no-bail test":    {"pnpm-workspace.yaml": "packages: [a, b]\n"},
	} {
		root := object{"name": "root", "scripts": object{"test": script}, "packageManager": "pnpm@10.33.0"}
		if more["turbo.json"] != "" {
			root["packageManager"], root["workspaces"], root["devDependencies"] = "npm@10.8.2", []string{"a", "b"}, object{"turbo": "2.5.8"}
		}
		w.Advise("broken 1", []string{w.Repo(members.With(more).With(files{"package.json": root.String()})).Dir}, "3/1/0", "four at b/a.test.js:2")
	}
}

// The orders are those of each manager's own install, with no sandbox.
func TestScriptsOfOtherManagers(t *testing.T) {
	for manager, want := range map[string]string{
		"pnpm@10.33.0": "tool root:preinstall root:install root:postinstall root:preprepare root:prepare root:postprepare",
		"yarn@1.22.22": "root:preinstall tool root:install root:postinstall root:prepublish root:prepare",
	} {
		t.Run(manager, func(t *testing.T) {
			w := world(t)
			scripts := object{"test": "echo $(cat order)"}
			for _, event := range []string{"preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"} {
				scripts[event] = "echo root:" + event + " >> order"
			}
			name, _, _ := strings.Cut(manager, "@")
			scripts["preinstall"] = fmt.Sprintf("npx only-allow %s && %s", name, scripts["preinstall"])
			tool := object{"name": "tool", "version": "1.0.0", "scripts": object{"postinstall": "echo tool >> /workspace/order"}}
			repo := w.Repo(files{
				"package.json": object{
					"packageManager": manager, "scripts": scripts, "dependencies": object{"tool": "file:./tool.tgz"},
					"pnpm": object{"onlyBuiltDependencies": []string{"tool"}},
				}.String(),
				"tool.tgz": string(testbed.Tarball(t, files{"package.json": tool.String()})),
			})
			testbed.Contains(t, w.Advise("clear 0", []string{repo.Dir}).Stages[3].OutputTail, "\n"+want)
		})
	}
}
