package testout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/report"
)

// ran builds a result. The failures are pairs of name and message.
func ran(runners string, files, passed, failed, skipped int, failures ...string) *report.Tests {
	r := &report.Tests{
		Files: files, Passed: passed, Failed: failed, Skipped: skipped,
		Failures: []report.Failure{}, Runners: strings.Split(runners, ", "),
	}
	for pair := range slices.Chunk(failures, 2) {
		r.Failures = append(r.Failures, report.Failure{Name: pair[0], Message: pair[1]})
	}
	return r
}

const (
	notFound   = "Error [ERR_MODULE_NOT_FOUND]: Cannot find module '/workspace/load/missing.mjs' imported from /workspace/load/a.test.mjs"
	cancelled  = "test did not finish before its parent and was cancelled"
	notEqual   = "Expected values to be strictly equal:\n1 !== 2"
	tapDiff    = "--- expected\n+++ actual\n@@ -1,1 +1,1 @@\n-2\n+1"
	goBuild    = "build/a_test.go:3:27: undefined: missing"
	goPanic    = "panic: boom [recovered, repanicked]"
	goPackages = "go test (packages)"
)

var (
	nodeTAPFailures = []string{
		"math > division > rounds #1", notEqual,
		"throws", "it's broken",
		"hangs", "test timed out after 20ms",
	}
	nodeSpecFailures = []string{
		"math > division > rounds #1", "AssertionError [ERR_ASSERTION]: " + notEqual,
		"throws", "TypeError [Error]: it's broken",
		"hangs", "test timed out after 20ms",
	}
	vitestFailures = []string{
		"a.test.mjs > math > rounds", "AssertionError: expected 1 to be 2 // Object.is equality\n- Expected\n+ Received\n- 2\n+ 1",
		"a.test.mjs > math > throws 1", "TypeError: broken",
		"a.test.mjs > math > throws 2", "TypeError: broken",
	}
	jestFailures = []string{
		"math › rounds", "expect(received).toBe(expected) // Object.is equality\nExpected: 2\nReceived: 1",
		"math › throws 1", "TypeError: broken",
		"math › throws 2", "TypeError: broken",
	}
	mochaFailures = []string{
		"throws", "TypeError: broken",
		"math > division: > rounds", "AssertionError [ERR_ASSERTION]: " + notEqual + "\n+ expected - actual\n-1\n+2",
		`db > "before all" hook for "reads"`, "Error: no database",
	}
	avaFailures = []string{
		"a › rounds", "Difference (- actual, + expected):\n- 1\n+ 2",
		"a › throws", "Error thrown in test:\nTypeError {\n  message: 'broken',\n}\nTypeError: broken",
	}
	goFailures = []string{
		"TestMath/rounds", "a_test.go:4: got 1\n    want 2",
		"TestOne", "a_test.go:5: one starts\na_test.go:5: one",
		"TestTwo", "a_test.go:6: two",
	}
)

