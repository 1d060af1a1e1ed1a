package testout

import "strings"

// A tapPoint is a "not ok" line and the YAML block that follows it.
type tapPoint struct {
	name    string
	indent  int
	excused bool // marked TODO or SKIP
	parent  bool // one of its subtests failed

	open      bool
	keyIndent int
	quoting   bool // the current key's value belongs in the message
	placing   bool // it may name a file and a line
	explained bool // the block has an error, which makes its operands redundant
	message   message
	kind      string // node:test's failureType
	suite     bool
	exited    bool // the test is a whole file's process
}

// read reports whether l belongs to the block.
func (pt *tapPoint) read(l line) bool {
	switch {
	case !pt.open:
		pt.open = l.is(pt.indent+2, "---")
		return pt.open
	case l.indent < pt.indent+2, l.is(pt.indent+2, "..."):
		return false
	case pt.keyIndent == 0, l.indent <= pt.keyIndent:
		pt.keyIndent = l.indent
		pt.key(l)
	case pt.quoting:
		pt.message.add(l)
	}
	if pt.placing {
		pt.message.locate(l.text)
	}
	return true
}

func (pt *tapPoint) key(l line) {
	key, _, _ := strings.Cut(l.text, ":")
	value := unquote(l.after(":"))
	block := value == "" || len(value) <= 2 && (value[0] == '|' || value[0] == '>')
	pt.quoting, pt.placing = false, key == "at" || key == "stack"
	switch key {
	case "error", "message", "diff", "details":
		pt.quoting, pt.explained = block, true
		if !block {
			pt.message.add(line{l.indent, value})
		}
	case "operator", "expected", "actual":
		pt.quoting = !pt.explained
		if pt.quoting {
			pt.message.add(l)
		}
	case "failureType":
		pt.kind = value
	case "type":
		pt.suite = value == "suite"
	case "exitCode":
		pt.exited = true
	}
}

// unquote removes the quotes that Node puts around a string.
func unquote(s string) string {
	if n := len(s) - 1; n > 0 && s[0] == s[n] && strings.IndexByte("'\"`", s[0]) >= 0 {
		return s[1:n]
	}
	return s
}
