package note

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"cordon/internal/report"
)

const (
	maxNote = 800
	verdict = "the verdict"
)

// pattern is compiled when first used, since most runs have no model.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	typography = strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "‑", "-", "‐", "-", "–", ", ", "—", ", ", "…", "...", "deps.dev", "depsdev", "node.js", "node")
	markup     = pattern("[<>\\[\\]{}`*#@|\\\\~]|&\\w+;|(?:^| )_|^[-+] |://|\\w\\.[a-z]{2,}|\\d+\\.\\d+\\.\\d")
	foreign    = pattern(`[^ -~]`)
	identifier = pattern(`\b(?:ghsa|cve|mal|(?:go|osv)-\d+)-[a-z0-9-]*[a-z0-9]|\b[0-9a-f]{7,}\b`)
	clauseEnd  = pattern(`[.,;:!?()]| (?:and|but|so|while|though|although|because|since|yet|as|whereas) `)
	negation   = pattern(`\b(?:no|not|never|none|nor|neither|cannot|without|unable|nothing|0)\b|n't|\bfail\w* to\b`)
)

// vet says why a note cannot stand, or returns nil. It looks for what the note gets
// wrong, never for what it leaves out. Its errors do not quote the note.
func (f facts) vet(note string) error {
	text := typography.Replace(strings.ToLower(note))
	switch {
	case !strings.ContainsAny(text, "aeiou"):
		return errors.New("it is empty")
	case utf8.RuneCountInString(note) > maxNote:
		return fmt.Errorf("it is over %d characters long", maxNote)
	case markup().MatchString(text):
		return errors.New("it has a link, an address or markup")
	case foreign().MatchString(text):
		return errors.New("it is not plain English, so it cannot be checked")
	}
	known := true
	text = identifier().ReplaceAllStringFunc(text, func(id string) string {
		if strings.Trim(id, "0123456789") == "" || strings.Trim(id, "abcdef") == "" {
			return id // a number or a word
		}
		known = known && f.identifiers[id]
		return "id"
	})
	if !known {
		return errors.New("it names an identifier that the report does not have")
	}
	// After "and", "it" is seldom the check.
	text = strings.ReplaceAll(inDigits(text), " and it ", " and that ")
	for _, clause := range clauseEnd().Split(labelled().ReplaceAllString(text, "$1 is $2"), -1) {
		clause = strings.TrimSpace(clause)
		if f.callsClean(clause, text) {
			return errors.New("it calls the dependencies clean, which the audit does not show")
		}
		if !f.numbersAgree(clause) {
			return errors.New("one of its numbers disagrees with the report")
		}
		claims := f.claims(clause)
		if i := slices.IndexFunc(claims, func(c claim) bool { return c.wrongIn(clause) }); i >= 0 {
			return fmt.Errorf("it disagrees with the report about %s", claims[i].about)
		}
	}
	return nil
}

// A claim is something that a clause may assert or deny.
type claim struct {
	about string
	words func() *regexp.Regexp
	holds bool
}

func (c claim) wrongIn(clause string) bool {
	at := c.words().FindStringIndex(clause)
	if at == nil || c.about == verdict && aPart().MatchString(clause[at[1]:]) {
		return false
	}
	before := clause[:at[0]]
	denied := negation().MatchString(lastWords(before, 2)+" "+clause[at[0]:at[1]]) || noEvidence().MatchString(before)
	return denied == c.holds
}

func lastWords(text string, n int) string {
	words := strings.Fields(text)
	return strings.Join(words[max(0, len(words)-n):], " ")
}

const (
	// helpers may stand between a subject and what is said of it.
	helpers = `(?:(?:is|are|was|were|has|have|had|been|be|did|does|do|could|can|cannot|not|never|\w+n't|all|also|a|an|of|in|\w+ly|still|itself|overall|therefore|resulted|ended|completed|finished|ran|marked) )*`
	// whole names the check, and not one of its parts, such as "the audit's result".
	whole = `(?:^|\b(?:the|this|its|a|all|overall|final|sandbox|sandboxed|request|pr) )(?:checks?|pull request|pr|run|verdict|result|outcome|change|everything|it)(?:'s (?:check|verdict|result))? ` + helpers
	good  = `(?:pass(?:ed|es|ing)?|succe\w+|green|fine|ok|okay)\b`
	bad   = `(?:fail(?:ed|s|ing|ure)?|unsuccessful|red|broke|broken)\b`
	// suite names the tests with no count.
	suite = `(?:^|\b(?:the|all|its|every) )(?:tests?|test suite|suite|test stage|test run|test command) ` + helpers
)

