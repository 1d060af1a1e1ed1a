// Package compare works out how a pull request's tests and network use differ from
// its base's, given the results of running both and two mixtures of them. It runs
// nothing. Names are claimed by the code that ran; a test that is missing counts
// as gone only when the run that lacks it is known to be whole.
package compare

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

// Result is what a comparison needs of one run.
type Result struct {
	Names testout.Names `json:"names"`
	// Failed says that the tests did not pass, so some may not have been started.
	Failed bool `json:"failed"`
	// Destinations leaves out cordon's own mirror. Dropped says that there were more.
	Destinations []report.Destination `json:"destinations"`
	Dropped      bool                 `json:"dropped"`
	// Decoys are the signs that it gave, and Served is what the mirror gave it.
	Decoys []report.Decoy    `json:"decoys,omitempty"`
	Served []mirror.Download `json:"served,omitempty"`
	// Stage is the last that it began, Limit any that this ran into, and Reason why the run did not pass.
	Stage  string       `json:"stage"`
	Limit  report.Limit `json:"limit,omitempty"`
	Reason string       `json:"reason,omitempty"`
	// Counts is nil if the runner gave none. It has no failures.
	Counts *report.Tests `json:"counts,omitempty"`
	// Made is when it ran.
	Made time.Time `json:"made"`
	// Narrowed says that a mixture may have run only the test files that changed.
	Narrowed bool `json:"-"`
	// Expires, if not zero, is when a kept result stops being found.
	Expires time.Time `json:"expires,omitzero"`
}

// Comparison fills in a report, one question at a time.
type Comparison struct {
	*report.Compare

	changes    Changes
	base, head *side
	slots      []*slot
}

// A slot is a test of either commit, or several with one name in one file.
type slot struct {
	label string
	// was and is differ if the test has moved to another file.
	was, is key
	// The rest count its tests by what became of them.
	newlyFailing, addedPassing, stillPassing int
	// dropped passed on the base, and are removed or skipped.
	dropped int
	// removed and skipped ran on the base, whatever came of them. added did not.
	removed, skipped, added int
}

// New compares the head with the base. The other questions are as yet not needed.
func New(base, head *Result, changes Changes) *Comparison {
	c := &Comparison{Compare: report.NewCompare(report.NotNeeded, ""), changes: changes}
	c.base, c.head = newSide("the base", base), newSide("the head", head)
	c.slots = pair(c.base, c.head)
	// A suite that is skipped or fails as a whole is a case of its own, which explains those beneath it.
	for _, s := range c.slots {
		c.base.explain(s.was, c.head, changes)
		c.head.explain(s.is, c.base, changes)
	}
	for _, s := range c.slots {
		c.match(s)
	}
	c.Tests = part(cmp.Or(c.head.incomplete(), c.base.incomplete(), c.head.doubt(), c.base.doubt()))
	c.network(base, head)
	return c
}

func part(doubt string) report.ComparePart {
	if doubt != "" {
		return report.ComparePart{State: report.CouldNotTell, Reason: doubt}
	}
	return report.ComparePart{State: report.Told}
}

// list adds a slot's name to a list, once for each of n tests.
func (s *slot) list(to *[]string, n int) {
	for range n {
		*to = append(*to, s.label)
	}
}

// take pairs off as many as it can of two counts, and returns how many.
func take(a, b *int) int {
	n := max(0, min(*a, *b))
	*a, *b = *a-n, *b-n
	return n
}

