package scan

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// reach is how far a call's arguments, or the name that its result is given, are looked for.
	reach = 300
	// maxHops bounds the variables that a decoded value is followed through.
	maxHops = 3
	// maxDecoders bounds the calls of one file that are followed so, and maxRuns those that are reported.
	maxDecoders, maxRuns = 2000, 100
)

var (
	decodeCall = pattern(`\b(?:atob|b(?:16|32|64|85)decode|urlsafe_b64decode|decodebytes|unhexlify|fromhex|fromCharCode|base64_decode|decode64|gzinflate|hex2bin|FromBase64String|(?:zlib|lzma|bz2|gzip)\.decompress|marshal\.loads|codecs\.decode|Encoding\.DecodeString|hex\.DecodeString|getDecoder\(\)\.decode)\b|\bBuffer\.from\s*\((?:[^()]|\([^()]*\))*,\s*.(?:base64|hex)`)
	// A method that is only called exec is most often that of a regular expression.
	runCall      = pattern(`(?:(?:^|[^.\w$>])(?:exec|system|passthru|shell_exec)|\b(?:eval\)?|Function|Function\.constructor|execSync|execFileSync|spawn|spawnSync|runIn\w*Context|vm\.Script|instance_eval|Invoke-Expression|exec\.Command|os\.(?:system|popen)|subprocess\.\w+)|(?:child_process\W*|\bcp|getRuntime\(\))\.exec|\[\s*.eval.\s*\])\s*\(`)
	assigned     = pattern(`([\w$]+)(?:, \w+)?\s*(?::[\w ]*)?=[^=;\n>][^;\n]*$|([\w$]+)\s*=$`)
	identifier   = pattern(`[\w$]+`)
	blob         = pattern(`["'\x60][A-Za-z0-9+/_=-]{16,}["'\x60]|(?:\d+\s*,\s*){12}`)
	pipedToShell = pattern(`\bbase64\s+(?:-d|-D|--decode)\b[^|;\n]{0,200}\|\s*(?:sudo\s+)?(?:/\w+/)*(?:ba|z|da)?sh\b`)
)

// decoderWords spare most files the slower search.
var decoderWords = []string{"atob", "ecode", "hex", "CharCode", "ase64", "inflate", "decompress", "marshal"}

// decodedRun is a call that runs what another decodes.
type decodedRun struct {
	line, decoded int
	// certain says that the encoded text is in the file, and that the call is neither in a string nor in a comment.
	certain bool
}

// near returns the matches of an expression in the lines that have any of some words. Go's expressions are too slow for whole files.
func near(text string, expression *regexp.Regexp, words ...string) (matches [][2]int) {
	at, from := 0, [3]int{}
	searched := 0
	for line := range strings.Lines(text) {
		from = [3]int{from[1], from[2], at}
		at += len(line)
		if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) }) {
			continue
		}
		// A formatter may have put the start of the call two lines up.
		start := max(from[0], searched)
		for _, m := range expression.FindAllStringIndex(text[start:at], -1) {
			matches = append(matches, [2]int{start + m[0], start + m[1]})
		}
		searched = at
	}
	return matches
}

// decodedRuns works on the text of any language. It follows a value through assignments, and not through functions.
func decodedRuns(text string) (runs []decodedRun) {
	decoders := near(text, decodeCall(), decoderWords...)
	piped := near(text, pipedToShell(), "base64")
	if len(decoders)+len(piped) == 0 {
		return nil
	}
	lines := indexLines(text)
	for _, m := range piped[:min(len(piped), maxRuns)] {
		runs = append(runs, decodedRun{lines.at(m[0]), lines.at(m[0]), false})
	}
	carriers := carriersOf(text, decoders[:min(len(decoders), maxDecoders)])
	hasBlob := sync.OnceValue(func() bool { return blob().MatchString(text) })
	for _, call := range near(text, runCall(), "eval", "exec", "Function", "spawn", "system", "passthru", "Context", "Script", "Invoke-", "popen", "subprocess") {
		arguments := text[call[1]:closing(text, call[1])]
		source := -1
		if i, _ := slices.BinarySearchFunc(decoders, call[1], func(m [2]int, at int) int { return m[0] - at }); i < len(decoders) && decoders[i][0] < call[1]+len(arguments) {
			source = decoders[i][0]
		}
		direct := source >= 0
		for _, name := range identifier().FindAllString(arguments, -1) {
			if at, carries := carriers[name]; carries && source < 0 && at < call[0] {
				source = at
			}
		}
		if source < 0 {
			continue
		}
		line := lines.at(call[1] - 1)
		lead := text[max(lines[line-1], call[0]-reach):max(lines[line-1], call[0]+1)]
		quoted := strings.Count(lead, `"`)%2+strings.Count(lead, "'")%2+strings.Count(lead, "`")%2 > 0 || isComment(lead) && len(strings.TrimSpace(lead)) > 1
		inSight := blob().MatchString(text[max(0, source-reach):min(len(text), source+reach)]+`"`) || direct && hasBlob()
		runs = append(runs, decodedRun{line, lines.at(source), inSight && !quoted})
		if len(runs) > maxRuns {
			break
		}
	}
	return runs
}

// carriersOf maps each variable that is given a decoded value to where that was decoded.
func carriersOf(text string, decoders [][2]int) map[string]int {
	carriers := map[string]int{}
	for _, m := range decoders {
		from, at := m[0], m[0]
		for range maxHops {
			names := assigned().FindStringSubmatch(text[max(0, at-reach/3):at])
			// A minifier uses each short name for many things.
			if names == nil || len(names[1]+names[2]) < 3 && len(text) > 20<<10 {
				break
			}
			name := names[1] + names[2]
			carriers[name] = from
			_, rest, _ := strings.Cut(text[at:min(len(text), at+4*reach)], "\n")
			next := strings.Index(rest, name)
			if next < 0 {
				break
			}
			at = min(len(text), at+4*reach) - len(rest) + next
		}
	}
	return carriers
}

// closing returns where the arguments end that start at an offset, or where the search does.
func closing(text string, start int) int {
	end, depth := min(len(text), start+reach), 1
	for at := start; at < end; at++ {
		switch text[at] {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			return at
		}
	}
	return end
}
