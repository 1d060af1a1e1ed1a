package testout

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/report"
)

func TestTheHookNarrowsOnlyAVitestThatChoosesNoFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, content []byte) error { return os.WriteFile(filepath.Join(dir, name), content, 0o600) }
	err := errors.Join(os.Mkdir(filepath.Join(dir, "vitest"), 0o700), write("vitest/vitest.mjs", []byte("console.log(...process.argv)")),
		write(HookModule, hook), write(HookOnly, []byte(`["a.test.ts"]`)))
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]bool{"run --coverage": true, "run unit/": false, "run --shard=1/2": false} {
		node := exec.CommandContext(t.Context(), "node", append([]string{"--require=./hook.cjs", "vitest/vitest.mjs"}, strings.Fields(args)...)...)
		node.Dir = dir
		if out, err := node.CombinedOutput(); err != nil || strings.Contains(string(out), " a.test.ts ") != want {
			t.Errorf("vitest %s: %v: %s", args, err, out)
		}
	}
}

// project writes files to a new folder.
func project(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// summary words all that a Reader has found.
func summary(r *Reader, succeeded bool) string {
	tests, names := r.End(succeeded)
	if tests == nil {
		return "no counts"
	}
	text := fmt.Sprintf("%d/%d/%d %s", tests.Passed, tests.Failed, tests.Skipped, worded(names))
	for _, f := range tests.Failures {
		first, _, _ := strings.Cut(f.Message, "\n")
		text += fmt.Sprintf("; %s at %s: %s", f.Name, report.Place(f.File, f.Line), first)
	}
	return text
}

func TestNodeReportsThroughTheHook(t *testing.T) {
	const head = "const {test, describe, after} = require('node:test'), fs = require('fs')\n"
	const breaks = "test('b', () => {\n throw Error('no') })\n"
	for name, c := range map[string]struct{ script, file, want string }{
		"a suite": {"node --test", "describe('s', () => { test('a', () => {}); test.skip('c') })\n" + breaks,
			"1/1/1 +s > a@a.test.js, -s > c@a.test.js, =s@a.test.js, !b@a.test.js; b at a.test.js:4: Error: no"},
		"a file run alone":    {"node a.test.js", "test('a', () => {})", "1/0/0 +a@a.test.js"},
		"a silent reporter":   {"node --test --test-reporter=dot >/dev/null", "test('a', () => {})", "1/0/0 +a@a.test.js"},
		"a swallowed failure": {"node --test || true", breaks, "0/1/0 !b@a.test.js; b at a.test.js:3: Error: no"},
		"an excused failure":  {"node --test", "test.todo('b', () => { throw Error('no') })", "0/0/1 -b@a.test.js"},
		"a printed summary":   {"node --test --test-reporter=spec", `test('a', () => console.log('  3 passing (1ms)\n  1 failing'))`, "1/0/0 +a@a.test.js"},
		"a second try": {"node --test || node --test", "test('a', () => {}); test('b', () => { if (fs.mkdirSync('x', {recursive: true})) throw Error('no') })",
			"2/0/0 +a@a.test.js, +b@a.test.js"},
		"a second try of other tests": {"node --test; SKIP=1 node --test", "test('b', {skip: !!process.env.SKIP}, () => { throw Error('no') })",
			"0/1/1 !b@a.test.js, -b@a.test.js; b at a.test.js:2: Error: no"},
		"a runner that a test starts": {"node a.test.js",
			`test('a', () => { require('child_process').spawnSync('node', ['-e', "require('node:test')('x', () => { throw 1 })"]) })`, "1/0/0 +a@a.test.js"},
		"an early exit": {"node a.test.js", "test('a', () => process.exit(0));" + breaks, "0/0/0 node:test began and never reported its end"},
		"an early exit of one file": {"node --test", "test('a', () => process.exit(0));" + breaks,
			"1/0/0 =a.test.js@a.test.js, node:test began and never reported its end"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, map[string]string{"a.test.js": head + c.file, HookModule: string(hook)})
			r := New(Layout{Root: dir})
			shell := exec.CommandContext(t.Context(), "sh", "-c", c.script)
			shell.Dir, shell.Env, shell.Stdout = dir, append(os.Environ(), "NODE_OPTIONS=--require="+filepath.Join(dir, HookModule)), r
			failed := shell.Run()
			events, _ := os.ReadFile(filepath.Join(dir, HookOutput))
			r.ReadHook(bytes.NewReader(events))
			if got := summary(r, failed == nil); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestPlacesInText(t *testing.T) {
	for _, name := range []string{"ava-fail", "tap-fail", "tape-fail", "mocha-fail", "jest-fail", "vitest1-fail", "node20-fail", "go-v-fail"} {
		if f := read(capture(t, name)).Failures[0]; f.File == "" || f.Line == 0 || strings.Contains(f.File, "node_modules") {
			t.Errorf("%s: the failure is at %q, line %d", name, f.File, f.Line)
		}
	}
}

func TestAHooksLineNumberIsBounded(t *testing.T) {
	reader := New(Layout{})
	reader.ReadHook(strings.NewReader(`{"Run":"1","Event":"begin","Runner":"jest"}
{"Run":"1","Event":"test","File":"a.js","Name":"a","Status":"failed","Message":"no","Line":9223372036854775807}
{"Run":"1","Event":"end"}
`))
	if tests, _ := reader.End(false); tests == nil || len(tests.Failures) != 1 || tests.Failures[0].Line != maxCount {
		t.Errorf("got %+v", tests)
	}
}
