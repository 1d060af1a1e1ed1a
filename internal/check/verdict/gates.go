package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"cordon/internal/check/settings"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// A look is what one kind of finding found, and what it could not see.
type look struct {
	kind, finding, doubt string
	found, unseen        []string
}

// gate lets the findings that failOn names overrule an outcome. A finding is certain whatever else is unknown,
// but it does not hide a failure or a doubt about the isolation. What a look could not see never passes.
func gate(outcome Outcome, failOn []string, f Findings) Outcome {
	if outcome.Doubt {
		return outcome
	}
	for _, l := range append([]look{f.advisories(), f.decoys()}, f.comparisons()...) {
		switch {
		case !settings.FailsOn(failOn, l.kind):
		case len(l.found) > 0 && outcome.Verdict == report.Passed:
			outcome = failed("%s (--fail-on): %s", l.finding, report.List(l.found))
		case len(l.found) > 0:
			outcome = failed("%s (--fail-on): %s; also, %s", l.finding, report.List(l.found), outcome.Reason)
		case len(l.unseen) > 0 && outcome.Verdict == report.Passed:
			outcome = unknown("%s (--fail-on): %s", l.doubt, report.List(l.unseen))
		}
	}
	return outcome
}

func (f Findings) advisories() look {
	l := look{
		kind: settings.FailOnAdvisory, finding: "this pull request brings in an advisory",
		doubt: "cordon could not look up all that this pull request brings in", unseen: slices.Clone(f.AuditGaps),
	}
	for _, d := range f.Dependencies {
		if d.Introduced() && len(d.Advisories) > 0 {
			l.found = append(l.found, fmt.Sprintf("%s@%s (%s)", d.Name, d.Version, d.Advisories[0].ID))
		} else if d.Introduced() && d.Lookup != report.LookupOK {
			l.unseen = append(l.unseen, fmt.Sprintf("%s@%s: %s", d.Name, d.Version, d.LookupReason))
		}
	}
	return l
}

func (f Findings) decoys() look {
	l := look{kind: settings.FailOnDecoy, finding: "something went for a decoy credential", doubt: "cordon could not see all that touched the decoys"}
	for _, d := range f.Decoys {
		l.found = plain.Union(l.found, []string{d.Path})
	}
	if watch := f.DecoyWatch; watch.State != report.WatchFull {
		l.unseen = []string{cmp.Or(watch.Reason, "they were not watched")}
	} else if watch.Dropped > 0 {
		l.unseen = []string{fmt.Sprintf("%d events were dropped", watch.Dropped)}
	}
	return l
}

func (f Findings) comparisons() []look {
	c := cmp.Or(f.Compare, report.NewCompare(report.Unavailable, "the commits were not compared"))
	return []look{{
		kind: settings.FailOnNewNetwork, finding: "this pull request tries a destination that its base does not", found: c.NewDestinations,
		doubt: "cordon could not tell whether this pull request tries a new destination", unseen: doubts(c.Network),
	}, {
		kind: settings.FailOnRemovedTests, finding: "this pull request removes or skips a test", found: slices.Concat(c.Removed, c.NewlySkipped),
		doubt: "cordon could not tell whether this pull request removes a test", unseen: doubts(c.Tests),
	}}
}

func doubts(part report.ComparePart) []string {
	if part.State == report.Told || part.State == report.NotNeeded {
		return nil
	}
	return []string{part.Reason}
}
