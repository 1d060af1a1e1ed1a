package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"cordon/internal/check/compare"
	"cordon/internal/report"
)

// inJob finds what the head did and the base did not. Tests that have silently stopped keep the outcome from being a pass.
func (f *finder) inJob(j Job, outcome Outcome) Outcome {
	f.job = j.Name
	f.inDecoys(j)
	f.inDiff(j.Diff)
	if j.Base == nil {

		return outcome
	}
	f.inNetwork(j)
	if flaky := j.Base.Compared.Flaky; len(flaky) > 0 {
		f.add(about(report.KindFlaky, report.LevelReview), "%s and then passed on a second try: %s", report.Count(len(flaky), "test failed", "tests failed"), quoted(flaky))
	} else if j.passedAgain() {
		f.add(about(report.KindFlaky, report.LevelReview), "the test command failed, and then passed on a second try")
	}
	if broken := without(j.Base.Compared.BrokenByChange, slices.Concat(j.Base.Compared.Removed, j.Base.Compared.NewlySkipped)); len(broken) > 0 {
		f.add(about(report.KindBrokenByChange, report.LevelReview), "this pull request edits %s that would otherwise fail: %s", report.Count(len(broken), "test", "tests"), quoted(broken))
	}
	stopped, lost := f.inLostTests(j.Base.Lost)
	test := j.Head.Stage(report.Test)
	if test.ExitCode != nil && *test.ExitCode == 0 && outcome.Verdict != report.Failed {
		stopped = cmp.Or(stopped, f.inUnreportedTests(j))
	}
	switch {
	case outcome.Shared && lost != "": // A red base is no cover for taking tests away.
		outcome = unknown("%s%s", cmp.Or(stopped, lost), also(outcome))
		outcome.Stopped = true
	case outcome.Doubt || outcome.Verdict == report.Failed || test.Status != report.StageOK && !outcome.NoTests:
	case stopped != "":
		outcome = unknown("%s%s", stopped, also(outcome))
		outcome.Stopped = true
	case lost != "" && outcome.NoTests:
		outcome.Stopped = true
	}
	return outcome
}

func (f *finder) inDiff(diff Diff) {
	for _, changed := range diff.Setup {
		one := about(report.KindChangedTestSetup, report.LevelReview)
		one.brief = "this pull request changes how the tests are run"
		one.File = changed.File
		f.add(one, "%s: %s", one.brief, report.Quote(changed.Name))
	}
	if len(diff.Untested) > 0 {
		one := about(report.KindUntestedChange, report.LevelInfo)
		one.File = diff.Untested[0]
		f.add(one, "%s and no test did", report.Count(len(diff.Untested), "file of code changed", "files of code changed"))
	}
}

func (f *finder) inNetwork(j Job) {
	c := j.Base.Compared
	seen := map[string]bool{}
	for _, d := range c.Destinations {
		if !seen[d.Host] {
			one := about(report.KindNewNetwork, report.LevelReview)
			seen[d.Host], one.subjects = true, []string{d.Host}
			f.add(one, "the %s stage %s %s, which the base does not try", d.Stage, map[bool]string{true: "reached", false: "tried to reach"}[d.Allowed], report.Quote(d.Host))
		}
	}
	if c.State != report.Unavailable && c.Network.State == report.CouldNotTell {
		f.add(unchecked("comparison", report.KindNewNetwork), "cordon could not tell which destinations are new: %s", c.Network.Reason)
	}
}

// inLostTests has a finding for each file. It says why tests have silently stopped, if any have, and what is lost, if anything is.
func (f *finder) inLostTests(all []compare.Lost) (stopped, lost string) {
	var groups []compare.Lost
	names := map[compare.Lost][]string{}
	for _, test := range all {
		group := compare.Lost{File: test.File, Skipped: test.Skipped, Silent: test.Silent}
		if names[group] == nil {
			groups = append(groups, group)
		}
		names[group] = append(names[group], test.Name)
	}
	for _, group := range groups {
		one, tests := about(report.KindRemovedTests, report.LevelReview), report.Count(len(names[group]), "test", "tests")
		if group.File != "." {
			one.File = group.File
		}
		switch {
		case group.Silent:
			one.brief = fmt.Sprintf("%s stopped running, in a file that this pull request does not touch: %s", tests, quoted(names[group]))
		case group.Skipped:
			one.brief = fmt.Sprintf("this pull request skips %s: %s", tests, quoted(names[group]))
		default:
			one.brief = fmt.Sprintf("this pull request removes or renames %s: %s", tests, quoted(names[group]))
		}
		if f.add(one, "%s", one.brief) {
			lost = cmp.Or(lost, one.brief)
			if group.Silent {
				stopped = cmp.Or(stopped, one.brief)
			}
		}
	}
	return stopped, lost
}

// inUnreportedTests is for a test command that succeeded, and whose tests could not all be matched with the base's.
// It says why they have silently stopped, if they have.
func (f *finder) inUnreportedTests(j Job) (stopped string) {
	b, head := j.Base, j.Head.Tests
	gap := unchecked("comparison", report.KindRemovedTests)
	gone := about(report.KindRemovedTests, report.LevelReview)
	ran := func(t *report.Tests) int { return t.Passed + t.Failed }
	switch {
	case b.Err != nil:
		gap.blinds = append(gap.blinds, report.KindNewNetwork)
		f.add(gap, "nothing was compared, because the base could not be tested: %v", b.Err)
	case b.Counts != nil && ran(b.Counts) > 0 && (head == nil || b.Names.Structured && !head.Structured || j.Head.Names.Unfinished != "" && b.Names.Unfinished == ""):
		gone.brief = fmt.Sprintf("the runner reports %s on the base, and gives no whole report on the head", report.Count(ran(b.Counts), "test", "tests"))
		if f.add(gone, "%s", gone.brief) {
			return gone.brief
		}
	case b.Absent || b.Compared.Tests.State == report.Told || b.Compared.Tests.State == report.NotNeeded:
	case b.Counts != nil && head != nil && ran(head) < ran(b.Counts):
		f.add(gone, "the base runs %d tests and the head only %d, and cordon cannot name the rest", ran(b.Counts), ran(head))
	default:
		// A project whose tests never have names is not held to have lost some, unless their files change.
		if len(b.Names.Cases) == 0 && !j.Diff.EditsTests {
			gap.Level = report.LevelInfo
		}
		f.add(gap, "cordon could not tell whether tests were removed: %s", b.Compared.Tests.Reason)
	}
	return ""
}
