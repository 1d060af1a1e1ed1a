package testout

import (
	"cmp"
	"regexp"
	"strings"
)

const cargoRunner = "cargo test"

// libtest reads Rust's test harness, which has no stable structured form. It holds back what
// the tests print, and shows that of the failed ones only after the last result.
type libtest struct {
	out *tally
	// program stands for the file of its tests, which the harness does not name.
	program string
	// open says that a run has begun, and explaining that its results are over.
	open, explaining bool
	roll             roll
	counts
	messages map[string]*message
	message  *message
}

var (
	libtestProgram = regexp.MustCompile(`^Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]{16}\)$`)
	libtestStart   = regexp.MustCompile(`^running \d+ tests?$`)
	libtestResult  = regexp.MustCompile(`^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)\b`)
	libtestDoc     = regexp.MustCompile(`^(\S+) - (.*?) ?\(line \d+\)$`)
	libtestPanic   = regexp.MustCompile(`panicked at (\S+\.rs):(\d+):`)
	libtestStatus  = map[string]Status{"ok": Passed, "FAILED": Failed, "ignored": Skipped}
)

func (p *libtest) read(l line) {
	switch {
	case l.text == "" || l.indent > 0 && libtestProgram.MatchString(l.text) && !p.explaining:
		p.abandon()
		if match := libtestProgram.FindStringSubmatch(l.text); match != nil {
			p.program = match[2] + " " + match[1]
		}
	case !p.open:
		p.open = l.has(0, "running ") && libtestStart.MatchString(l.text) && p.program != ""
	case l.has(0, "test result: "):
		p.end(counts{passed: numberBefore(l.text, "passed"), failed: numberBefore(l.text, "failed"), skipped: numberBefore(l.text, "ignored")})
	case l.is(0, "failures:"), l.is(0, "successes:"):
		p.explaining, p.message = true, nil
	case l.has(0, "---- ") && strings.HasSuffix(l.text, " stdout ----"):
		p.message = p.messages[strings.TrimSuffix(l.text[5:], " stdout ----")]
	case p.explaining:
		p.explain(l)
	default:
		p.result(l)
	}
	if l.has(3, "Doc-tests ") && !p.explaining {
		p.abandon()
		p.program = l.text
	}
}

func (p *libtest) result(l line) {
	match := libtestResult.FindStringSubmatch(l.text)
	if match == nil {
		return
	}
	c := Case{File: p.program, Name: match[1], Status: libtestStatus[match[2]]}
	// An example's line changes with every edit above it.
	if doc := libtestDoc.FindStringSubmatch(c.Name); doc != nil {
		c.File, c.Name = strings.Clone(doc[1]), "an example in the documentation of "+cmp.Or(doc[2], doc[1])
	}
	p.out.names.add(&p.roll, c)
	p.counts = p.plus([]counts{Passed: {passed: 1}, Failed: {failed: 1}, Skipped: {skipped: 1}}[c.Status])
	if c.Status == Failed {
		if m := hold(&p.messages, match[1], maxFailures); m != nil {
			p.out.failures.add(failure{match[1], m})
		}
	}
}

func (p *libtest) explain(l line) {
	if match := libtestPanic.FindStringSubmatch(l.text); match != nil && p.message != nil && p.message.file == "" {
		*p.message = message{file: match[1]}
		p.message.line, _, _ = cutNumber(match[2])
	} else if !l.has(0, "note: run with") {
		p.message.add(l)
	}
}

// end takes the summary's word for the counts, but not for having no failure.
func (p *libtest) end(summary counts) {
	summary.failed = max(summary.failed, p.failed)
	p.out.add(cargoRunner, summary)
	p.out.names.commit(&p.roll, cargoRunner, summary == p.counts)
	*p = libtest{out: p.out, program: p.program}
}

// abandon ends a run that had no summary, as after an exit or a crash.
func (p *libtest) abandon() {
	if p.open {
		p.out.names.Unfinished = cargoRunner
		p.out.names.cut(p.program)
		p.end(p.counts)
	}
}
