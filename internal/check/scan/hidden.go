package scan

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/check/compare"
)

const (
	// prose has the extensions of files that no tool runs, and in which wide gaps and other scripts are usual.
	prose = "md mdx markdown rst adoc txt csv tsv po pot properties xlf xliff arb strings resx snap golden out log svg map lock sum diff patch tex"
	// A gap of wideGap columns takes code off most screens, and one of hugeGap off all of them.
	wideGap = 80
	hugeGap = 200
	// tallGap is the same in blank lines.
	tallGap = 100
	// longRun is more invisible characters in a row than any emoji has.
	longRun = 12
	// obfuscated is the number of generated names that shows an obfuscator's work.
	obfuscated = 20
)

func isSource(name string) bool { return !among(extension(name), prose) }

// hiddenCode looks at the lines that are new. deleted holds those of the deleted files, which may only have moved.
func hiddenCode(name, before, after string, deleted map[string]bool) (facts []fact) {
	had := map[string]bool{}
	addLines(had, before)
	lines, source, blanks := strings.Split(after, "\n"), isSource(name), 0
	isNew := func(line int) bool { return !had[lines[line-1]] && !deleted[lines[line-1]] }
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			blanks++
			continue
		}
		if isNew(i + 1) {
			facts = append(facts, invisible(line, i+1, name)...)
			if source && blanks >= tallGap {
				facts = append(facts, review("", i+1, "code comes after %d blank lines: %s", blanks, quote(line)).dangerIf(actsOutside().MatchString(line)))
			} else if source {
				facts = append(facts, offScreen(line, i+1)...)
			}
			if path.Base(name) == ".gitattributes" && hidesDiff().MatchString(line) {
				facts = append(facts, review("", i+1, "the line %s keeps changes to source files out of a diff", quote(line)))
			}
		}
		blanks = 0
	}
	if !source {
		return facts
	}
	runs := decodedRuns(after)
	if among(extension(name), "sh bash zsh") || strings.HasPrefix(after, "#!") {
		if line := readShell(after).runsDecoded; line > 0 {
			runs = append(runs, decodedRun{line, line, true})
		}
	}
	for _, run := range runs {
		if isNew(run.line) || isNew(run.decoded) || len(runs) > maxRuns {
			facts = append(facts, review("", run.line, "text is decoded and then run: %s", quote(lines[run.line-1])).dangerIf(run.certain))
		}
	}
	if n := strings.Count(after, "_0x"); n >= obfuscated && n > 2*strings.Count(before, "_0x") {
		if names := generatedName().FindAllStringIndex(after, obfuscated); len(names) == obfuscated {
			facts = append(facts, review("", indexLines(after).at(names[0][0]), "the code is obfuscated"))
		}
	}
	return slices.CompactFunc(facts, func(a, b fact) bool { return a.line == b.line && a.text == b.text })
}

var (
	generatedName = pattern(`\b_0x[0-9a-f]{4,6}\b`)
	hidesDiff     = pattern(`^[^#\s]*(?:\*|\.(?:[cm]?[jt]sx?|py|go|rs|java|sh|rb|php))\s(?:.*\s)?(?:linguist-generated(?:=true)?|-diff|binary)(?:\s|$)`)
	actsOutside   = pattern(`\b(?:eval|exec\w*|spawn\w*|Function|require|import|__import__|atob|fetch|system|popen|global\w*)\b\s*[(\[]|\b(?:curl|wget|child_process|subprocess|exec\.Command|Command::new)\b|;\s*import\s|\bimport \w+\s*;`)
	statement     = pattern(`\w\s*\(|\w\s*=[^=]|[;|&]\s*\w`)
)

// offScreen finds code that white space has pushed to the right.
func offScreen(line string, number int) (facts []fact) {
	if len(line) < wideGap/4 {
		return nil
	}
	gap, widest, rest := 0, 0, ""
	for at, r := range line {
		switch {
		case r == '\t':
			gap += 4
		case unicode.IsSpace(r) || r > unicode.MaxASCII && isInvisible(r):
			gap++
		default:
			// Deep code is indented by as much as a wide gap.
			if gap > widest && (gap >= hugeGap || gap >= wideGap && strings.TrimSpace(line[:at]) != "") {
				widest, rest = gap, line[at:]
			}
			gap = 0
		}
	}
	if acts := widest > 0 && actsOutside().MatchString(rest); !isComment(rest) && (acts || widest >= hugeGap && statement().MatchString(rest)) {
		facts = append(facts, review("", number, "%d blanks push code off the screen: %s", widest, quote(rest)).dangerIf(acts && widest >= hugeGap))
	}
	return facts
}

func isDirection(r rune) bool { return r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069 }

// isFiller is true of the blanks that count as letters, and so can be a variable's name.
func isFiller(r rune) bool { return r == 0x3164 || r == 0xffa0 || r == 0x115f || r == 0x1160 }

func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector) || isFiller(r)
}

var (
	rightToLeft = pattern(`[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}]`)
	withinName  = pattern(`\w[\x{200b}-\x{200d}\x{2060}\x{feff}]+[\w(]`)
	// reordering is an override or an isolate with code inside it, as no list of such characters has.
	reordering = pattern(`[\x{202d}\x{202e}\x{2066}\x{2067}][^\x{202c}\x{2069}]*(?:\*/|//|#|[{};])`)
)

func invisible(line string, number int, name string) []fact {
	run, longest, direction, filler := 0, 0, rune(0), rune(0)
	for _, r := range line {
		if r <= unicode.MaxASCII || !isInvisible(r) {
			run = 0
			continue
		}
		run++
		longest = max(longest, run)
		if isDirection(r) {
			direction = r
		} else if isFiller(r) {
			filler = r
		}
	}
	source := isSource(name)
	// Tests of code that handles such characters hold them too.
	grave := func() bool { return source && !compare.IsTest(name, ".") }
	switch {
	case longest >= longRun:
		return []fact{review("", number, "a line holds %d invisible characters in a row, which can carry a program or an instruction", longest).dangerIf(longest >= 4*longRun && grave())}
	case longest == 0 || !source:
	case direction != 0 && (!rightToLeft().MatchString(line) || strings.ContainsAny(line, "\u202d\u202e")):
		return []fact{review("", number, "the character %U shows a line in another order than it is run in", direction).dangerIf(reordering().MatchString(line) && grave())}
	case filler != 0:
		return []fact{review("", number, "the invisible letter %U can be the name of a variable", filler)}
	case withinName().MatchString(line) && !isComment(line) && !strings.HasPrefix(strings.TrimSpace(line), "*"):
		return []fact{review("", number, "an invisible character makes a word differ from one that looks the same")}
	}
	return nil
}
