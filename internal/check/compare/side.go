package compare

import (
	"cmp"
	"fmt"
	"strings"

	"cordon/internal/ecosystem/testout"
)

type key struct{ file, name string }

// A tally counts the cases that have one key. Those that are unloaded are among the failed too.
type tally struct{ passed, failed, skipped, groups, unloaded int }

func (t tally) total() int { return t.passed + t.failed + t.skipped + t.groups }

// A side is a run's result, arranged for look-up.
type side struct {
	*Result
	title string
	tests map[key]tally
	order []key
	// files has those with a case, and cut those that stopped early.
	files, cut map[string]bool
	unloaded   []key
	// culprits has, for each other side, the files that load there and not here.
	culprits map[*side]map[string]string
	// standIns are cases that stand for the tests beneath them.
	standIns map[key]bool
	// unknown counts the tests whose absence has no sure meaning, and cause is the latest reason met.
	unknown int
	cause   string
}

func newSide(title string, result *Result) *side {
	s := &side{
		Result: result, title: title, tests: make(map[key]tally, len(result.Names.Cases)),
		files: map[string]bool{}, cut: map[string]bool{}, culprits: map[*side]map[string]string{}, standIns: map[key]bool{},
	}
	for _, c := range result.Names.Cases {
		k := key{c.File, c.Name}
		t, seen := s.tests[k]
		if !seen {
			s.order = append(s.order, k)
		}
		switch c.Status {
		case testout.Passed:
			t.passed++
		case testout.Skipped:
			t.skipped++
		case testout.Group:
			t.groups++
		case testout.Unloaded:
			t.unloaded, s.unloaded = t.unloaded+1, append(s.unloaded, k)
			fallthrough
		default:
			t.failed++
		}
		s.tests[k], s.files[c.File] = t, true
	}
	for _, file := range result.Names.Cut {
		s.cut[file] = true
	}
	return s
}

// An absence is why a run lacks a test that another has.
type absence int

const (
	unsure absence = iota
	gone
	unloaded
	skippedAbove
	failedAbove
)

// culpritsAgainst maps the scopes of the files that fail to load here, but not in other, to a name.
func (s *side) culpritsAgainst(other *side) map[string]string {
	if s.culprits[other] == nil {
		s.culprits[other] = map[string]string{}
		for _, k := range s.unloaded {
			if other.tests[k].unloaded == 0 {
				s.culprits[other][k.file] = k.name
			}
		}
	}
	return s.culprits[other]
}

// explain says why s lacks a test of other's. It is of no use for a test that s has as often.
func (s *side) explain(k key, other *side, changes Changes) absence {
	if s.tests[k].total() >= max(1, other.tests[k].total()) {
		return gone
	}
	culprits := s.culpritsAgainst(other)
	if name, ok := culprits[k.file]; ok {
		s.cause = name + " did not load"
		return unloaded
	}
	for i := range len(k.name) {
		// Only Go, whose names have no spaces, puts a slash between a test and its parent.
		if !strings.HasPrefix(k.name[i:], " > ") && (k.name[i] != '/' || strings.Contains(k.name, " ")) {
			continue
		}
		above := key{k.file, k.name[:i]}
		if t := s.tests[above]; t.skipped > other.tests[above].skipped {
			s.standIns[above] = true
			return skippedAbove
		} else if t.failed > 0 {
			s.standIns[above], s.cause = true, above.name+" failed first"
			return failedAbove
		}
	}
	anywhere, unplaced := culprits[""]
	switch {
	case unplaced:
		s.cause = anywhere + " did not load"
		if !changes.leaves(k.file) {
			return unloaded
		}
	case s.Names.Gap != "":
	case s.cut[""] || s.cut[k.file]:
		s.cause = "the runner stopped early"
	case len(culprits) > 0 && !s.files[k.file]: // It may have moved to such a file.
		s.cause = "a file did not load"
	case s.Failed && s.Names.Runs < other.Names.Runs:
		s.cause = "the test command failed, and may have stopped early"
	default:
		return gone
	}
	return unsure
}

// incomplete says why s may lack tests that nobody knows of, or is empty.
func (s *side) incomplete() string {
	switch {
	case s.Names.Gap != "":
		return fmt.Sprintf("on %s, %s", s.title, s.Names.Gap)
	case len(s.cut) > 0 && s.unknown == 0:
		return fmt.Sprintf("on %s, the runner stopped early", s.title)
	}
	return ""
}

// doubt describes the tests that are unaccounted for, or is empty.
func (s *side) doubt() string {
	if s.unknown == 0 {
		return ""
	}
	return fmt.Sprintf("on %s, %d of the tests gave no result: %s", s.title, s.unknown,
		cmp.Or(s.Names.Gap, s.cause, "they did not run, so tests and code may not be separable by file"))
}
