// Package recipe reads the steps of a template: their words and variables, and the files that
// they copy. It runs nothing, and trusts no name in an archive.
package recipe

import (
	"errors"
	"os"
	"regexp"
	"strings"
)

// piece matches the parts of a word: an escape, a quotation or what lies between them.
var (
	piece      = regexp.MustCompile(`(?s)\\.?|'[^']*'|"(?:[^"\\]|\\.)*"|[^\\'"]+|['"]`)
	withinText = regexp.MustCompile(`(?s)\\["\\$]|\\|[^\\]+`)
)

// Expand takes the quotes off a word, and fills in $NAME, ${NAME}, ${NAME:-word} and ${NAME:+word}.
func Expand(word string, variables map[string]string) (string, error) {
	var out strings.Builder
	var err error
	var fill func(string) string
	fill = func(text string) string {
		return os.Expand(text, func(name string) string {
			name, rest, modified := strings.Cut(name, ":")
			switch value := variables[name]; {
			case !modified:
				return value
			case !strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, "+"):
				err = errors.New("of a variable's modifiers, only :- and :+ are supported")
			case rest[0] == '-' && value != "":
				return value
			case rest[0] == '-' || value != "":
				return fill(rest[1:])
			}
			return ""
		})
	}
	for _, part := range piece.FindAllString(word, -1) {
		switch {
		case part == `"` || part == "'":
			return "", errors.New("a quotation is not closed")
		case part[0] == '\\':
			out.WriteString(part[1:])
		case part[0] == '\'':
			out.WriteString(part[1 : len(part)-1])
		case part[0] == '"':
			for _, text := range withinText.FindAllString(part[1:len(part)-1], -1) {
				if text[0] == '\\' {
					out.WriteString(text[len(text)-1:])
				} else {
					out.WriteString(fill(text))
				}
			}
		default:
			out.WriteString(fill(part))
		}
	}
	return out.String(), err
}

var quoting = strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`)

// Word makes a word of text that has variables and no quoting.
func Word(text string) string { return quoting.Replace(text) }

// Literal makes a word that stands for exactly some text.
func Literal(text string) string { return strings.ReplaceAll(Word(text), "$", `\$`) }
