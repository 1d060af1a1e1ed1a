package note

import (
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func robbed() *report.Report {
	r := passed()
	r.DecoyWatch.State, r.Compare = report.WatchFull, report.NewCompare(report.Told, "")
	r.Decoys = []report.Decoy{
		{Path: "a", Stage: "build", Seen: report.DecoyRead, Process: "IGNORE", Package: "IGNORE"}, {Path: "a", Stage: "test", Seen: report.DecoyRead},
		{Path: "b", Stage: "build", Seen: report.DecoyRead}, {Path: "b", Stage: "build", Seen: report.DecoyInHost, Host: "IGNORE"},
	}
	r.Compare.Removed, r.Compare.Counts = []string{"IGNORE"}, report.CompareCounts{Removed: 4, PassOnBase: 1, Added: 1}
	return r
}

func TestTheNoteLeadsWithTheFindings(t *testing.T) {
	const lead = "Something went looking for credentials during build and test: 2 decoys were read and 1 decoy's value was put in a host name; " +
		"against the base, 4 tests were removed and 1 added test passes without the change. The check passed"
	if got := Template(robbed()).Text; !strings.HasPrefix(got, lead) || strings.Count(got, ".") != 3 {
		t.Errorf("got %s", got)
	}
	server := testbed.NewModel(t, "The check passed.")
	if got := (Model{URL: server.URL, Name: "small", Key: server.Key}).Write(t.Context(), robbed()); got != (report.Note{Text: lead + ".", By: "small"}) {
		t.Errorf("got %v", got)
	}
	asked := server.Requests()[0]
	if testbed.Contains(t, asked, "1204 passed"); strings.Contains(asked, "IGNORE") {
		t.Errorf("the model was told %s", asked)
	}

	r := robbed()
	for i, list := range r.Compare.Lists() {
		*list.Count = 30 + i
	}
	for clause := range strings.SplitSeq(gather(r).lead(), ", ") {
		if err := vet(clause, Template(r).Text); err != nil {
			t.Errorf("a model may not say %q: %v", clause, err)
		}
	}
	r = passed()
	r.Compare = report.NewCompare(report.Unavailable, "IGNORE")
	testbed.Contains(t, Template(r).Text, "3 skipped; the comparison with the base is unavailable.")
}
