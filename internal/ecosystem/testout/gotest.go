package testout

import (
	"path"
	"strings"
)

const (
	goRunner = "go test"
	// maxGoLogs bounds the tests whose output is held until their result is known.
	maxGoLogs = 512
)

// goTest reads go test. The only summary is the line that ends each package, so
// with -v the results above it are counted, subtests and their parents alike.
// Without -v passing tests are not shown: each package then counts as one test,
// and the runner's name says so.
type goTest struct {
	out *tally
	pkg goPackage

	// builds holds compiler output, which can come before other packages' results.
	builds  map[string]*message
	message *message
}

// goPackage is what has been seen of the package whose tests are running.
type goPackage struct {
	counts
	verbose bool
	running string
	// open holds the top-level tests that have started and have no result yet.
	open  map[string]*message
	logs  map[string]*message
	found failures
	crash *message
	roll  roll
	// died says that a panic ended the package.
	died bool
	// saidFail is the last word of the test program, whose exit code a TestMain may change.
	saidFail bool
}

func (p *goTest) read(l line) {
	switch {
	case l.has(0, "=== "):
		verb, name, _ := strings.Cut(l.text[4:], " ")
		if verb == "RUN" || verb == "CONT" || verb == "NAME" {
			p.pkg.verbose, p.pkg.running, p.message = true, strings.TrimLeft(name, " "), nil
		}
		if verb == "RUN" && !strings.Contains(name, "/") {
			hold(&p.pkg.open, p.pkg.running, maxGoLogs)
		}

	case strings.HasPrefix(l.text, "--- ") && p.result(l):
	case len(p.pkg.open) > 0 && l.indent < 4 && p.gluedResult(l.text):
	case l.has(0, "ok  \t"), l.has(0, "FAIL\t"):
		p.endPackage(l.text)
	case l.has(0, "?   \t") && strings.HasSuffix(l.text, "[no test files]"), l.is(0, "no packages to test"),
		l.has(0, "\t") && strings.HasSuffix(l.text, "\t\tcoverage: 0.0% of statements"):
		p.out.add(goRunner, counts{})
	case l.is(0, "FAIL"), l.is(0, "PASS"):
		p.pkg.running, p.message, p.pkg.saidFail = "", nil, l.text == "FAIL"
	case l.has(0, "panic: "), l.has(0, "fatal error: "):
		// A panic is printed after the result of the test that it ended.
		p.pkg.died = true
		if p.message == nil {
			p.pkg.crash = new(message)
			p.message = p.pkg.crash
		}
		p.message.add(l)
	case p.pkg.running == "" && l.has(0, "# "):
		p.compiling(l.text[2:])
	case p.message == nil && p.pkg.running != "" && l.indent >= 4:
		hold(&p.pkg.logs, p.pkg.running, maxGoLogs).addPlaced(l, "")
	default:
		p.message.addPlaced(l, "")
	}
}

// compiling reads the "path" or "path [path.test]" that heads compiler output.
func (p *goTest) compiling(s string) {
	path, variant, _ := strings.Cut(s, " ")
	p.message = nil
	if variant == "" || strings.HasPrefix(variant, "[") {
		p.message = hold(&p.builds, strings.TrimSuffix(strings.Trim(path, "[]"), "_test"), maxFailures)
	}
}

// hold returns the message kept under key, or nil if there is no room for one.
func hold(held *map[string]*message, key string, limit int) *message {
	if *held == nil {
		*held = map[string]*message{}
	}
	m := (*held)[key]
	if m == nil && len(*held) < limit {
		m = new(message)
		(*held)[key] = m
	}
	return m
}

var goStatuses = map[string]Status{"PASS": Passed, "FAIL": Failed, "SKIP": Skipped}

