package testout

import "strings"

// A line is one line of output without its colour or outer spaces. Its text is
// empty only at the end of a stream.
type line struct {
	indent int
	text   string
}

func newLine(s string) line {
	text := strings.TrimLeft(s, " ")
	return line{len(s) - len(text), text}
}

// is reports whether the line is exactly text at that indent.
func (l line) is(indent int, text string) bool { return l.indent == indent && l.text == text }

// has reports whether the line starts with prefix at that indent.
func (l line) has(indent int, prefix string) bool {
	return l.indent == indent && strings.HasPrefix(l.text, prefix)
}

// after returns what follows the first sep, without leading spaces.
func (l line) after(sep string) string {
	_, rest, _ := strings.Cut(l.text, sep)
	return strings.TrimLeft(rest, " ")
}

// cutNumber reads the digits that start s, saturating at maxCount.
func cutNumber(s string) (n int, rest string, ok bool) {
	var v int64
	i := 0
	for ; i < len(s) && '0' <= s[i] && s[i] <= '9'; i++ {
		v = min(v*10+int64(s[i]-'0'), maxCount)
	}
	return int(v), s[i:], i > 0
}

// numberBefore finds the count of word in a list like "3 failed, 2 passed".
func numberBefore(s, word string) int {
	head, _, found := strings.Cut(s, " "+word)
	if !found {
		return 0
	}
	n, _, _ := cutNumber(head[strings.LastIndexByte(head, ' ')+1:])
	return n
}

// numberAfter finds the count that follows key, as in "pass: 2".
func numberAfter(s, key string) int {
	_, rest, _ := strings.Cut(s, key)
	n, _, _ := cutNumber(rest)
	return n
}

// cutDuration removes a last word like "(1.5ms)" or "(5.1 s)".
func cutDuration(s string) (string, bool) {
	if !strings.HasSuffix(s, ")") {
		return s, false
	}
	i := strings.LastIndex(s, " (")
	if i < 0 {
		return s, false
	}
	_, rest, ok := cutNumber(s[i+2:])
	switch strings.TrimLeft(rest, "0123456789. ") {
	case "ms)", "s)", "m)", "h)":
		if ok {
			return s[:i], true
		}
	}
	return s, false
}

// clip cuts s to valid UTF-8 of at most n bytes.
func clip(s string, n int) string { return strings.ToValidUTF8(s[:min(len(s), n)], "") }
