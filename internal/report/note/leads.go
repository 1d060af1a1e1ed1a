package note

import (
	"slices"
	"strings"

	"cordon/internal/report"
)

// decoyFacts counts decoys, each once.
type decoyFacts struct {
	Read    int
	Printed int
	Sent    int
	During  []string
}

type compareFacts struct {
	State report.CompareState
	report.CompareCounts
}

func (f *facts) gatherLeads(r *report.Report) {
	if len(r.Decoys) > 0 {
		f.Decoys = &decoyFacts{}
	}
	counted := map[report.Decoy]bool{}
	for _, d := range r.Decoys {
		if d.InBase {

			continue
		}
		if name := stageName(d.Stage); !slices.Contains(f.Decoys.During, name) {
			f.Decoys.During = append(f.Decoys.During, name)
		}
		key := report.Decoy{Path: d.Path, Seen: d.Seen}
		switch {
		case counted[key]:
		case d.Seen == report.DecoyInOutput:
			f.Decoys.Printed++
		case d.Seen == report.DecoyInHost:
			f.Decoys.Sent++
		default:
			f.Decoys.Read++
		}
		counted[key] = true
	}
	if c := r.Compare; c != nil {
		f.Compare = &compareFacts{oneOf(c.State, report.Unavailable, report.Told, report.CouldNotTell, report.NotNeeded), c.Counts}
	}
}

func (f facts) tripped() bool { return f.Decoys != nil && len(f.Decoys.During) > 0 }

// lead is the advice, with what the decoys and the comparison found, or is empty.
func (f facts) lead() string {
	var leads, parts []string
	if f.advice != "" {
		leads = []string{"the advice is " + string(f.advice)}
	}
	say := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, report.Count(n, one, many))
		}
	}
	if d := f.Decoys; f.tripped() {
		say(d.Read, "decoy was read", "decoys were read")
		say(d.Printed, "decoy's value was printed", "decoys' values were printed")
		say(d.Sent, "decoy's value was put in a host name", "decoys' values were put in host names")
		leads, parts = append(leads, "something went looking for credentials during "+listed(d.During)+": "+listed(parts)), nil
	}
	if c := f.Compare; c != nil {
		say(c.NewDestinations, "host is new", "hosts are new")
		say(c.NewlyFailing, "test is newly failing", "tests are newly failing")
		say(c.Flaky, "test is flaky", "tests are flaky")
		say(c.BrokenByChange, "old test is broken by the change", "old tests are broken by the change")
		say(c.Removed, "test was removed", "tests were removed")
		say(c.NewlySkipped, "test is newly skipped", "tests are newly skipped")
		say(c.ChangedTestSetup, "test script or config was changed", "test scripts or configs were changed")
		say(c.PassOnBase, "added test passes without the change", "added tests pass without the change")
		say(c.FailOnBase, "added test fails without the change", "added tests fail without the change")
		say(c.EditedFailOnBase, "edited test fails without the change", "edited tests fail without the change")
		say(c.Fixed, "test was fixed", "tests were fixed")
		say(c.AlreadyFailing, "test was already failing", "tests were already failing")
		if len(parts) > 0 {
			leads = append(leads, "against the base, "+listed(parts))
		}
	}
	return strings.Join(leads, "; ")
}

// compareGap ends a sentence with what the comparison left open, if anything.
func (f facts) compareGap() string {
	if f.Compare == nil || f.alone {
		return ""
	}
	return map[report.CompareState]string{
		report.Unavailable: "; the comparison with the base is unavailable", report.CouldNotTell: "; the comparison with the base is incomplete",
	}[f.Compare.State]
}

func listed(items []string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
