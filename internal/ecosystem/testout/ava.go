package testout

import (
	"regexp"
	"strings"
)

var avaHook = regexp.MustCompile(`^(?:before|after)(?:Each)?(?:\.always)? hook`)

// ava reads AVA's default reporter: a line for each test, a rule, the details
// of each failure, another rule, and the counts.
type ava struct {
	out     *tally
	ticks   int      // tests shown as passed
	crosses []string // tests shown as failed whose details are still to come
	found   failures
	message *message
	ruled   bool
	counted bool // the counts have begun
	roll    roll
	named   int // failures whose titles are known
}

func (p *ava) forget() { *p = ava{out: p.out} }

func (p *ava) read(l line) {
	if p.ruled && l.indent == 2 && p.count(l.text) {
		return
	}
	if p.counted {
		p.forget()
	}
	switch {
	case l.indent != 2:
		p.detail(l)
	case l.text == "─":
		p.ruled, p.message = true, nil
	case l.has(2, "✔ [expected fail] "): // counted as a known failure
		p.name(l.after("] "), Passed)
	case l.has(2, "✔ "):
		p.ticks, p.message = sum(p.ticks, 1), nil
		p.name(l.after(" "), Passed)
	case !p.ruled && (l.has(2, "- [skip] ") || l.has(2, "- [todo] ")):
		p.name(l.after("] "), Skipped)
	case l.has(2, "`--fail-fast` is on"):
		p.out.names.cut("")
	case l.has(2, "✘ "):
		p.cross(l.after(" "))
	case l.has(2, "◌ "):
		p.name(l.after(" "), Failed)
		p.found.start(l.after(" ")).add(line{text: "Timed out while running tests"})
	case l.has(2, "Uncaught exception in "), l.has(2, "Unhandled rejection in "):
		p.message = p.found.start(l.text)
		p.out.names.add(&p.roll, Case{Name: l.after(" in "), Status: Unloaded})
	// The cross's line runs the title into the error, so the title is taken
	// from the heading of the details, which come in the same order.
	case p.ruled && len(p.crosses) > 0 && (p.crosses[0] == l.text || strings.HasPrefix(p.crosses[0], l.text+" ")):
		p.crosses, p.message = p.crosses[1:], p.found.start(l.text)
		p.name(l.text, Failed)
		p.named++
	default:
		p.detail(l)
	}
}

// name takes a title apart. AVA starts it with words from the file's path, but only if it runs several files.
func (p *ava) name(title string, status Status) {
	title, _ = cutDuration(title)
	c := Case{Name: title, Status: status}
	if i := strings.LastIndex(title, " › "); i >= 0 {
		c.File, c.Name = strings.Clone(clip(title[:i], maxName)), title[i+len(" › "):]
	}
	if status == Failed && avaHook.MatchString(c.Name) {
		c.Status = Unloaded
	}
	p.out.names.add(&p.roll, c)
}

func (p *ava) cross(s string) {
	p.message = nil
	if title, ok := strings.CutPrefix(s, "[fail]: "); ok {
		if len(p.crosses) < maxFailures {
			p.crosses = append(p.crosses, title)
		}
	} else if strings.HasPrefix(s, "No tests found in ") || strings.HasPrefix(s, "Couldn’t find any ") ||
		strings.HasPrefix(s, "Based on your configuration, ") {
		p.out.add("ava", counts{})
	}
}

// detail adds to the message, skipping the location and the source excerpt
// that precede an error, and the stack's repetition of it.
func (p *ava) detail(l line) {
	if p.message == nil || p.message.ended {
		return
	}
	if p.message.empty() {
		_, rest, numbered := cutNumber(l.text)
		located := !strings.Contains(l.text, " ") && numberAfter(l.text, ":") > 0
		if located {
			p.message.locate(l.text)
		}
		if located || numbered && strings.HasPrefix(rest, ":") {
			return
		}
	}
	if string(p.message.text) != l.text {
		p.message.add(l)
	}
}

// count reads s and reports whether it was one of the counts.
func (p *ava) count(s string) bool {
	n, what, ok := cutNumber(s)
	if !ok {
		return false
	}
	var c counts
	failing := false
	switch strings.TrimSuffix(strings.Replace(what, "s ", " ", 1), "s") {
	case " test passed", " known failure":
		c.passed = n
	case " test skipped", " test todo":
		c.skipped = n
	case " test failed": // AVA then leaves out the count of those that passed
		c, failing = counts{passed: p.ticks, failed: n}, true
		if p.named < n {
			p.out.names.gap("ava did not name every test that failed")
		}
	case " test remained pending after a timeout":
		c.failed, failing = n, true
		p.out.names.cut("")
	case " hook failed":
		failing = true
		p.out.names.cut("")
	case " uncaught exception", " unhandled rejection":
		failing = true
	default:
		return false
	}
	p.out.add("ava", c)
	if !p.counted {
		p.out.names.commit(&p.roll, "ava", p.ticks >= c.passed || strings.Contains(what, "known"))
	}
	p.counted = true
	if failing {
		p.out.failures.add(p.found...)
		p.found = nil
	}
	return true
}
