package testout

import "strings"

const (
	maxFailures     = 50
	maxName         = 300
	maxMessage      = 1000
	maxMessageLines = 12
	maxDepth        = 32
)

// A failure holds its message by pointer, since the message arrives after the
// name and may be shared.
type failure struct {
	name    string
	message *message
}

// failures keeps the first maxFailures that it is given.
type failures []failure

func (fs *failures) full() bool { return len(*fs) == maxFailures }

func (fs *failures) add(more ...failure) {
	*fs = append(*fs, more[:min(len(more), maxFailures-len(*fs))]...)
}

// start adds a failure and returns its message, or nil if there is no room.
func (fs *failures) start(name string) *message {
	if fs.full() {
		return nil
	}
	m := new(message)
	fs.add(failure{name, m})
	return m
}

// A message gathers the lines of an error until its stack begins. A nil message
// is empty and discards what it is given.
type message struct {
	text   []byte
	lines  int
	margin int
	ended  bool
	// file and line say where it happened, if that is known.
	file string
	line int
}

func (m *message) add(l line) {
	if m == nil || l.text == "" {
		return
	}
	if isStack(l.text) {
		m.locate(l.text)
		m.ended = m.ended || m.lines > 0
		return
	} else if m.ended {
		return
	}
	if m.lines == 0 {
		m.margin = l.indent
	} else {
		m.write("\n" + strings.Repeat(" ", max(l.indent-m.margin, 0)))
	}
	m.write(l.text)
	m.lines++
	m.ended = m.lines == maxMessageLines || len(m.text) == maxMessage
}

func (m *message) write(s string) {
	m.text = append(m.text, s[:min(len(s), maxMessage-len(m.text))]...)
}

func (m *message) empty() bool { return m == nil || m.lines == 0 }

func (m *message) String() string {
	if m == nil {
		return ""
	}
	return clip(string(m.text), maxMessage)
}

// isStack reports whether s is a stack frame or part of a source excerpt.
func isStack(s string) bool {
	if strings.HasPrefix(s, "at ") {
		return strings.IndexByte("0123456789){>", s[len(s)-1]) >= 0
	}
	if _, rest, ok := cutNumber(strings.TrimLeft(s, "> ")); ok {
		return strings.HasPrefix(rest, " |")
	}
	return strings.HasPrefix(s, "❯ ") || strings.HasPrefix(s, "› ") ||
		strings.HasPrefix(s, "goroutine ") && strings.HasSuffix(s, "]:")
}

// isThrown reports whether s is the line, like "TypeError: x" or
// "Error [ERR_X]: y", with which Node names the error that killed it.
func isThrown(s string) bool {
	word, rest, _ := strings.Cut(s, " ")
	return strings.HasSuffix(word, "Error:") || strings.HasSuffix(word, "Error") && strings.HasPrefix(rest, "[")
}

// suites names the suites that enclose the current test, outermost first.
type suites []string

func (s *suites) enter(depth int, name string) {
	if depth <= len(*s) && depth < maxDepth {
		*s = append((*s)[:depth], name[:min(len(name), maxName)])
	}
}

func (s *suites) fullName(depth int, name string) string {
	depth = min(depth, len(*s))
	if depth == 0 {
		return name
	}
	return clip(strings.Join((*s)[:depth], " > ")+" > "+name, maxName)
}