// captures maps each file in testdata to its result. The files are the real
// output, with stacks shortened, of Node 20 and 26, Vitest 1, 2, 3 and 5, Jest
// 30, Mocha 12, AVA 6, node-tap 21, tape 5, Go 1.26 and pnpm 10. Most of the
// suites print lines that look like failures.
var captures = map[string]*report.Tests{
	"node20-pass":      ran("node:test", 0, 2, 0, 2),
	"node20-fail":      ran("node:test", 0, 2, 3, 2, nodeTAPFailures...),
	"node20-none":      ran("node:test", 0, 0, 0, 0),
	"node20-load":      ran("node:test", 0, 0, 1, 0, "/workspace/load/a.test.mjs", notFound),
	"node20-hook":      ran("node:test", 0, 0, 1, 0, "db > reads", cancelled, "db", "no database"),
	"node20-suite":     ran("node:test", 0, 0, 0, 0, "db", "no database"),
	"node20-spec-pass": ran("node:test", 0, 2, 0, 2),
	"node20-spec-fail": ran("node:test", 0, 2, 3, 2, nodeSpecFailures...),
	"node26-pass":      ran("node:test", 0, 2, 0, 2),
	"node26-todo":      ran("node:test", 0, 0, 0, 3),
	"node26-fail":      ran("node:test", 0, 2, 3, 2, nodeSpecFailures...),
	"node26-colour":    ran("node:test", 0, 2, 3, 2, nodeSpecFailures...),
	"node26-tap-fail":  ran("node:test", 0, 2, 3, 2, nodeTAPFailures...),
	"node26-none":      ran("node:test", 0, 0, 0, 0),
	"node26-load":      ran("node:test", 0, 0, 1, 0, "a.test.mjs", notFound),
	"node26-hook":      ran("node:test", 0, 0, 1, 0, "db > reads", cancelled, "db", "Error: no database"),
	"node26-suite":     ran("node:test", 0, 0, 0, 0, "db", "Error: no database"),

	"vitest1-fail": ran("vitest", 2, 2, 3, 2, vitestFailures...),
	"vitest1-none": ran("vitest", 0, 0, 0, 0),
	"vitest1-load": ran("vitest", 1, 0, 0, 0, "a.test.mjs",
		"Error: Failed to load url ./missing.mjs (resolved id: ./missing.mjs) in /workspace/load/a.test.mjs. Does the file exist?"),
	"vitest2-fail":   ran("vitest", 2, 2, 3, 2, vitestFailures...),
	"vitest3-pass":   ran("vitest", 1, 3, 0, 2),
	"vitest3-fail":   ran("vitest", 2, 2, 3, 2, vitestFailures...),
	"vitest3-colour": ran("vitest", 2, 2, 3, 2, vitestFailures...),
	"vitest3-load": ran("vitest", 1, 0, 0, 0, "a.test.mjs",
		"Error: Cannot find module './missing.mjs' imported from '/workspace/load/a.test.mjs'"),
	"vitest5-pass":      ran("vitest", 1, 3, 0, 2),
	"vitest5-fail":      ran("vitest", 2, 2, 3, 2, vitestFailures...),
	"vitest5-colour":    ran("vitest", 2, 2, 3, 2, vitestFailures...),
	"vitest5-none":      ran("vitest", 0, 0, 0, 0),
	"vitest5-unhandled": ran("vitest", 1, 1, 0, 0, "Unhandled Rejection", "Error: stray"),
	"vitest5-load": ran("vitest", 1, 0, 0, 0, "a.test.mjs",
		"Error: Cannot find module './missing.mjs' imported from /workspace/load/a.test.mjs"),

	"jest-pass":   ran("jest", 1, 2, 0, 2),
	"jest-fail":   ran("jest", 2, 2, 3, 2, jestFailures...),
	"jest-colour": ran("jest", 2, 2, 3, 2, jestFailures...),
	"jest-none":   ran("jest", 0, 0, 0, 0),
	"jest-load":   ran("jest", 1, 0, 0, 0, "load/a.test.js", "Cannot find module './missing' from 'a.test.js'"),
	"jest-many": ran("jest", 23, 22, 3, 2,
		slices.Concat(jestFailures, []string{"./c.test.js", "Cannot find module './missing' from 'c.test.js'"})...),

	"mocha-pass":   ran("mocha", 0, 2, 0, 1),
	"mocha-fail":   ran("mocha", 0, 1, 3, 1, mochaFailures...),
	"mocha-dot":    ran("mocha", 0, 1, 3, 1, mochaFailures...),
	"mocha-colour": ran("mocha", 0, 1, 3, 1, mochaFailures...),
	"mocha-none":   ran("mocha", 0, 0, 0, 0),
	"mocha-empty":  ran("mocha", 0, 0, 0, 0),
	"mocha-syntax": ran("mocha", 0, 0, 0, 0, "Exception during run", "/workspace/syntax/a.js:2\nSyntaxError: Unexpected end of input"),
	"mocha-load": ran("mocha", 0, 0, 0, 0, "Exception during run",
		"Error: Cannot find module './missing'\nRequire stack:\n- /workspace/load/a.js"),

	"ava-pass":      ran("ava", 0, 2, 0, 2),
	"ava-fail":      ran("ava", 0, 2, 2, 1, avaFailures...),
	"ava-colour":    ran("ava", 0, 2, 2, 1, avaFailures...),
	"ava-none":      ran("ava", 0, 0, 0, 0),
	"ava-unmatched": ran("ava", 0, 0, 0, 0),
	"ava-empty":     ran("ava", 0, 0, 0, 0),
	"ava-timeout":   ran("ava", 0, 1, 1, 0, "hangs", "Timed out while running tests"),
	"ava-load":      ran("ava", 0, 0, 0, 0, "Uncaught exception in load/a.mjs", strings.Replace(notFound, "a.test.mjs", "a.mjs", 1)),
	"ava-hook": ran("ava", 0, 0, 0, 0, "before hook",
		"Error thrown in test:\nError {\n  message: 'no database',\n}\nError: no database"),

	"tap-pass":   ran("tap", 0, 1, 0, 3),
	"tap-fail":   ran("tap", 0, 1, 1, 0, "fail/a.js > math > division > rounds", tapDiff),
	"tap-direct": ran("tap", 0, 1, 1, 0, "math > division > rounds", tapDiff),
	"tap-none":   ran("tap", 0, 0, 0, 0),
	"tap-empty":  ran("tap", 0, 0, 0, 1),
	"tap-load":   ran("tap", 0, 0, 1, 0, "load/a.js", "Error: Cannot find module './missing'"),
	"tape-pass":  ran("tap", 0, 3, 0, 2), // tape counts the skipped among the passed too
	"tape-fail":  ran("tap", 0, 1, 1, 0, "division > rounds", "operator: equal\nexpected: 2\nactual:   1"),
	"tape-empty": ran("tap", 0, 0, 0, 0),
	"tape-load":  nil, // Node dies before tape prints anything

	"go-v-pass":   ran("go test", 0, 4, 0, 1),
	"go-v-fail":   ran("go test", 0, 2, 4, 0, goFailures...),
	"go-v-none":   ran("go test", 0, 0, 0, 0),
	"go-v-panics": ran("go test", 0, 0, 1, 0, "TestPanics", goPanic),
	"go-v-hangs":  ran("go test", 0, 0, 0, 0, "demo/hangs", "panic: test timed out after 1s\n\trunning tests:\n\t\tTestHangs (1s)"),
	"go-v-build":  ran("go test", 0, 0, 0, 0, "demo/build [build failed]", goBuild),
	"go-v-setup": ran("go test", 0, 0, 0, 0, "demo/setup [setup failed]",
		"setup/a_test.go:2:8: package demo/missing is not in std (/goroot/src/demo/missing)"),
	"go-pass":  ran(goPackages, 0, 1, 0, 0),
	"go-cover": ran(goPackages, 0, 1, 0, 0),
	"go-norun": ran("go test", 0, 0, 0, 0),
	"go-fail": ran(goPackages, 0, 1, 2, 0,
		slices.Concat(goFailures, []string{"demo/build [build failed]", goBuild, "TestPanics", goPanic})...),

	"pnpm": ran("mocha, node:test, jest, vitest", 4, 7, 12, 7,
		slices.Concat(mochaFailures, nodeTAPFailures, jestFailures, vitestFailures)...),
}

