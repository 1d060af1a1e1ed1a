package testout

import "strings"

var tapUnescaper = strings.NewReplacer(`\#`, "#", `\\`, `\`)

// tap reads the Test Anything Protocol. node:test, node-tap and tape all speak
// it and only their summaries tell them apart, so one parser reads all three.
type tap struct {
	out       *tally
	totals    totals
	planned   bool // a plan, "1..7", came just before this line or the totals
	suites    suites
	comment   string // tape names a test in a comment above its assertions
	thrown    string // the last error to have killed a test file
	failedAt  int    // the depth of the last failure, until its parent's result
	point     *tapPoint
	found     failures
	badSuites failures
	roll      roll
}

func (p *tap) read(l line) {
	if p.point != nil {
		if p.point.read(l) {
			return
		}
		p.endPoint()
	}
	if l.has(0, "# ") && p.totals.read(l.text[2:]) {
		return
	}
	plan := l.has(0, "1..")
	// Node turns what tests print into comments, so totals alone prove nothing.
	if p.totals.node {
		p.summary(nodeRunner, p.totals.counts)
	} else if p.totals.open && (p.planned || plan) {
		p.summary("tap", p.totals.counts)
	}
	p.totals, p.planned = totals{}, plan
	switch depth := l.indent / 4; {
	case strings.HasPrefix(l.text, "ok "):
		p.name(l, Passed)
		p.failedAt, p.thrown = min(p.failedAt, depth), ""
	case strings.HasPrefix(l.text, "not ok "):
		p.name(l, Failed)
		p.startPoint(l)
	case strings.HasPrefix(l.text, "# Subtest: "):
		p.suites.enter(depth, l.after(": "))
	case l.indent > 0:
	case l.has(0, "TAP version "):
		*p = tap{out: p.out}
	case l.has(0, "# { total: "):
		p.summary("tap", counts{
			passed:  numberAfter(l.text, "pass: "),
			failed:  numberAfter(l.text, "fail: "),
			skipped: sum(numberAfter(l.text, "skip: "), numberAfter(l.text, "todo: ")),
		})
	case l.has(0, "No valid test files found"):
		p.out.add("tap", counts{})
	case isThrown(strings.TrimPrefix(l.text, "# ")):
		p.thrown = strings.TrimPrefix(l.text, "# ")
	case l.has(0, "# "):
		p.comment = l.text[2:]
		// tape has no point for a test that it skips. Node, whose comments are the tests' output, has subtests.
		if name, skipped := strings.CutPrefix(p.comment, "SKIP "); skipped && len(p.suites) == 0 {
			p.out.names.add(&p.roll, Case{Name: name, Status: Skipped})
		}
	}
}

// name reads a point for the list of all tests. tape has a point for each assertion, named after its test.
func (p *tap) name(l line, status Status) {

	_, rest, numbered := cutNumber(l.after("ok "))
	if !numbered {
		return
	}
	name, directive, _ := strings.Cut(rest, " # ")
	if excuses(directive) {
		status = Skipped
	}
	name, dashed := strings.CutPrefix(strings.TrimLeft(name, " "), "- ")
	if !dashed && p.comment != "" {
		name = clip(p.comment, maxName) + " > " + name
	}
	p.out.names.point(&p.roll, l.indent/4, tapUnescaper.Replace(p.suites.fullName(l.indent/4, name)), status)
}

func excuses(directive string) bool {
	d := directive[:min(len(directive), 4)]
	return strings.EqualFold(d, "todo") || strings.EqualFold(d, "skip")
}

func (p *tap) startPoint(l line) {
	_, rest, _ := cutNumber(l.after("ok "))
	name, directive, _ := strings.Cut(rest, " # ")
	depth := l.indent / 4
	p.point = &tapPoint{indent: l.indent, parent: p.failedAt > depth}
	if excuses(directive) {
		p.point.excused, p.failedAt = true, min(p.failedAt, depth)
		return
	}
	p.failedAt = depth
	name, dashed := strings.CutPrefix(strings.TrimLeft(name, " "), "- ")
	if !dashed && p.comment != "" {
		name = clip(p.comment, maxName) + " > " + name
	}
	p.point.name = p.suites.fullName(depth, name)
}

func (p *tap) endPoint() {
	pt, thrown := p.point, p.thrown
	p.point, p.thrown = nil, ""
	// A suite fails along with its tests, which say more.
	if pt.excused || p.found.full() || pt.kind == "subtestsFailed" || pt.parent && pt.kind == "" {
		return
	}
	f := failure{tapUnescaper.Replace(pt.name), &pt.message}
	if pt.exited && thrown != "" {
		pt.message = message{}
		pt.message.add(line{text: thrown})
	}
	p.found.add(f)
	if pt.suite {
		p.badSuites.add(f)
	}
}

func (p *tap) summary(runner string, c counts) {
	defer func() { *p = tap{out: p.out} }()
	if runner == nodeRunner && p.out.printsOnly {
		return
	}
	p.out.add(runner, c)
	whole := len(p.roll.cases) >= p.totals.points
	if runner != nodeRunner {
		whole = len(p.roll.cases) >= c.passed+c.failed
		p.out.names.byFile(&p.roll)
	}
	p.out.names.commit(&p.roll, runner, whole)
	if c.failed > 0 {
		p.out.failures.add(p.found...)
	} else if runner == nodeRunner {
		// A suite that throws fails the run, but the totals count only tests.
		p.out.failures.add(p.badSuites...)
	}
}
