package testout

import "strings"

// vitest reads the default and verbose reporters of Vitest 1 and later.
type vitest struct {
	out         *tally
	listing     bool // a "Failed Tests" or "Failed Suites" banner was seen
	backed      bool // the summary has said that files failed
	found       failures
	unhandled   failures
	message     *message
	filesCounts string // the "Test Files" line, until "Tests" follows
}

func (p *vitest) read(l line) {
	switch {
	case l.has(1, "RUN  v"):
		*p = vitest{out: p.out}
	case l.has(0, "⎯"):
		p.banner(strings.Trim(l.text, "⎯ "))
	case p.listing && l.has(1, "FAIL  "):
		p.heading(l.after(" "))
	case l.has(1, "Test Files  "):
		p.filesCounts, p.message = l.text, nil
	case p.filesCounts != "" && l.has(6, "Tests  "):
		p.summary(l.text)
	case l.has(5, "Errors  ") && numberBefore(l.text, "error") > 0:
		p.out.failures.add(p.unhandled...)
		p.unhandled = nil
	case l.has(0, "No test files found, exiting"), l.is(0, "No test files found"):
		p.out.add("vitest", counts{})
	default:
		p.message.add(l)
	}
}

func (p *vitest) banner(title string) {
	p.message = nil
	switch {
	case strings.HasPrefix(title, "Failed Tests "), strings.HasPrefix(title, "Failed Suites "):
		p.listing = true
	case title == "Unhandled Rejection", title == "Uncaught Exception", title == "Unhandled Error":
		p.message = p.unhandled.start(title)
	}
}

func (p *vitest) heading(name string) {
	// A file that did not load is named twice: "a.test.js [ a.test.js ]".
	if file, again, ok := strings.Cut(name, " [ "); ok && strings.HasSuffix(again, " ]") && !strings.Contains(file, " > ") {
		name = file
	}
	// Tests that failed with the same error are listed together above it.
	if p.message == nil || !p.message.empty() {
		p.message = new(message)
	}
	// Failures go to stderr and the summary to stdout, which pnpm can reorder.
	if p.backed {
		p.out.failures.add(failure{name, p.message})
	} else {
		p.found.add(failure{name, p.message})
	}
}

func (p *vitest) summary(s string) {
	p.out.names.unnamed("vitest")
	p.out.add("vitest", counts{
		files: numberAfter(p.filesCounts, "("),
		// Older versions count an expected failure among the passed.
		passed:  sum(numberBefore(s, "passed"), numberBefore(s, "expected fail")),
		failed:  numberBefore(s, "failed"),
		skipped: sum(numberBefore(s, "skipped"), numberBefore(s, "todo")),
	})
	p.backed = numberBefore(p.filesCounts, "failed") > 0
	if p.backed {
		p.out.failures.add(p.found...)
	}
	p.found, p.filesCounts, p.listing = nil, "", false
}
