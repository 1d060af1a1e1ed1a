package render

import (
	"fmt"
	"strings"
	"testing"

	"cordon/internal/report"
)

// withLeads gives a report a finding of every kind.
func withLeads(r *report.Report) *report.Report {
	r.Decoys = []report.Decoy{
		{Path: "/h/key", Stage: "build", Seen: report.DecoyRead, Process: "node setup.js", Package: "thief"},
		{Path: "/h/token", Stage: "build", Seen: report.DecoyRead, Process: "node setup.js", Package: "thief"},
		{Path: "/h/token", Stage: "test", Seen: report.DecoyRead, Process: "cat", Job: "api"},
		{Path: "/h/token", Stage: "build", Seen: report.DecoyInHost, Host: "loot.test"},
		{Path: "/h/key", Stage: "test", Seen: report.DecoyInOutput},
	}
	r.DecoyWatch = report.DecoyWatch{State: report.WatchFull}
	r.Compare = report.NewCompare(report.Told, "")
	for _, list := range r.Compare.Lists() {
		*list.Names, *list.Count = []string{"of " + list.Key}, 1
	}
	r.Compare.Destinations = []report.Destination{{Host: "of new_destinations", Stage: "build"}}
	return r
}

func everyOutput(t *testing.T, r *report.Report) map[string]string {
	return map[string]string{
		"text": strings.Join(strings.Fields(text(t, r)), " "), "markdown": Markdown(r, 0),
		"html": rendered(t, HTML, r), "junit": rendered(t, JUnit, r), "sarif": rendered(t, SARIF, r),
	}
}

func TestEveryOutputLeadsWithTheFindings(t *testing.T) {
	r := withLeads(fullReport())
	for name, got := range everyOutput(t, r) {
		t.Run(name, func(t *testing.T) {
			wantAll(t, got, "looking for credentials", "thief", "node setup.js", "during build", "/h/key", "/h/token", "api/test", "loot.test", "the output",
				"of new_destinations", "refused during build", "of newly_failing", "of flaky", "of broken_by_change", "of removed", "of newly_skipped",
				"of changed_test_setup", "of pass_on_base", "risky@1.0.0")
			wantAll(t, got, "tripwire, not a guarantee")
			if before, _, _ := strings.Cut(got, "looking for credentials"); strings.Contains(before, "risky") || strings.Contains(before, "adds") {
				t.Errorf("something else comes first:\n%s", before)
			}
			if name != "sarif" {
				wantAll(t, got, "of fail_on_base", "of unloadable_on_base", "of edited_fail_on_base", "of fixed", "of already_failing", "of added")
			}
		})
	}
	wantAll(t, Headline(r), "decoy credentials touched, new hosts: 1, newly failing: 1", "tests removed: 1")
	with, _ := readJUnit(t, rendered(t, JUnit, r))
	without, _ := readJUnit(t, rendered(t, JUnit, fullReport()))
	if with[1] != without[1] || with[2] != without[2] || Headline(fullReport()) != "" {
		t.Errorf("findings turn JUnit's %v into %v, or there is a headline without any", without, with)
	}
}

func TestLongListsSayWhatIsLeftOut(t *testing.T) {
	r := fullReport()
	r.Compare = report.NewCompare(report.Told, "")
	for i := range report.MaxCompared {
		r.Compare.Removed = append(r.Compare.Removed, fmt.Sprint("test ", i))
	}
	r.Compare.Counts.Removed = 1500
	for name, got := range everyOutput(t, r) {
		wantAll(t, got, "1500 tests were removed", "test 4", map[bool]string{true: "And 500", false: "and 1495 more"}[name == "html"])
	}
}

func TestWhatWasNotSeenIsSaid(t *testing.T) {
	r := fullReport()
	r.DecoyWatch = report.DecoyWatch{State: report.WatchPartial, Reason: "the engine cannot observe reads", Dropped: 7}
	r.Compare = report.NewCompare(report.Unavailable, "the base did not install")
	for _, got := range everyOutput(t, r) {
		wantAll(t, got, "the engine cannot observe reads", "7 events were dropped")
		wantAll(t, got, "The comparison is unavailable", "the base did not install")
	}
	r.Compare = report.NewCompare(report.Told, "")
	for watch, good := range map[report.DecoyWatch]bool{
		{State: report.WatchFull}: true, {State: report.WatchFull, Dropped: 1}: false, {State: report.WatchPartial}: false, {State: report.WatchOff}: false, {State: "fine"}: false,
	} {
		if r.DecoyWatch = watch; (facts{r}.decoys().Tone == toneGood) != good {
			t.Errorf("%+v: %v", watch, facts{r}.decoys())
		}
	}
	told := facts{r}.comparison()
	r.Compare.State, r.Compare.NewTests = report.CouldNotTell, report.ComparePart{State: report.CouldNotTell, Reason: "tests and code share a file"}
	open := facts{r}.comparison()
	if wantAll(t, open.Text, "Could not tell whether the added tests test the change: tests and code share a file."); told.Tone != toneGood || open.Tone == toneGood {
		t.Errorf("%v, and then %v", told, open)
	}
}

func TestNothingIsSaidOfWhatNeverRan(t *testing.T) {
	for name, got := range everyOutput(t, &report.Report{Verdict: report.Inconclusive}) {
		if got = strings.ToLower(got); strings.Contains(got, "decoy") || strings.Contains(got, "comparison") {
			t.Errorf("%s speaks of what was never done:\n%s", name, got)
		}
	}
}
