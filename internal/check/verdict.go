package check

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// blame is an error that is the pull request's doing. Any other error means that
// cordon could not tell, so a case that nobody thought of can never read as
// passed or failed.
type blame struct{ reason string }

func (b *blame) Error() string { return b.reason }

func blamef(format string, args ...any) error { return &blame{fmt.Sprintf(format, args...)} }

func isBlame(err error) bool {
	_, blamed := errors.AsType[*blame](err)
	return blamed
}

var errNoTests = errors.New("no test ran")

// breach is a canary or an open proof in a run that the report does not show.
type breach struct{ error }

func isBreach(err error) bool {
	_, breached := errors.AsType[breach](err)
	return breached
}

// unlessIncomplete overrules a job that ran without some of the commit. A suite
// that loops over an empty folder passes, and one that needs it fails unfairly.
func (r *run) unlessIncomplete(err error) error {
	if len(r.missing) == 0 || (err != nil && !isBlame(err)) {
		return err
	}
	outcome := "the rest passed"
	if err != nil {
		outcome = err.Error()
	}
	return fmt.Errorf("%s; to check without a path, list it under omit (%s)", strings.Join(r.missing, "; "), outcome)
}

func (r *run) conclude(err error) {
	r.report.Verdict = report.Passed
	if err == nil {
		return
	}
	r.report.Verdict, r.report.Reason = report.Inconclusive, plain.Line(err.Error(), maxSentence)
	if isBlame(err) {
		r.report.Verdict = report.Failed
	}
}

// judge sets a stage's status from how its command ended, and returns nil if the check may go on.
func (x *execution) judge(ctx context.Context, stage *report.Stage, exit sandbox.Exit, err error) error {
	if hit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		stage.Limit = hit.Limit
	} else if service, ok := errors.AsType[*serviceError](err); ok {
		stage.OutputTail = service.output
		return err
	} else if err != nil {
		return fmt.Errorf("the sandbox failed during the %s stage: %w", stage.Name, err)
	} else if exit.Code != 0 {
		stage.Limit = exit.Limit
	}
	switch {
	case stage.Limit == report.LimitTime:
		stage.Status = report.StageTimedOut
		fallthrough
	case stage.Limit != "":
		return blamef("the %s stage ran into %s", stage.Name, x.limitText(stage.Limit))
	case exit.Code == 0:
		stage.Status = report.StageOK
	}
	if stage.Name == report.Test {
		return x.judgeTests(ctx, stage)
	}
	if exit.Code == 0 {
		return nil
	}
	if tool := missingTool(stage); tool != "" {
		return fmt.Errorf("the %s stage needs %s, which the sandbox does not have", stage.Name, tool)
	}
	return blamef("the %s command exited with code %d", stage.Name, exit.Code)
}

func (x *execution) judgeTests(ctx context.Context, stage *report.Stage) error {
	tests, code := x.report.Tests, *stage.ExitCode
	switch {
	case tests == nil && code == 0:
		return x.judgeUnreadable(ctx, stage.Command)
	case tests == nil && code == 127 && missingTool(stage) != "":
		return fmt.Errorf("no test ran: the test command needs %s, which the sandbox does not have", missingTool(stage))
	case tests == nil:
	case tests.Failed > 0:
		// Even if the command hid it from its exit code.
		stage.Status = report.StageFailed
		return blamef("%d of %d tests failed", tests.Failed, tests.Failed+tests.Passed)
	case tests.Passed == 0 && len(tests.Failures) == 0:
		return errNoTests
	case tests.Passed == 0 && code == 0:
		return errors.New("no test ran, and the test runner reported errors")
	case len(tests.Failures) > 0 && code == 0:
		stage.Status = report.StageFailed
		return blamef("the test runner reported an error in %s", tests.Failures[0].Name)
	case code == 0:
		return x.sameKindOfProject(ctx)
	}
	if code != 0 {
		return blamef("the test command exited with code %d", code)
	}
	return nil
}

// toolMissing matches how shells, make and node-gyp say that a program is not there.
var toolMissing = regexp.MustCompile(`(?m)(?:sh: (?:line )?\d+: |make(?:\[\d+\])?: |env: )['‘]?([\w.+-]{1,40})['’]?: (?:(?:command )?not found|No such file or directory)$` +
	`|gyp ERR! stack Error: (?:not found: (\w+)|Could not find any (Python))` +
	`|(?s:GetCompilerPredefines.*\nFileNotFoundError: [^\n]*'([\w./+-]{1,80})')`)

func missingTool(stage *report.Stage) string {
	match := toolMissing.FindStringSubmatch(stage.OutputTail)
	if match == nil {
		return ""
	}
	return strings.Join(match[1:], "")
}

func (p *plan) limitText(limit report.Limit) string {
	s := p.settings
	return map[report.Limit]string{
		report.LimitTime:      fmt.Sprintf("the time limit of %v (--timeout)", s.Timeout),
		report.LimitMemory:    fmt.Sprintf("the memory limit of %d MiB (--memory)", s.MemoryMiB),
		report.LimitDisk:      fmt.Sprintf("the disk limit of %d MiB (--disk)", s.DiskMiB),
		report.LimitProcesses: fmt.Sprintf("the limit of %d processes and threads (--processes)", s.Processes),
		report.LimitOutput:    fmt.Sprintf("the output limit of %d MiB (--output)", s.OutputMiB),
	}[limit]
}
