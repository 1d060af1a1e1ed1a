package note

import (
	"slices"
	"strings"

	"cordon/internal/report"
)

// decoyFacts counts decoys, each once.
type decoyFacts struct {
	Read     int      `json:"read"`
	Printed  int      `json:"values_in_output"`
	Sent     int      `json:"values_in_host_names"`
	During   []string `json:"during,omitempty"`
	Complete bool     `json:"fully_watched"`
}

type compareFacts struct {
	State report.CompareState `json:"state"`
	report.CompareCounts
}

func (f *facts) gatherLeads(r *report.Report) {
	if w := r.DecoyWatch; len(r.Decoys) > 0 || w.State != "" && w.State != report.WatchOff {
		f.Decoys = &decoyFacts{Complete: w.State == report.WatchFull && w.Dropped == 0}
	}
	counted := map[report.Decoy]bool{}
	for _, d := range r.Decoys {
		if d.InBase {
			f.Decoys.Complete = false // So that a note calls them neither touched nor untouched.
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
			parts = append(parts, count(n, one, many))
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

const (
	someTests = `N (?:(?:of|the|its|\d+|old|existing) )*(?:tests? )?` + helpers
	onBase    = ` (?:\w+ )?(?:without the change|on the base)`
)

var (
	countsDecoys       = pattern(`N (?:of the )?decoy`)
	countsNewHosts     = pattern(`N (?:new (?:network )?(?:host|destination)|(?:host|destination)s? (?:is|are) new)`)
	countsNewlyFailing = pattern(someTests + `(?:newly|now) fail`)
	countsNewlySkipped = pattern(someTests + `(?:newly|now) skip`)
	countsAlready      = pattern(someTests + `already fail`)
	countsFlaky        = pattern(someTests + `flaky`)
	countsBroken       = pattern(someTests + `broken by`)
	countsRemoved      = pattern(someTests + `(?:removed|deleted)|(?:remove|delete)[sd] N (?:\w+ )?test`)
	countsFixed        = pattern(someTests + `fixed|fixe[sd] N (?:\w+ )?test`)
	countsPassOnBase   = pattern(`N (?:added |new )?tests? (?:also )?pass\w*` + onBase)
	countsFailOnBase   = pattern(`N (?:added |new |edited )?tests? fail\w*` + onBase)
	countsAdded        = pattern(`N tests? ` + helpers + `added|add(?:s|ed) N (?:new )?test`)
	countsSetup        = pattern(`N test (?:script|config)`)

	saysTouched  = pattern(`\bdecoy\S* (?:(?:credential|file|value|key)s? )?` + helpers + `(?:read|opened|touched|accessed|triggered|tripped|printed|leaked|stolen)\b`)
	saysLeftBe   = pattern(`\bdecoy\S* (?:(?:credential|file|value|key)s? )?(?:remained |stayed )?` + helpers + `(?:untouched|unread|intact|safe)\b`)
	saysRemoved  = pattern(`\btests? ` + helpers + `(?:removed|deleted)\b`)
	saysAllClear = pattern(`\bnothing (?:\w+ )?(?:suspicious|unusual|of concern)\b|\bno (?:suspicious|unusual|concerns)\b`)
)

// leadQuantities come before the others, whose words they share.
func (f facts) leadQuantities() (all []quantity) {
	if d := f.Decoys; d != nil {
		all = append(all, quantity{countsDecoys, []int{d.Read, d.Printed, d.Sent}})
	}
	if c := f.Compare; c != nil {
		all = append(all, []quantity{
			{countsNewHosts, []int{c.NewDestinations}}, {countsNewlyFailing, []int{c.NewlyFailing}}, {countsNewlySkipped, []int{c.NewlySkipped}},
			{countsAlready, []int{c.AlreadyFailing}}, {countsFlaky, []int{c.Flaky}}, {countsBroken, []int{c.BrokenByChange}},
			{countsRemoved, []int{c.Removed}}, {countsFixed, []int{c.Fixed}}, {countsPassOnBase, []int{c.PassOnBase}},
			{countsFailOnBase, []int{c.FailOnBase, c.EditedFailOnBase}}, {countsAdded, []int{c.Added}}, {countsSetup, []int{c.ChangedTestSetup}},
		}...)
	}
	return all
}

// leadClaims holds what nobody looked at both true and false, so that a note may say neither.
func (f facts) leadClaims() []claim {
	const decoys, comparison = "the decoys", "the comparison"
	removed := f.Compare != nil && f.Compare.Removed > 0
	claims := []claim{{decoys, saysTouched, f.tripped()}, {decoys, saysLeftBe, !f.tripped()}, {comparison, saysRemoved, removed}}
	if f.tripped() {
		claims = append(claims, claim{decoys, saysMerge, false}, claim{decoys, saysAllClear, true})
	} else if f.Decoys == nil || !f.Decoys.Complete {
		claims = append(claims, claim{decoys, saysTouched, true}, claim{decoys, saysLeftBe, false})
	}
	if !removed && (f.Compare == nil || f.Compare.State != report.Told) {
		claims = append(claims, claim{comparison, saysRemoved, true})
	}
	return claims
}