// result reads "--- PASS: TestName (0.00s)" and reports whether l was that.
func (p *goTest) result(l line) bool {
	verdict, rest, _ := strings.Cut(l.text[4:], ": ")
	name, timed := cutDuration(rest)
	// Anything indented deeper than its name warrants was logged by a test.
	if !timed || l.indent > 4*strings.Count(name, "/") {
		return false
	}
	pkg := &p.pkg
	log := pkg.logs[name]
	delete(pkg.logs, name)
	delete(pkg.open, name)
	pkg.running, p.message = "", nil
	if status, ok := goStatuses[verdict]; ok {
		p.out.names.add(&pkg.roll, Case{Name: name, Status: status})
	}
	switch verdict {
	case "PASS":
		pkg.passed = sum(pkg.passed, 1)
	case "SKIP":
		pkg.skipped = sum(pkg.skipped, 1)
	case "FAIL":
		pkg.failed = sum(pkg.failed, 1)
		// A parent that has nothing to say gives way to its failed subtest.
		if n := len(pkg.found) - 1; n >= 0 && pkg.found[n].message.empty() && strings.HasPrefix(name, pkg.found[n].name+"/") {
			pkg.found = pkg.found[:n]
		}
		p.message = log
		if log == nil {
			p.message = new(message)
		}
		pkg.found.add(failure{name, p.message})
	}
	return true
}

// gluedResult reads the result of a test whose output did not end its last line.
func (p *goTest) gluedResult(s string) bool {
	i := strings.LastIndex(s, "--- ")
	if i <= 0 {
		return false
	}
	_, rest, _ := strings.Cut(s[i:], ": ")
	name, _ := cutDuration(rest)
	return p.pkg.open[name] != nil && p.result(line{text: s[i:]})
}

func (p *goTest) endPackage(s string) {
	verdict, rest, _ := strings.Cut(s, "\t")
	name, outcome, ran := strings.Cut(rest, "\t")
	if !ran {
		if name, why, _ := strings.Cut(rest, " "); why == "[build failed]" || why == "[setup failed]" {
			p.unbuilt(name, why)
		}
		return
	}
	// A test can print a line that starts alike, but rarely goes on with a time.
	if _, _, timed := cutNumber(outcome); !timed && !strings.HasPrefix(outcome, "(cached)") {
		return
	}
	pkg, failed := p.pkg, verdict == "FAIL" || p.pkg.saidFail && p.pkg.failed > 0
	p.pkg, p.message = goPackage{}, nil
	folder := p.out.folderOf(name)
	p.out.goVerbose = p.out.goVerbose || pkg.verbose && p.out.Modules != nil // A Go project asks all its runs to be.
	p.name(&pkg, name, failed, strings.HasSuffix(outcome, "[no tests to run]"))
	switch {
	case strings.HasSuffix(outcome, "[no tests to run]"):
		pkg.counts = counts{}
	case failed && (pkg.verbose || pkg.failed == 0):
	case failed:
		pkg.counts, p.out.goPackages = counts{failed: 1}, true
	case pkg.passed+pkg.skipped == 0:
		pkg.counts, p.out.goSilent = counts{passed: 1}, sum(p.out.goSilent, 1)
	default:
		pkg.failed = 0
	}
	p.out.add(goRunner, pkg.counts)
	if !failed {
		return
	}
	for _, f := range pkg.found {
		if m := f.message; m.file != "" && !path.IsAbs(m.file) {
			m.file = path.Join(folder, m.file)
		}
	}
	p.out.failures.add(pkg.found...)
	// A timeout or an exit fails the package without failing any test.
	if len(pkg.found) == 0 {
		p.out.failures.add(failure{name, pkg.crash})
	}
}

// name commits a package's tests. mayBeEmpty says that it would have shown them if it had any.
func (p *goTest) name(pkg *goPackage, path string, failed, mayBeEmpty bool) {
	names := p.out.names
	switch {
	case failed && len(pkg.roll.cases)+len(pkg.open) == 0:
		names.unloaded(p.out.folderOf(path), path) // As by a panic in init.
	case failed && (pkg.died || len(pkg.open) > 0 || pkg.failed == 0):
		names.cut(p.out.folderOf(path))
		if len(pkg.open) == 1 { // It hung, or ended the process.
			for name := range pkg.open {
				names.add(&pkg.roll, Case{Name: name, Status: Failed})
			}
		}
	}
	whole := pkg.verbose || mayBeEmpty || failed && len(pkg.roll.cases) == 0
	pkg.roll.inPackage(p.out.folderOf(path))
	names.commit(&pkg.roll, "go test without -v", whole)
}

func (p *goTest) unbuilt(path, why string) {
	p.out.names.unloaded(p.out.folderOf(path), path)
	p.out.names.commit(new(roll), goRunner, true)
	p.out.add(goRunner, counts{})
	p.out.failures.add(failure{path + " " + why, p.builds[path]})
	delete(p.builds, path)
	p.message = nil
}