var captureNames = slices.Sorted(maps.Keys(captures))

func capture(tb testing.TB, name string) string {
	tb.Helper()
	b, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	if err != nil {
		tb.Fatal(err)
	}
	return string(b)
}

// read returns the counts with the failures' places, which parse leaves out.
func read(chunks ...string) *report.Tests {
	r := New(Layout{Root: "/workspace"})
	for _, c := range chunks {
		_, _ = r.Write([]byte(c))
	}
	tests, _ := r.End(false)
	return tests
}

func parse(chunks ...string) *report.Tests {
	tests := read(chunks...)
	for i := 0; tests != nil && i < len(tests.Failures); i++ {
		tests.Failures[i].File, tests.Failures[i].Line = "", 0
	}
	return tests
}

// labelled rewrites output as pnpm relays it.
func labelled(label, output string) string {
	var b strings.Builder
	for l := range strings.Lines(output) {
		if l != "\n" {
			b.WriteString(label + ": " + l)
		}
	}
	return b.String()
}

func TestCaptures(t *testing.T) {
	for name, want := range captures {
		t.Run(name, func(t *testing.T) {
			output := capture(t, name)
			forms := map[string]string{
				"as captured":      output,
				"CRLF":             strings.ReplaceAll(output, "\n", "\r\n"),
				"no final newline": strings.TrimRight(output, "\n"),
			}
			if name != "pnpm" {
				forms["labelled"] = labelled("packages/a test", output)
				forms["announced"] = "web unit$ run\n" + labelled("web unit", output)
			}
			for form, output := range forms {
				if diff := cmp.Diff(want, parse(output)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", form, diff)
				}
			}
		})
	}
}

// Nothing that one run prints may be lost to, or counted by, the one after it.
func TestEveryPairOfRunsAddsUp(t *testing.T) {
	outputs := map[string]string{}
	for name, want := range captures {
		if want != nil && name != "pnpm" {
			outputs[name] = capture(t, name)
		}
	}
	for first := range outputs {
		for second := range outputs {
			a, b, got := captures[first], captures[second], parse(outputs[first], outputs[second])
			want := &report.Tests{
				Files: a.Files + b.Files, Passed: a.Passed + b.Passed, Failed: a.Failed + b.Failed, Skipped: a.Skipped + b.Skipped,
				Failures: append(slices.Clone(a.Failures), b.Failures...),
				Runners:  slices.Compact(slices.Concat(a.Runners, b.Runners)),
			}
			if slices.Contains(want.Runners, goPackages) && slices.Contains(want.Runners, "go test") {
				want.Runners = []string{goPackages}
			}
			if !cmp.Equal(want, got) {
				t.Errorf("%s, then %s (-want +got):\n%s", first, second, cmp.Diff(want, got))
			}
		}
	}
}