func (c *Comparison) match(s *slot) {
	was, is := c.base.tests[s.was], c.head.tests[s.is]
	if was.unloaded+is.unloaded > 0 && (was.total() == 0 || is.total() == 0) {
		c.matchFile(s, is)
		return
	}
	// Tests of one name can be told apart only by their results, so like goes with like.
	s.stillPassing = take(&was.passed, &is.passed)
	s.list(&c.AlreadyFailing, take(&was.failed, &is.failed))
	take(&was.skipped, &is.skipped)
	take(&was.groups, &is.groups)
	s.newlyFailing = take(&was.passed, &is.failed) + take(&was.skipped, &is.failed) + take(&was.groups, &is.failed)
	s.list(&c.Fixed, take(&was.failed, &is.passed))
	s.dropped = take(&was.passed, &is.skipped)
	s.skipped = s.dropped + take(&was.failed, &is.skipped)
	s.list(&c.NewlySkipped, s.skipped)
	take(&was.skipped, &is.passed)
	// A group's children say what changed. And node:test takes a file for a test while it has none.
	if was.groups+is.groups == 0 && !c.changes.editsTest(s.is.name) {
		c.onlyInHead(s, is)
		c.onlyInBase(s, was)
	}
	s.list(&c.NewlyFailing, s.newlyFailing)
}

// matchFile is for a file that fails to load on one side only.
func (c *Comparison) matchFile(s *slot, is tally) {
	switch {
	case is.unloaded > 0 && c.base.Names.Gap == "":
		s.newlyFailing = 1
		s.list(&c.NewlyFailing, 1)
	case is.unloaded > 0, c.head.Names.Gap != "", c.head.files[s.was.file] && s.was.file != "":
	case s.was.file != "" || c.changes.of(s.was.name).Deleted:
		s.removed++
		s.list(&c.Removed, 1)
	default:
		s.list(&c.Fixed, 1)
	}
}

func (c *Comparison) onlyInHead(s *slot, is tally) {
	if is.total() == 0 {
		return
	}
	switch why := c.base.explain(s.was, c.head, c.changes); {
	case why == gone && c.head.standIns[s.is]:
		s.newlyFailing += is.failed
	case why == gone:
		s.list(&c.Added, is.total())
		s.added = is.passed + is.failed
		s.addedPassing, s.newlyFailing = is.passed, s.newlyFailing+is.failed
	case why == skippedAbove:
		s.newlyFailing += is.failed
	case why == failedAbove, why == unloaded && s.was.file != "":
		s.list(&c.Fixed, is.passed)
		s.list(&c.AlreadyFailing, is.failed)
	default:
		c.base.unknown += is.total()
	}
}

func (c *Comparison) onlyInBase(s *slot, was tally) {
	if was.total() == 0 {
		return
	}
	switch why := c.head.explain(s.is, c.base, c.changes); {
	case why == gone && c.base.standIns[s.was]:
	case why == gone:
		s.list(&c.Removed, was.total())
		s.removed = was.passed + was.failed
		s.dropped += was.passed
	case why == skippedAbove:
		s.skipped += was.passed + was.failed
		s.list(&c.NewlySkipped, was.passed+was.failed)
		s.dropped += was.passed
	default:
		c.head.unknown += was.total()
	}
}

// pair gives every test of either side a slot, in the order of the output. A name
// that has left one file and come to another has moved.
func pair(base, head *side) (slots []*slot) {
	left := map[string][]key{}
	for _, k := range base.order {
		if head.tests[k].total() == 0 {
			left[k.name] = append(left[k.name], k)
		}
	}
	moved, namesakes := map[key]bool{}, map[string]int{}
	for _, k := range head.order {
		s := &slot{was: k, is: k}
		if from := left[k.name]; len(from) > 0 && base.tests[k].total() == 0 {
			s.was, left[k.name], moved[from[0]] = from[0], from[1:], true
		}
		slots = append(slots, s)
	}
	for _, k := range base.order {
		if head.tests[k].total() == 0 && !moved[k] {
			slots = append(slots, &slot{was: k, is: k})
		}
	}
	for _, s := range slots {
		namesakes[s.is.name]++
	}
	for _, s := range slots {
		s.label = s.is.name
		if namesakes[s.label] > 1 && s.is.file != "" {
			s.label += " (" + s.is.file + ")"
		}
		s.label = strings.ReplaceAll(s.label, "\n", " ")
	}
	return slots
}

func (c *Comparison) network(base, head *Result) {
	c.Network = part("")
	if base.Dropped {
		c.Network = part("the base tried more destinations than cordon records")
		return
	} else if head.Dropped {
		c.Network = part("the head tried more destinations than cordon records")
	}
	known, listed := map[string]bool{}, map[report.Destination]bool{}
	for _, d := range base.Destinations {
		known[d.Host] = true
	}
	for _, d := range head.Destinations {
		if !known[d.Host] && !listed[d] {
			listed[d], c.Destinations = true, append(c.Destinations, d)
		}
	}
}

