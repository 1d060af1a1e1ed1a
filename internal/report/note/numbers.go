package note

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	smallWords = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
	tensWords  = "twenty thirty forty fifty sixty seventy eighty ninety"
	scaleWords = "dozen|hundred|thousand|million"
)

var (
	numberWord = `(?:` + strings.ReplaceAll(smallWords+" "+tensWords, " ", "|") + `|` + scaleWords + `)\b`
	spelled    = pattern(`\b(?:(?:` + scaleWords + `) and ` + numberWord + `|` + numberWord + `)(?:[ -](?:(?:` + scaleWords + `) and )?` + numberWord + `)*`)
	pronoun    = pattern(`\b(?:no|each|every|any|this|that|which) one\b|\bone (?:or more|of (?:them|which))\b|\bat least one\b|\bnon-zero\b`)
	grouped    = pattern(`\b\d{1,3}(?:,\d{3})+\b`)
	numeral    = pattern(`\d+%?|\b(?:no|none)\b`)
)

// inDigits writes every number in text as bare digits.
func inDigits(text string) string {
	text = grouped().ReplaceAllStringFunc(text, func(s string) string { return strings.ReplaceAll(s, ",", "") })
	return spelled().ReplaceAllStringFunc(pronoun().ReplaceAllString(text, "any"), func(s string) string {
		total, group := 0, 0
		for word := range strings.FieldsSeq(strings.ReplaceAll(s, "-", " ")) {
			switch scale := map[string]int{"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6}[word]; {
			case scale >= 1000:
				total, group = total+max(1, group)*scale, 0
			case scale > 0:
				group = max(1, group) * scale
			case slices.Contains(strings.Fields(tensWords), word):
				group += 20 + 10*slices.Index(strings.Fields(tensWords), word)
			default:
				group += max(0, slices.Index(strings.Fields(smallWords), word))
			}
		}
		return strconv.Itoa(total + group)
	})
}

// A quantity is a thing that a note may count, with the counts that would be right.
type quantity struct {
	// words matches a clause in which the number in question has been replaced by N.
	words func() *regexp.Regexp
	right []int
}

const (
	// counted may stand between a number and its outcome: "2 of the 5 tests have failed".
	counted   = `N(?:(?: out)? of(?: the| its)?(?: \d+)?|/\d+)? (?:unit )?(?:tests? |test cases? )?(?:(?:is|are|was|were|has|have|of them|that) )*`
	qualified = `N (?:(?:of|the|its|\d+|known|new|added|changed|unchanged|or|direct|distinct|different|external|outside|outbound|network|security|refused|blocked|published|audited|total) )*`
)

var (
	countsTotal        = pattern(`\d+(?: (?:out )?of (?:the |its )?|/)N (?:tests?|pass|fail)|none of (?:the |its )?N tests?`)
	countsFiles        = pattern(`N (?:test )?files?\b`)
	countsPassed       = pattern(counted + `(?:pass|succe)\w*(?:$| (?:[^ds]|s[^t]|d[^e]))|\bpassed (?:all )?N(?: tests?|$)`)
	countsFailed       = pattern(counted + `fail\w*(?:$| (?:[^ds]|s[^t]|d[^e]))|\bfailed (?:all )?N(?: tests?|$)`)
	countsSkipped      = pattern(counted + `(?:skip|pending)|\bskipped (?:all )?N(?: tests?|$)`)
	countsTests        = pattern(`N tests?(?:$| (?:ran|were run|in|total))`)
	countsDestinations = pattern(qualified + `(?:destinations?|hosts?|address(?:es)?|connections?|attempts?|network (?:access|calls?|requests?|activity))(?:$| (?:(?:was|were|that|had|to|be) )*(?:refused|blocked|denied|attempted|made|tried|during|in)\b)`)
	countsAdvisories   = pattern(qualified + `(?:advisor|vulnerabilit)`)
	countsAmong        = pattern(`\bof (?:the |its )?N (?:\w+ )?(?:dependenc|package)`)
	countsAffected     = pattern(qualified + `(?:(?:dependenc|package)\w* )?(?:with|has|have|had|carr\w+) (?:(?:an?|known|security|\d+) )*(?:advisor|vulnerabilit)`)
	countsDependencies = pattern(qualified + `(?:dependenc|package)`)
)

func (f facts) quantities() []quantity {
	var t counts
	if f.Tests != nil {
		t = *f.Tests
	}
	a, total := f.Audit, []int{t.Passed + t.Failed + t.Skipped, t.Passed + t.Failed}
	return append(f.leadQuantities(), []quantity{
		{countsTotal, total},
		{countsFiles, []int{f.files}},
		{countsPassed, []int{t.Passed}},
		{countsFailed, []int{t.Failed}},
		{countsSkipped, []int{t.Skipped}},
		{countsTests, append(total, t.Passed)},
		{countsDestinations, []int{f.Refused, f.attempts}},
		{countsAdvisories, []int{a.advisories, a.newAdvisories, a.WithAdvisories, a.Findings}},
		{countsAmong, []int{f.packages, a.Checked, a.Checked + a.Unchecked, a.Introduced}},
		{countsAffected, []int{a.WithAdvisories, a.Findings, a.WithAdvisories - a.Findings}},
		{countsDependencies, []int{
			f.packages, a.Checked, a.Unchecked, a.Checked + a.Unchecked, a.Checked - a.WithAdvisories,
			a.Introduced, a.WithAdvisories, a.Findings, a.Flagged, a.deprecated,
		}},
	}...)
}

// numbersAgree holds each number against the thing that it counts, so that swapped
// counts are caught. Where that thing is unclear, any of the report's numbers will do.
func (f facts) numbersAgree(clause string) bool {
	quantities := f.quantities()
	for _, at := range numeral().FindAllStringIndex(clause, -1) {
		word, around := clause[at[0]:at[1]], clause[:at[0]]+"N"+clause[at[1]:]
		n, err := strconv.Atoi(word)
		none := strings.HasPrefix(word, "no")
		i := slices.IndexFunc(quantities, func(q quantity) bool { return q.words().MatchString(around) })
		switch {
		case none && (i < 0 || countsDependencies().MatchString(around) || countsAdvisories().MatchString(around)):
			// "No" is seldom a count, and callsClean weighs what it says of dependencies.
		case err != nil && !none:
			return false
		case i >= 0:
			if !slices.Contains(quantities[i].right, n) {
				return false
			}
		case n != f.proofs && n != f.stages && !slices.ContainsFunc(quantities, func(q quantity) bool { return slices.Contains(q.right, n) }):
			return false
		}
	}
	return true
}
