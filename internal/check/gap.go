package check

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

var (
	// expectsTakenPort matches a test that is about that error, and metTakenPort the error itself.
	expectsTakenPort = regexp.MustCompile(`EADDRINUSE|(?i:address already in use)`)
	metTakenPort     = regexp.MustCompile(`listen EADDRINUSE|bind: address already in use`)
	// comparesFolder matches an assertion that quotes the checkout's own path, and none within it.
	comparesFolder = regexp.MustCompile(`(?i:assert|expect|want).*["']` + regexp.QuoteMeta(sandbox.Workspace) + `(?:\\n)?["']`)
)

const (
	// nearLines is how far from a failure the rest of its test is looked for.
	nearLines = 25
	// maxTestFile bounds a test's source that is read to explain its result.
	maxTestFile = 1 << 20
)

// gap names a way in which the sandbox differs from a developer's machine, if every failing test seems to be about it.
func (c *checker) gap(ctx context.Context, plan *job.Plan, result *job.Result) string {
	output := result.Stage(report.Test).OutputTail
	if output == "" {
		return ""
	}
	failures := []report.Failure{{Message: output}}
	if result.Tests != nil && len(result.Tests.Failures) > 0 {
		failures = result.Tests.Failures
	}
	all := func(about func(report.Failure) bool) bool {
		return !slices.ContainsFunc(failures, func(f report.Failure) bool { return !about(f) })
	}
	switch {
	case all(func(f report.Failure) bool { return comparesFolder.MatchString(f.Message) }):
		return "the test seems to depend on the name of the checkout's folder, which is " + sandbox.Workspace +
			" in the sandbox; leave it out with a `test` command of your own"
	case c.Engine.Name() == "gvisor" && !metTakenPort.MatchString(output) &&
		all(func(f report.Failure) bool {
			return expectsTakenPort.MatchString(f.Name + f.Message + near(ctx, plan, f))
		}):
		return "the test seems to expect a port to be taken, and gVisor, unlike Linux, lets a socket listen on 127.0.0.1 " +
			"while another has the same port on every address; --engine microvm runs Linux itself"
	}
	return ""
}

// near returns the source around a failure.
func near(ctx context.Context, plan *job.Plan, f report.Failure) string {
	text, _ := plan.Commit.ReadFile(ctx, f.File, maxTestFile)
	lines := strings.Split(string(text), "\n")
	return strings.Join(lines[min(len(lines), max(0, f.Line-nearLines)):min(len(lines), f.Line+nearLines)], "\n")
}
