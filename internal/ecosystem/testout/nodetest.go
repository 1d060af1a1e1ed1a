package testout

import (
	"slices"
	"strings"
)

const nodeRunner = "node:test"

// totals gathers a block of lines like "tests 7" and "pass 2", with which both
// of node:test's reporters end a run, and so do tape and its imitators.
type totals struct {
	counts
	open bool // "tests" has been read
	node bool // "cancelled" has been read, which only node:test prints
	// points counts the tests and the suites.
	points int
}

// read reports whether s belongs to the block.
func (t *totals) read(s string) bool {
	key, value, _ := strings.Cut(s, " ")
	n, rest, ok := cutNumber(strings.TrimLeft(value, " "))
	if !ok || rest != "" || !t.open && key != "tests" {
		return false
	}
	switch key {
	case "tests":
		*t = totals{open: true, points: n}
	case "suites":
		t.points = sum(t.points, n)
	case "pass":
		t.passed = n
	case "fail":
		t.failed = n
	case "cancelled":
		t.failed, t.node = sum(t.failed, n), true
	case "skip", "skipped", "todo":
		t.skipped = sum(t.skipped, n)
	default:
		return false
	}
	return true
}

// nodeSpec reads node:test's spec reporter. Its tree of results has the names
// of the suites, and the list that follows the totals has the errors.
type nodeSpec struct {
	out     *tally
	totals  totals
	suites  suites
	thrown  string // the last error to have killed a test file
	crosses []cross
	ended   bool // the totals have been read
	listing bool // inside the list of failing tests
	located bool // the last line was the "test at" that heads an entry
	message *message
	roll    roll
}

func (p *nodeSpec) forget() { p.roll = roll{} }

// A cross is a failure in the tree. The list repeats its text exactly.
type cross struct{ text, name, thrown string }

func (p *nodeSpec) read(l line) {
	if l.has(0, "ℹ ") && p.totals.read(l.after(" ")) {
		return
	}
	if p.totals.node {
		p.out.add(nodeRunner, p.totals.counts)
		p.out.names.commit(&p.roll, nodeRunner, len(p.roll.cases) == p.totals.points)
		p.ended = true
	}
	p.totals = totals{}
	if p.listing && p.list(l) {
		return
	}
	if p.ended {
		if l.has(0, "ℹ ") { // the duration and the coverage
			return
		}
		if !p.listing && l.is(0, "✖ failing tests:") {
			p.listing = true
			return
		}
		*p = nodeSpec{out: p.out}
	}
	p.tree(l)
}

var specMarks = map[string]Status{"✔": Passed, "▶": Passed, "✖": Failed, "﹣": Skipped, "⚠": Skipped}

// name reads a result such as "✔ adds (1ms)" or "✖ later (1ms) # TODO". In older versions, a suite ends with a timed "▶".
func (p *nodeSpec) name(l line) {
	mark, text, _ := strings.Cut(l.text, " ")
	status, ok := specMarks[mark]
	if !ok {
		return
	}
	if i := strings.LastIndex(text, "ms) # "); i >= 0 {
		text, status = text[:i+len("ms)")], Skipped
	}
	if name, timed := cutDuration(text); timed || status != Passed {
		p.out.names.point(&p.roll, l.indent/2, p.suites.fullName(l.indent/2, name), status)
	}
}

func (p *nodeSpec) tree(l line) {
	p.name(l)
	switch {
	case strings.HasPrefix(l.text, "▶ "):
		p.suites.enter(l.indent/2, l.after(" "))
	// There is room to spare, since suites and todo tests have crosses too.
	case strings.HasPrefix(l.text, "✖ ") && len(p.crosses) < 4*maxFailures:
		name, _ := cutDuration(l.after(" "))
		p.crosses = append(p.crosses, cross{l.text, p.suites.fullName(l.indent/2, name), p.thrown})
		p.thrown = ""
	case l.indent == 0 && isThrown(l.text):
		p.thrown = l.text
	}
}

// list reports whether l belongs to the list of failing tests.
func (p *nodeSpec) list(l line) bool {
	located := p.located
	p.located = l.has(0, "test at ")
	switch {
	case l.indent == 2 && p.message.empty() && unquote(l.text) != l.text:
		// Node's own verdict is one quoted line, with no stack to end it.
		l.text = unquote(l.text)
		if l.text == "test failed" && p.thrown != "" {
			l.text = p.thrown
		}
		p.message.add(l)
		p.message = nil
	case l.indent > 0:
		p.message.add(l)
	case p.located, l.has(0, "⚠ "), l.has(0, "✖ ") && strings.Contains(l.text, "ms) # "):
		p.message = nil // the last two are todo tests
	case l.has(0, "✖ "):
		name, _ := cutDuration(l.after(" "))
		p.thrown = ""
		if i := slices.IndexFunc(p.crosses, func(c cross) bool { return c.text == l.text }); i >= 0 {
			name, p.thrown = p.crosses[i].name, p.crosses[i].thrown
			p.crosses = slices.Delete(p.crosses, i, i+1)
		} else if !located {
			return false // the next run's tree has begun
		}
		p.message = p.out.failures.start(name)
	default:
		return false
	}
	return true
}
