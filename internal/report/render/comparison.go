package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// compareWords has each list of a comparison, by its key.
var compareWords = map[string]struct {
	label, short, one, many string
	tone                    tone
}{
	"new_destinations":    {"new host", "new hosts", "host is tried by the head only", "hosts are tried by the head only", toneUnsure},
	"newly_failing":       {"newly red", "newly failing", "test is newly failing", "tests are newly failing", toneBad},
	"flaky":               {"flaky", "flaky", "of them passed when run once more", "of them passed when run once more", toneUnsure},
	"broken_by_change":    {"broken", "broken by the change", "test of the base fails with the change, and was edited, skipped or deleted", "tests of the base fail with the change, and were edited, skipped or deleted", toneUnsure},
	"removed":             {"removed", "tests removed", "test was removed", "tests were removed", toneUnsure},
	"newly_skipped":       {"skipped", "newly skipped", "test is newly skipped", "tests are newly skipped", toneUnsure},
	"changed_test_setup":  {"set-up", "test settings changed", "test script or runner config was changed", "test scripts or runner configs were changed", toneUnsure},
	"pass_on_base":        {"no proof", "added tests that prove nothing", "added test passes without the change too", "added tests pass without the change too", toneUnsure},
	"fail_on_base":        {"tested", "", "added test fails without the change", "added tests fail without the change", toneGood},
	"unloadable_on_base":  {"tested", "", "of them cannot even be loaded there, which shows less", "of them cannot even be loaded there, which shows less", toneNeutral},
	"edited_fail_on_base": {"tested", "", "edited test fails without the change", "edited tests fail without the change", toneGood},
	"fixed":               {"fixed", "", "test that failed on the base now passes", "tests that failed on the base now pass", toneGood},
	"already_failing":     {"still red", "", "test fails on the base too", "tests fail on the base too", toneNeutral},
	"added":               {"added", "", "test was added", "tests were added", toneNeutral},
}

func (f facts) compareLeads() (leads []lead) {
	c := f.Compare
	if c == nil {
		return nil
	}
	for _, list := range c.Lists() {
		words, n := compareWords[list.Key], max(*list.Count, len(*list.Names))
		// Unless some are left over, other leads have named every added test.
		if n == 0 || list.Key == "added" && n == c.Counts.FailOnBase+c.Counts.PassOnBase {
			continue
		}
		l := lead{Key: list.Key, Label: words.label, Title: report.Count(n, words.one, words.many), Tone: words.tone, Total: n}
		tried := map[string][]report.Destination{}
		if list.Names == &c.NewDestinations {
			for _, d := range c.Destinations {
				tried[d.Host] = append(tried[d.Host], d)
			}
		}
		for _, name := range *list.Names {
			item := phrase{}.quote(name)
			for _, d := range tried[name][:min(len(tried[name]), mostNamed)] {
				item = item.say(map[bool]string{true: ", allowed", false: ", refused"}[d.Allowed]).during(d.Job, d.Stage)
			}
			l.Items = append(l.Items, item)
		}
		leads = append(leads, l)
	}
	return leads
}

// comparison says how far the comparison got. It is empty if none was asked for.
func (f facts) comparison() remark {
	c := f.Compare
	switch {
	case c == nil || f.Source.Base == f.Source.Head && f.Advised() != "":
		return remark{}
	case c.State == report.NotNeeded:
		return remark{"Nothing to compare" + prefixed(": ", c.Reason), toneNeutral}
	case c.State != report.Told && c.State != report.CouldNotTell:
		return remark{"The comparison is unavailable" + prefixed(": ", c.Reason), toneUnsure}
	}
	said, leads := remark{fmt.Sprintf("Compared with %.12s", c.Base), toneGood}, f.compareLeads()
	if c.BaseReused {
		said.Text += " as an earlier check ran it"
	}
	gaps := f.compareGaps()
	switch alarming := slices.ContainsFunc(leads, lead.Alarming); {
	case alarming:
		said = remark{said.Text + ", with findings that need a look.", toneUnsure}
	case len(gaps) > 0:
		said = remark{said.Text + ".", toneUnsure}
	case len(leads) == 0:
		said.Text += ", and no test or destination differs."
	default:
		said.Text += ", and nothing needs a look."
	}
	said.Text = strings.Join(append([]string{said.Text}, gaps...), " ")
	return said
}

// compareGaps has a sentence for each reason why a question is open.
func (f facts) compareGaps() (gaps []string) {
	c := f.Compare
	var reasons []string
	open := map[string][]string{}
	for _, q := range []struct {
		report.ComparePart
		question string
	}{
		{c.Tests, "which tests differ"}, {c.Network, "which destinations are new"}, {c.NewTests, "whether the added tests test the change"},
		{c.OldTests, "whether the base's tests still pass"}, {c.Rerun, "which failures are flaky"},
	} {
		if q.State == report.Told || q.State == report.NotNeeded {
			continue
		} else if open[q.Reason] == nil {
			reasons = append(reasons, q.Reason)
		}
		open[q.Reason] = append(open[q.Reason], q.question)
	}
	for _, reason := range reasons {
		gaps = append(gaps, "Could not tell "+strings.Join(open[reason], ", or ")+": "+cmp.Or(plain.Line(reason, 300), "no reason is given")+".")
	}
	if len(gaps) == 0 && c.State == report.CouldNotTell {
		gaps = append(gaps, "Could not tell everything"+prefixed(": ", plain.Line(c.Reason, 300))+".")
	}
	return gaps
}
