package testout

import "strings"

// jest reads Jest's default and verbose reporters.
type jest struct {
	out         *tally
	file        string // the failed file whose report is being printed
	found       failures
	message     *message
	filesCounts string // the "Test Suites:" line, until "Tests:" follows
}

func (p *jest) forget() { *p = jest{out: p.out} }

func (p *jest) read(l line) {
	if l.indent >= 4 {
		p.message.add(l)
		return
	}
	p.message = nil
	switch {
	// Colour pads the FAIL and PASS badges with a space.
	case l.has(0, "FAIL "), l.has(1, "FAIL "):
		p.file, _ = cutDuration(l.after(" "))
	case l.has(0, "PASS "), l.has(1, "PASS "):
		p.file = ""
	case p.file != "" && l.has(2, "● "):
		p.heading(l.after(" "))
	case l.is(0, "Summary of all failing tests"): // they are all printed again
		p.found = nil
	case l.has(0, "Test Suites: ") && strings.HasSuffix(l.text, " total"):
		p.filesCounts = l.text
	case p.filesCounts != "" && l.has(0, "Tests: "):
		p.summary(l.text)
	case l.has(0, "No tests found, exiting"), l.has(0, "No tests found related"), l.is(0, "No tests found"):
		p.out.add("jest", counts{})
	}
}

func (p *jest) heading(name string) {
	if name == "Console" || strings.HasPrefix(name, "Cannot log after tests are done") {
		return
	}
	if name == "Test suite failed to run" {
		name = p.file
	}
	// A test with several errors has a heading for each.
	if n := len(p.found); n == 0 || p.found[n-1].name != name {
		p.message = p.found.start(name)
	}
}

func (p *jest) summary(s string) {
	p.out.names.unnamed("jest")
	p.out.add("jest", counts{
		files:   numberBefore(p.filesCounts, "total"),
		passed:  numberBefore(s, "passed"),
		failed:  numberBefore(s, "failed"),
		skipped: sum(numberBefore(s, "skipped"), numberBefore(s, "todo")),
	})
	if numberBefore(p.filesCounts, "failed") > 0 {
		p.out.failures.add(p.found...)
	}
	p.forget()
}