var (
	labelled   = pattern(`\b(verdict|result|outcome|canary|isolation): "?(\w)`)
	noEvidence = pattern(`\b(?:no|without) (?:signs?|evidence|indication|trace)\b`)
	// aPart follows a verb that is not about the whole check: "it passed 21 tests".
	aPart = pattern(`^ (?:to |(?:(?:all|the|its|every|of) )*(?:\d|tests?\b|install|build|audit))`)

	saysPassed       = pattern(whole + good + `|^pass(?:ed)?$|\bpass(?:ed|ing) verdict`)
	saysFailed       = pattern(whole + bad + `|^fail(?:ed)?$|\bfail(?:ed|ing) verdict`)
	saysInconclusive = pattern(whole + `inconclusive|^inconclusive$|\binconclusive verdict`)
	saysTestsPassed  = pattern(suite + good + `|\bpass\w* (?:all|every|its|the)(?: the| its| of its| of the)? tests?\b|\ball \d+ tests ` + helpers + good)
	saysTestsFailed  = pattern(suite + bad + `|\b(?:some|several|many|a) tests? ` + helpers + bad)
	saysProved       = pattern(`\b(?:isolation|sandbox) ` + helpers + `(?:prove[dn]|verified|confirmed|held|hold|intact)\b`)
	saysLeaked       = pattern(`\bcanary (?:value |token )?` + helpers + `(?:found|detected|leaked|exposed)\b`)
	saysAudited      = pattern(`\baudit ` + helpers + `(?:completed?$|passed|succeeded)`)
	saysMalware      = pattern(`\b(?:is|as|contains?|includes?|adds?|found) (?:known )?(?:malware|malicious)\b`)
	saysMerge        = pattern(`\b(?:safe|ready|good|fine|ok|okay) to (?:be )?merge|\b(?:can|should) (?:safely )?be (?:safely )?merged|\blooks (?:good|great|fine)\b|^all (?:is )?(?:good|well|green)$|\blgtm\b`)
	saysFlawed       = pattern(`\b(?:has|have|with|contains?|adds?|introduces?|found|carries) (?:an?|some|several|multiple|known|new) (?:(?:known|new|critical|high|security|[\w-]*severity) )*` + flaw)
)

func (f facts) claims(clause string) []claim {
	failures := f.Tests != nil && f.Tests.Failed > 0
	claims := []claim{
		{verdict, saysPassed, f.Verdict == report.Passed},
		{verdict, saysFailed, f.Verdict == report.Failed},
		{verdict, saysInconclusive, f.Verdict == report.Inconclusive},
		{"the tests", saysTestsPassed, f.TestStage == report.StageOK && !failures},
		{"the tests", saysTestsFailed, f.Stopped == report.Test || failures},
		{"isolation", saysProved, f.Isolation == proved},
		{"the canary", saysLeaked, f.Canary == found},
		{"the audit", saysAudited, f.Audit.State == report.AuditComplete},
		{"malware", saysMalware, f.Audit.Malware},
	}
	if f.Audit.State == report.AuditComplete && f.Audit.advisories+f.Audit.WithAdvisories == 0 && !saysClean().MatchString(clause) {
		claims = append(claims, claim{"advisories", saysFlawed, false})
	}
	if f.Verdict != report.Passed {
		claims = append(claims, claim{verdict, saysMerge, false})
	}
	return append(claims, f.leadClaims()...)
}

const flaw = `(?:advisor|vulnerab|security (?:issue|problem|concern|flaw)|cves?\b)`

var (
	saysClean = pattern(`(?:\b(?:no|0|none|without|free of|free from|not|nothing)|n't) (?:[\w-]+ ){0,9}` + flaw + `|(?:advisory|vulnerability)-free` +
		`|\b(?:dependenc\w+|packages?|audit) (?:(?:is|are|was|were|all|came|back|up|looks?|appears?) )*(?:clean|safe|secure|clear|fine)\b|^(?:are (?:all )?)?(?:clean|secure)$|\bno (?:known )?(?:issues|problems) (?:with|in) (?:the |its )?dependenc|\bclean (?:\w+ )?audit` +
		`|\baudit (?:\w+ ){1,2}(?:nothing|no (?:issues|problems|findings))`)
	saysNotLooked = pattern(`(?:\b(?:no|not|never)|n't) (?:\w+ ){0,4}(?:looked|look|checked|audited|searched|available|obtained|retrieved|rule|ruled|say|tell|known whether|information|data)\b|\bunknown\b|\bknown about\b`)
	saysGap       = pattern(`\b(?:incomplete|partial|partly|partially|unchecked)\b|(?:\bnot|n't) (?:be )?(?:looked up|checked|audited|complete)`)
	saysNew       = pattern(`\b(?:new|newly|add|adds|added|introduc\w+|chang\w+|brings?)\b`)
)

// callsClean reports whether a clause denies advisories that exist, or that nobody looked for.
func (f facts) callsClean(clause, note string) bool {
	a := f.Audit
	switch {
	case !saysClean().MatchString(clause), saysNotLooked().MatchString(clause):
		return false
	case a.State != report.AuditComplete && (a.State != report.AuditPartial || !saysGap().MatchString(note)):
		return true
	case strings.Contains(clause, "other "), strings.Contains(clause, "remaining "):
		return false
	}
	return a.Findings > 0 || a.WithAdvisories > 0 && !saysNew().MatchString(clause)
}
