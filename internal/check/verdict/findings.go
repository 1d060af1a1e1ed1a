package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/check/settings"
	"cordon/internal/report"
)

// maxFindings bounds those of one kind and level in a report.
const maxFindings = 200

// finder turns evidence into findings.
type finder struct {
	Evidence
	found []finding
	// job is the name of the one at hand.
	job string
}

type finding struct {
	report.Finding
	// brief is a clause for the reason. Findings may share one.
	brief string
	// subjects are what accept may name, besides the file and the package.
	subjects []string
	// inherited says that it is not the pull request's doing.
	inherited bool
	// blinds lists the kinds that an unchecked finding may hide.
	blinds []report.Kind
}

// clause is the message as part of a reason.
func (f finding) clause() string {
	return strings.TrimSuffix(strings.ToLower(f.Message[:1])+f.Message[1:], ".")
}

// add words a finding, and reports whether it still counts.
func (f *finder) add(one finding, format string, args ...any) bool {
	one.Message = fmt.Sprintf(format, args...)
	one.brief = cmp.Or(one.brief, one.Message)
	if f.job != "" {
		one.Message = "in job " + f.job + ", " + one.Message
	}
	if !strings.HasPrefix(one.Message, "cordon ") {
		one.Message = strings.ToUpper(one.Message[:1]) + one.Message[1:]
	}
	one.Message = report.Sentence("%s.", strings.TrimSuffix(one.Message, "."))
	if f.accepts(one) {
		one.Level, one.Accepted = report.LevelInfo, true
	}
	f.found = append(f.found, one)
	return !one.Accepted
}

func (f *finder) accepts(one finding) bool {
	subjects := slices.DeleteFunc(append([]string{one.File, one.Package}, one.subjects...), func(s string) bool { return s == "" })
	return settings.Accepts(f.Accept, one.Kind, subjects...)
}

func about(kind report.Kind, level report.Level) finding {
	return finding{Finding: report.Finding{Kind: kind, Level: level}}
}

// unchecked is for a look that did not happen. accept can name it.
func unchecked(look string, blinds ...report.Kind) finding {
	one := about(report.KindUnchecked, report.LevelReview)
	one.subjects, one.blinds = []string{look}, blinds
	return one
}

// sorted returns the findings for a report.
func (f *finder) sorted() []report.Finding {
	slices.SortStableFunc(f.found, func(a, b finding) int {
		return cmp.Or(slices.Index(report.Levels, a.Level)-slices.Index(report.Levels, b.Level), slices.Index(report.Kinds, a.Kind)-slices.Index(report.Kinds, b.Kind))
	})
	all, alike := []report.Finding{}, map[report.Finding]int{}
	for _, one := range f.found {
		class := report.Finding{Kind: one.Kind, Level: one.Level}
		alike[class]++
		switch n := alike[class] - maxFindings; {
		case n <= 0:
			all = append(all, one.Finding)
		case n == 1:
			all = append(all, class)
			fallthrough
		default:
			all[len(all)-1].Message = fmt.Sprintf("There is no room for %d more of this kind.", n)
		}
	}
	return all
}

// briefs has a clause for the first finding of each kind, at one level.
func (f *finder) briefs(level report.Level) (clauses []string) {
	var kinds []report.Kind
	for _, one := range f.found {
		if one.Level == level && !slices.Contains(kinds, one.Kind) {
			kinds, clauses = append(kinds, one.Kind), append(clauses, one.brief)
		}
	}
	return clauses
}

func (f *finder) inHistory() {
	f.job = ""
	const advice = "so the tests ran without what the base has gained; --merge checks the merge of the two"
	if f.NoBase {
		gap := unchecked("comparison", report.KindNewNetwork, report.KindRemovedTests)
		gap.Level = report.LevelInfo
		f.add(gap, "nothing was compared, because there is no base; name one with --base")
	}
	if f.Alone {
		return
	}
	if one := about(report.KindBehindBase, report.LevelInfo); f.BehindBy > 0 {
		f.add(one, "the pull request is %s behind its base, %s", report.Count(f.BehindBy, "commit", "commits"), advice)
	} else if f.Behind {
		f.add(one, "the pull request is behind its base, %s", advice)
	}
}

// gate lets the kinds that FailOn names overrule an outcome. A finding is certain whatever else is unknown,
// but it does not hide a doubt about the isolation. What a look could not see never passes.
func (f *finder) gate(outcome Outcome) Outcome {
	var found, unseen []string
	for _, one := range f.found {
		switch {
		case one.Accepted || one.inherited || outcome.Doubt:
		case settings.FailsOn(f.FailOn, one.Kind), one.Kind == report.KindMalware && settings.FailsOn(f.FailOn, report.KindAdvisory):
			found = append(found, one.clause())
		case settings.FailsOn(f.FailOn, one.blinds...):
			unseen = append(unseen, one.clause())
		}
	}
	switch {
	case len(found) > 0:
		return failed("a finding fails the check (--fail-on): %s%s", report.List(found), also(outcome))
	case len(unseen) > 0 && outcome.Verdict == report.Passed:
		return unknown("a look that --fail-on needs did not happen: %s", report.List(unseen))
	}
	return outcome
}
