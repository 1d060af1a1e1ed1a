package check

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
		return errors.New("no test ran")
	case tests.Passed == 0 && code == 0:
		return errors.New("no test ran, and the test runner reported errors")
	}
	if code != 0 {
		return blamef("the test command exited with code %d", code)
	}
	return nil
}

// judgeUnreadable lets the exit code decide, unless the pull request chose the command that gave it.
func (x *execution) judgeUnreadable(ctx context.Context, command string) error {
	const unreadable = "the test command exited with code 0 but printed no counts that cordon can read"
	if x.recipe.TestChanged == nil || x.repo.Base == x.repo.Head {
		return nil
	}
	// A merge has the base's own later changes in it.
	before, changed := x.repo.Base, false
	var err error
	if !x.Merge {
		before, err = x.repo.MergeBase(ctx)
	}
	if err == nil {
		changed, err = x.recipe.TestChanged(ctx, tree(before), command)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s, and the test script could not be compared with the base's: %w", unreadable, err)
	case changed && before == nil:
		return fmt.Errorf("%s, and there is no base to compare the test script with", unreadable)
	case changed:
		return fmt.Errorf("%s, and this pull request changed the test script", unreadable)
	}
	return nil
}

// reconsider withdraws the blame for a failure when cordon kept something from the stage.
func (x *execution) reconsider(stage string, err error) error {
	if !isBlame(err) {
		return err
	}
	// Even a later stage's failure: an install goes on without an optional package.
	if problems := x.mirror.Problems(); len(problems) > 0 {
		return fmt.Errorf("%s (%s)", listed(problems), err.Error())
	}
	if output := x.stage(stage).OutputTail; !x.settings.WantsHistory() && strings.Contains(output, "fatal: No names found, cannot describe anything") {
		return fmt.Errorf("git describe found no tags in the sandbox; set `history: true` or pass --history (%s)", err.Error())
	}
	if explain := x.recipe.Explain; explain != nil && x.stage(stage).Limit == "" {
		if cause := explain(stage, x.stage(stage).OutputTail); cause != "" {
			return fmt.Errorf("%s (%s)", cause, err.Error())
		}
	}
	key := map[string]string{report.Install: "allow", report.Build: "allow_build"}[stage]
	var hosts []string
	for _, d := range x.report.Refused() {
		if d.Stage == stage && !slices.Contains(hosts, d.Host) {
			hosts = append(hosts, d.Host)
		}
	}
	if key == "" || len(hosts) == 0 || x.stage(stage).Limit != "" {
		return err
	}
	return fmt.Errorf("%s after cordon refused it %s; if that is a download you trust, list it under %s", err.Error(), listed(hosts), key)
}

// toolMissing matches how shells, make and node-gyp say that a program is not there.
var toolMissing = regexp.MustCompile(`(?m)(?:sh: (?:line )?\d+: |make(?:\[\d+\])?: |env: )['‘]?([\w.+-]{1,40})['’]?: (?:(?:command )?not found|No such file or directory)$` +
	`|gyp ERR! stack Error: (?:not found: (\w+)|Could not find any (Python))`)

func missingTool(stage *report.Stage) string {
	match := toolMissing.FindStringSubmatch(stage.OutputTail)
	if match == nil {
		return ""
	}
	return match[1] + match[2] + match[3]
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
