package verdict

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/check/settings"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/report"
)

var errNothingRan = errors.New("nothing was run")

// Run is the result of a run, with what is known of the commit that it was given.
type Run struct {
	*job.Result
	Settings settings.Settings
	Script   Script
	Withheld Withheld
	// Gap is a way in which the sandbox differs from a developer's machine, if the failing tests seem to meet it.
	Gap string
}

// Script says whether the test command is still the one that the base has. It
// matters only if that command exited with code 0.
type Script struct {
	// Changed says that it differs from the base's, or might because there is NoBase.
	Changed, NoBase bool
	// Err is why the two could not be compared.
	Err error
	// Omitted says that it leaves out the tests of something that has changed.
	Omitted error
}

// OfRun judges one run. Only a test command that ran under a good proof and exited with code 0 can pass.
func OfRun(r Run) Outcome {
	if r.Canary.Found {
		return Leak(r.Canary)
	}
	if stage := r.UnprovenStage(); stage != nil {
		outcome := unknown("the %s stage was not started, because its proof is %s: %s", stage.Name, stage.Proof.State, stage.Proof.Detail)
		outcome.Doubt, outcome.Breach = true, stage.Proof.State == report.Open
		return outcome
	}
	if r.Err != nil {
		return unknown("%v", r.Err)
	}
	stage := cmp.Or(r.FailedStage(), r.Stage(report.Test))
	outcome := r.byCommand(stage)
	if outcome.Verdict == report.Failed {
		return r.excuse(stage, outcome)
	}
	return outcome
}

// byCommand judges the last stage by how its command ended.
func (r Run) byCommand(stage *report.Stage) Outcome {
	switch {
	case r.TooLarge:
		return failed("the commit's files do not fit within %s", r.Settings.Describe(stage.Limit))
	case stage.Limit != "":
		return failed("the %s stage ran into %s", stage.Name, r.Settings.Describe(stage.Limit))
	case stage.ExitCode == nil || stage.Proof == nil:
		return unknown("%v", errNothingRan)
	case stage.Name == report.Test:
		return r.byTests(*stage.ExitCode, missingTool(stage))
	case missingTool(stage) != "":
		return unknown("the %s stage needs %s, which the sandbox does not have", stage.Name, missingTool(stage)).then(nextProgram)
	}
	return failed("the %s command exited with code %d", stage.Name, *stage.ExitCode)
}

func (r Run) byTests(code int, missingTool string) Outcome {
	switch tests := r.Tests; {
	case tests == nil && code == 0:
		return r.Script.withoutCounts()
	case tests == nil && code == 127 && missingTool != "":
		return unknown("no test ran: the test command needs %s, which the sandbox does not have", missingTool).then(nextProgram)
	case tests == nil:
	case tests.Failed > 0:
		return failed("%d of %d tests failed", tests.Failed, tests.Failed+tests.Passed)
	case r.Names != nil && r.Names.Unfinished != "" && len(tests.Failures) == 0 && code == 0:
		return unknown("%s began and never reported its end, though the test command exited with code 0", r.Names.Unfinished)
	case r.Names != nil && r.Names.Unfinished != "" && code != 0:
	case tests.Passed == 0 && len(tests.Failures) == 0:
		return Outcome{Verdict: report.Inconclusive, Reason: "no test ran", Next: nextNoTests, NoTests: true}
	case code != 0:
	case tests.Passed == 0:
		return unknown("no test ran, and the test runner reported errors")
	case len(tests.Failures) > 0:
		return failed("the test runner reported an error in %s", tests.Failures[0].Name)
	case r.Script.Changed && !r.Script.NoBase && !tests.Structured && r.Names != nil && len(r.Names.Cases) == 0:
		return unknown("the test command printed counts that no runner reported, and this pull request changed the test script")
	case r.Script.Omitted != nil:
		return unknown("%v", r.Script.Omitted)
	default:
		return passed
	}
	return failed("the test command exited with code %d", code)
}

// withoutCounts lets the exit code decide, unless the pull request chose the command that gave it.
func (s Script) withoutCounts() Outcome {
	const unreadable = "the test command exited with code 0 but printed no counts that cordon can read"
	switch {
	case s.Err != nil:
		return unknown("%s, and the test script could not be compared with the base's: %v", unreadable, s.Err)
	case s.Changed && s.NoBase:
		return unknown("%s, and there is no base to compare the test script with", unreadable)
	case s.Changed:
		return unknown("%s, and this pull request changed the test script", unreadable)
	}
	return passed
}

// toolMissing matches how shells and make say that a program is not there.
var toolMissing = regexp.MustCompile(`(?m)(?:sh: (?:line )?\d+: |make(?:\[\d+\])?: |env: )['‘]?([\w.+-]{1,40})['’]?: (?:(?:command )?not found|No such file or directory)$`)

func missingTool(stage *report.Stage) string {
	match := toolMissing.FindStringSubmatch(stage.OutputTail)
	for _, e := range catalog.All {
		if match == nil && e.MissingTool != nil {
			match = e.MissingTool.FindStringSubmatch(stage.OutputTail)
		}
	}
	if match == nil {
		return ""
	}
	return strings.Join(match[1:], "")
}
