// Package e2e tests the built programs as a user runs them, with real git, npm
// and sandboxes, in a network that has no way out.
package e2e

import (
	"testing"

	"cordon/e2e/warm"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

type (
	files  = testbed.Files
	object = testbed.Object
)

// The stages, by their place in a report.
const (
	install = iota + 1
	build
	tests
)

var nodeTest = object{"test": "node --test"}

// testFile is a node:test file with one test.
func testFile(body string) string {
	return "const assert = require('assert'), fs = require('fs')\nrequire('node:test')('the test', async () => {\n" + body + "\n})\n"
}

// world starts a parallel test.
func world(t *testing.T) *testbed.World {
	t.Parallel()
	return warm.World(testbed.NewWorld(t))
}

// eachUser is for what depends on the host's user, who may have no cgroup and no other user to become.
func eachUser(t *testing.T, test func(t *testing.T, w *testbed.World)) {
	testbed.EachUser(t, func(t *testing.T, w *testbed.World) { test(t, warm.World(w)) })
}

// bare is a repository with no project in it, for checks that give --test.
func bare(w *testbed.World) string { return w.Repo(files{"README": "nothing\n"}).Dir }

var equal = testbed.Equal

func statuses(r *report.Report) (all string) {
	for _, s := range r.Stages {
		all += " " + string(s.Status)
	}
	return all[1:]
}
