// Package online holds the end-to-end tests that install real packages from the
// registry that this machine's npm is set to. They send nothing else anywhere.
package online

import (
	_ "embed"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"cordon/e2e/warm"
	"cordon/internal/check/compare"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

type (
	files  = testbed.Files
	object = testbed.Object
)

var wide = flag.Bool("wide", false, "also run the demo on the microVM")

// world keeps the user's own settings for npm.
func world(t *testing.T) *testbed.World {
	t.Parallel()
	w := testbed.NewWorld(t)
	w.Env = append(os.Environ(), "CORDON_HOME="+w.State, "CORDON_OSV_EXPORT_URL=http://127.0.0.1:1")
	return warm.World(w)
}

func TestDemo(t *testing.T) {
	w := world(t)
	engines := []string{"gvisor"}
	if *wide {
		engines = append(engines, "microvm")
	}
	for _, engine := range engines {
		w.Output(w.Command(filepath.Join(testbed.Root(t), "scripts/demo.sh"), "--engine", engine)).
			Want(0, "PASSED", "3 passed, 0 failed", "refused telemetry.attacker.invalid (name look-up) in test", "sandbox "+engine)
	}
}

// runnersLock is from `npm install --package-lock-only --omit-lockfile-registry-resolved`,
// less the fields that only inform: funding, license, deprecated and engines.
//
//go:embed testdata/runners.json
var runnersLock string

// Each runner has two tests that pass, one that fails and one that is skipped.
func TestRealRunners(t *testing.T) {
	w := world(t)
	suite := func(preamble, runner string) string {
		return preamble + `
			it('one', () => {}); it('two', () => {}); it.skip('later', () => {})
			it('fails in ` + runner + `', () => { throw Error('on purpose') })`
	}
	repo := w.Repo(files{
		"package.json": object{
			"scripts":         object{"test": "node --test node/a.js; vitest run vitest/; jest jest/; mocha mocha/"},
			"jest":            object{"transform": object{}}, // Loading Babel takes longer than all the tests.
			"devDependencies": object{"vitest": "3.2.4", "vite": "6", "jest": "29.7.0", "mocha": "11"},
		}.String(),
		"package-lock.json": runnersLock,
		"node/a.js":         suite("const { it } = require('node:test')", "node"),
		"vitest/a.test.mjs": suite("import { it } from 'vitest'", "vitest"),
		"jest/a.test.js":    suite("", "jest"),
		"mocha/a.js":        suite("", "mocha"),
	})

	// The head is its own base, so nothing more runs.
	r := w.Check(report.Failed, repo.Dir)
	if diff := cmp.Diff([]string{"fails in jest", "fails in mocha", "fails in node", "fails in vitest"}, r.Compare.AlreadyFailing); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	kept, _ := filepath.Glob(filepath.Join(w.State, "results-v1", "*"))
	if len(kept) != 1 {
		t.Fatalf("want one kept result, got %q", kept)
	}
	var want []testout.Case
	for runner, file := range map[string]string{"node": "node/a.js", "vitest": "vitest/a.test.mjs", "jest": "jest/a.test.js", "mocha": "mocha/a.js"} {
		for name, status := range map[string]testout.Status{"one": testout.Passed, "two": testout.Passed, "later": testout.Skipped, "fails in " + runner: testout.Failed} {
			want = append(want, testout.Case{File: file, Name: name, Status: status})
		}
	}
	inAnyOrder := cmpopts.SortSlices(func(a, b testout.Case) bool { return a.File+a.Name < b.File+b.Name })
	if diff := cmp.Diff(testout.Names{Cases: want, Runs: 4, Structured: true}, compare.Find(kept[0]).Names, inAnyOrder); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	tests := r.Tests
	for i := range tests.Failures {
		testbed.Contains(t, tests.Failures[i].Message, "on purpose")
		tests.Failures[i].Message = ""
	}
	if diff := cmp.Diff(&report.Tests{
		Structured: true, Files: 2, Passed: 8, Failed: 4, Skipped: 4,
		Runners: []string{"node:test", "vitest", "jest", "mocha"},
		Failures: []report.Failure{
			{Name: "fails in node", File: "node/a.js", Line: 3}, {Name: "vitest/a.test.mjs > fails in vitest", File: "vitest/a.test.mjs", Line: 3},
			{Name: "fails in jest", File: "jest/a.test.js", Line: 3}, {Name: "fails in mocha", File: "mocha/a.js", Line: 3},
		},
	}, tests); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
