package node

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode"

	"cordon/internal/ecosystem"
)

// npmrc is npm's configuration. The values of a list are joined by line breaks.
type npmrc map[string]string

const maxNpmrcSize = 1 << 20

// isSpace is JavaScript's idea of white space, which takes in a byte-order mark.
func isSpace(r rune) bool { return r == '\uFEFF' || (unicode.IsSpace(r) && r != '\u0085') }

// npmrcLines returns the lines that are neither blank nor comments.
func npmrcLines(text []byte) (lines []string) {
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if start := strings.TrimLeftFunc(line, isSpace); start != "" && start[0] != '#' && start[0] != ';' {
			lines = append(lines, line)
		}
	}
	return lines
}

var section = regexp.MustCompile(`^\[[^\]]*\]\s*$`)

// parseNpmrc follows npm's dialect of INI. A general library differs from it
// over quotes, sections and line ends, and so would read other settings than npm.
func parseNpmrc(text []byte) npmrc {
	values := map[string][]string{}
	for _, line := range npmrcLines(text) {
		if section.MatchString(line) {
			break // No setting lives in one.
		}
		key, value, assigned := strings.Cut(line, "=")
		if !assigned {
			value = "true"
		}
		key, isList := strings.CutSuffix(unquote(key), "[]")
		if !isList {
			values[key] = nil
		}
		values[key] = append(values[key], unquote(value))
	}
	rc := npmrc{}
	for key, list := range values {
		rc[key] = strings.Join(list, "\n")
	}
	return rc
}

var (
	beforeComment = regexp.MustCompile(`^(?:[^\\;#]|\\.?)*`)
	unescape      = strings.NewReplacer(`\\`, `\`, `\;`, `;`, `\#`, `#`)
)

func unquote(s string) string {
	s = strings.TrimFunc(s, isSpace)
	if len(s) < 2 || s[0] != s[len(s)-1] || (s[0] != '"' && s[0] != '\'') {
		return strings.TrimFunc(unescape.Replace(beforeComment.FindString(s)), isSpace)
	}
	if s[0] == '\'' {
		s = s[1 : len(s)-1]
	}
	_ = json.Unmarshal([]byte(s), &s) // What is not a JSON string stays as written.
	return s
}

// readNpmrc returns a folder's .npmrc as npm sees it: the bytes, whatever
// encoding they claim. A missing file is empty.
func readNpmrc(ctx context.Context, tree ecosystem.Tree, dir string) ([]byte, error) {
	text, err := tree.ReadFile(ctx, path.Join(dir, ".npmrc"), maxNpmrcSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

var registryKey = regexp.MustCompile(`^(@[\w.~-]{1,214}:)?registry$`)

func isRegistryKey(key string) bool { return registryKey.MatchString(key) }
