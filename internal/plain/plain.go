// Package plain makes untrusted bytes into text that is only text: a terminal
// shows it and a CI runner logs it, and neither obeys it.
package plain

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// unseen matches the characters that .NET's string comparisons, and so some
// runners, skip over.
const unseen = `[\p{Cf}\p{Mn}]*`

var (
	// GitHub's runner obeys "::name::" at the start of a line.
	leadingCommand = regexp.MustCompile(`(?m)^([\s\p{Z}\p{Cf}\p{Mn}]*:)(` + unseen + `:)`)
	// It obeys "##[name]" anywhere, as Azure does "##vso[" and TeamCity "##teamcity[".
	inlineCommand = regexp.MustCompile(`#(` + unseen + `#[\w\p{Cf}\p{Mn}]*\[)`)
	// GitLab folds away what follows "section_start:TIME:NAME".
	sectionMarker = regexp.MustCompile(`(section_(?:start|end)):`)
)

// Text keeps line breaks and tabs. It drops colour codes, replaces every other
// control with U+FFFD, and puts a space into anything that a CI runner would
// take for a command. Applying it twice changes nothing more.
func Text(s string) string {
	s = strings.ToValidUTF8(strings.ReplaceAll(s, "\r\n", "\n"), "\uFFFD")
	if strings.Contains(s, "\x1b") {
		// By line, so that a sequence with no end cannot swallow what follows.
		lines := strings.Split(s, "\n")
		for i := range lines {
			if strings.Contains(lines[i], "\x1b") {
				lines[i] = ansi.Strip(lines[i])
			}
		}
		s = strings.Join(lines, "\n")
	}
	s = strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r == '\n' || r == '\t':
			return r
		case unicode.IsControl(r), r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return unicode.ReplacementChar
		}
		return r
	}, s)
	if strings.Count(s, ":") > 1 {
		s = leadingCommand.ReplaceAllString(s, "$1 $2")
	}
	return sectionMarker.ReplaceAllString(inlineCommand.ReplaceAllString(s, "# $1"), "$1 :")
}

// Line is Text on one line of at most limit characters.
func Line(s string, limit int) string {
	s = strings.Join(strings.Fields(Text(s)), " ")
	// Not by width on screen, which any number of combining marks would fit into.
	switch {
	case utf8.RuneCountInString(s) <= limit:
		return s
	case limit < 1:
		return ""
	}
	return fmt.Sprintf("%.*s…", limit-1, s)
}

// Decode reads a file as editors save it: UTF-8, or whatever its byte-order mark says.
func Decode(file []byte) []byte {
	// These decoders replace what they cannot read, and so never fail.
	text, _, _ := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), file)
	return text
}
