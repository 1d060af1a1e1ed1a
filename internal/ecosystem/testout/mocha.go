package testout

import "strings"

// mocha reads the epilogue that Mocha's spec and dot reporters share: the
// counts, and then the numbered failures.
type mocha struct {
	out      *tally
	counting bool // the last line was one of the counts
	failing  int
	listed   int
	title    []string // the lines so far of the current failure's title
	message  *message
}

func (p *mocha) read(l line) {
	if p.title != nil {
		// Each level of a title is indented further, and the error is not.
		if l.indent == 5+2*len(p.title) && len(p.title) < maxDepth {
			p.title = append(p.title, l.text)
			return
		}
		p.message = p.out.failures.start(clip(strings.TrimSuffix(strings.Join(p.title, " > "), ":"), maxName))
		p.title = nil
	}
	if n, rest, ok := cutNumber(l.text); ok && l.indent == 2 && p.numbered(n, rest) {
		return
	}
	p.counting = false
	switch {
	case l.has(0, "Error: No test files found"):
		p.out.add("mocha", counts{})
	case l.has(1, "Exception during run: "): // a file did not load; no counts follow
		p.out.add("mocha", counts{})
		p.out.names.unloaded("", "Exception during run")
		p.out.names.gap("mocha stopped at a file that did not load")
		p.message = p.out.failures.start("Exception during run")
		p.message.add(line{text: l.after(": ")})
	default:
		p.message.add(l)
	}
}

// numbered reads a line that starts with n and reports whether it was Mocha's.
func (p *mocha) numbered(n int, rest string) bool {
	switch word, timed := cutDuration(rest); {
	case timed && word == " passing":
		*p = mocha{out: p.out, counting: true}
		p.out.names.unnamed("mocha")
		p.out.add("mocha", counts{passed: n})
	case p.counting && rest == " pending":
		p.out.add("mocha", counts{skipped: n})
	case p.counting && rest == " failing":
		p.out.add("mocha", counts{failed: n})
		p.counting, p.failing = false, n
	case n == p.listed+1 && n <= p.failing && strings.HasPrefix(rest, ") "):
		p.listed, p.title = n, []string{rest[2:]}
	default:
		return false
	}
	return true
}