// ReadRerun takes the result of running the head's tests once more.
func (c *Comparison) ReadRerun(result *Result) {
	again := newSide("the second run", result)
	for _, s := range c.slots {
		first, second := c.head.tests[s.is], again.tests[s.is]
		switch {
		case s.newlyFailing == 0:
		case second.total() > 0:
			s.list(&c.Flaky, min(s.newlyFailing, first.failed-second.failed, second.passed+second.groups-first.passed-first.groups))
		case !result.Failed && result.Names.Gap == "": // A file or a hook, which has a name only when it fails.
			s.list(&c.Flaky, s.newlyFailing)
		default:
			again.explain(s.is, c.head, c.changes)
			again.unknown += s.newlyFailing
		}
	}
	c.Rerun = part(again.doubt())
	if len(c.NewlyFailing) == 0 {
		c.Rerun = part(fmt.Sprintf("the test command %s when it ran once more, but cordon cannot name the tests that had failed",
			map[bool]string{true: "failed too", false: "passed"}[result.Failed]))
	}
}

// ReadNewTests takes the result of the base's code with the head's test files.
func (c *Comparison) ReadNewTests(result *Result) {
	mixed := newSide("the base's code with the head's tests", result)
	unloadable := 0
	for _, s := range c.slots {
		there, added := mixed.tests[s.is], s.addedPassing
		// An existing test that gives no result may be an edited one that would have failed.
		if s.stillPassing > 0 && there.total() == 0 && !c.spared(mixed, s.is) {
			if mixed.explain(s.is, c.head, c.changes) == unloaded {
				unloadable += s.stillPassing
			} else {
				mixed.unknown += s.stillPassing
			}
		}
		// What fails on either commit is expected to fail here.
		failing := there.failed - max(c.base.tests[s.was].failed, c.head.tests[s.is].failed)
		s.list(&c.FailOnBase, take(&added, &failing))
		s.list(&c.EditedFailOnBase, min(failing, s.stillPassing))
		if missing := min(added, c.head.tests[s.is].total()-there.total()); missing > 0 {
			switch mixed.explain(s.is, c.head, c.changes) {
			case unloaded:
				s.list(&c.UnloadableOnBase, missing)
				fallthrough
			case failedAbove:
				s.list(&c.FailOnBase, missing)
			default:
				mixed.unknown += missing
			}
			added -= missing
		}
		s.list(&c.PassOnBase, take(&added, &there.passed))
		mixed.unknown += added
	}
	if len(c.UnloadableOnBase) == 0 { // Or that list says why.
		mixed.unknown += unloadable
	}
	c.NewTests = part(cmp.Or(mixed.doubt(), c.Tests.Reason))
}

// spared reports whether a mixture had no need to run a test, whose file and code are both as in another run.
func (c *Comparison) spared(mixed *side, k key) bool {
	return mixed.Narrowed && !mixed.files[k.file] && c.changes.leaves(k.file)
}

// ReadOldTests takes the result of the head's code with the base's test files.
func (c *Comparison) ReadOldTests(result *Result) {
	mixed := newSide("the head's code with the base's tests", result)
	for _, s := range c.slots {
		was, there, green := c.base.tests[s.was], mixed.tests[s.was], s.stillPassing+s.dropped
		failing := there.failed - was.failed - s.newlyFailing
		s.list(&c.BrokenByChange, take(&green, &failing))
		if missing := min(green, was.total()-there.total()); missing > 0 && (s.dropped > 0 || !c.spared(mixed, s.was)) {
			if why := mixed.explain(s.was, c.base, c.changes); why == unloaded || why == failedAbove {
				s.list(&c.BrokenByChange, missing)
			} else {
				mixed.unknown += missing
			}
		}
	}
	c.OldTests = part(cmp.Or(mixed.doubt(), c.Tests.Reason))
}
