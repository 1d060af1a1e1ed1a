package ecosystem

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/tailscale/hujson"
)

// MaxNesting bounds the depth of a file. These parsers recurse, and set no limit of their own.
const MaxNesting = 64

// ErrTooDeep is for a file past MaxNesting.
var ErrTooDeep = fmt.Errorf("it is nested more than %d deep", MaxNesting)

// A span is a string or a comment, within which a bracket means nothing.
type span struct {
	start, end string
	escapes    bool
}

var (
	jsonSpans = []span{{`"`, `"`, true}, {"//", "\n", false}, {"/*", "*/", false}}
	tomlSpans = []span{{`"""`, `"""`, true}, {"\x27\x27\x27", "\x27\x27\x27", false}, {`"`, `"`, true}, {"'", "'", false}, {"#", "\n", false}}
)

// ParseJSON reads JSON that may have comments and trailing commas.
func ParseJSON(text []byte) (hujson.Value, error) {
	if tooDeep(text, jsonSpans) {
		return hujson.Value{}, ErrTooDeep
	}
	return hujson.Parse(append(slices.Clone(text), '\n')) // A comment needs the end of its line.
}

// ParseTOML reads TOML into a value.
func ParseTOML(text []byte, into any) error {
	if tooDeep(text, tomlSpans) {
		return ErrTooDeep
	}
	return toml.Unmarshal(text, into)
}

// tooDeep counts brackets, and the parts of a dotted key.
func tooDeep(text []byte, spans []span) bool {
	depth, dots := 0, 0
	for len(text) > 0 && depth+dots <= MaxNesting {
		switch text[0] {
		case '[', '{':
			depth++
		case ']', '}':
			depth = max(0, depth-1)
		case '.':
			dots++
		case '\n', ',':
			dots = 0
		case '"', '\'', '#', '/':
			if i := slices.IndexFunc(spans, func(s span) bool { return bytes.HasPrefix(text, []byte(s.start)) }); i >= 0 {
				text = spans[i].skip(text)
				continue
			}
		}
		text = text[1:]
	}
	return depth+dots > MaxNesting
}

// skip returns what follows the span at the start of text.
func (s span) skip(text []byte) []byte {
	for at := len(s.start); at < len(text); at++ {
		if s.escapes && text[at] == '\\' {
			at++
		} else if rest, ends := bytes.CutPrefix(text[at:], []byte(s.end)); ends && len(s.end) == 3 {
			return bytes.TrimLeft(rest, s.end) // Up to two more quotes belong to the string.
		} else if ends {
			return rest
		}
	}
	return nil
}
