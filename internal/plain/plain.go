// Package plain makes untrusted bytes into text that is only text: a terminal
// shows it and a CI runner logs it, and neither obeys it.
package plain

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	// GitHub's runner obeys "::name::" at the start of a line.
	leadingCommand = regexp.MustCompile(`(?m)^([\s\p{Z}]*:):`)
	// It obeys "##[name]" anywhere, as Azure does "##vso[" and TeamCity "##teamcity[".
	inlineCommand = regexp.MustCompile(`#(#\w*\[)`)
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
			lines[i] = ansi.Strip(lines[i])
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
	if strings.Contains(s, "::") {
		s = leadingCommand.ReplaceAllString(s, "$1 :")
	}
	if strings.Contains(s, "##") {
		s = inlineCommand.ReplaceAllString(s, "# $1")
	}
	return s
}

// Line is Text on one line of at most limit characters.
func Line(s string, limit int) string {
	return ansi.Truncate(strings.Join(strings.Fields(Text(s)), " "), limit, "…")
}

// Decode reads a file as editors save it: UTF-8, or whatever its byte-order mark says.
func Decode(file []byte) []byte {
	// These decoders replace what they cannot read, and so never fail.
	text, _, _ := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), file)
	return text
}
