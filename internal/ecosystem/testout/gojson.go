package testout

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxGoEvent bounds a line of `go test -json`, which sends output in far smaller pieces.
const maxGoEvent = 64 << 10

// GoEvents is written the output of `go test -json`. It gives the events to its
// Reader, and the text that they carry to whoever is to see the output.
type GoEvents struct {
	reader   *Reader
	text     io.Writer
	partial  []byte
	packages map[string]*goRun
	// builds holds the compiler's output, by package.
	builds map[string]*message
}

// goEvent is as in `go doc cmd/test2json` and `go help buildjson`.
type goEvent struct{ Action, Package, Test, Output, ImportPath, FailedBuild string }

// goRun is a package whose tests are running.
type goRun struct {
	*run
	path, folder string
	// open has the tests that have begun and have no result, and logs what some of them have printed.
	open map[string]bool
	logs map[string]*goLog
	// childFailed has each test with subtests, and whether one has failed.
	childFailed map[string]bool
	failed      bool
	// died says that a panic ended the package.
	died bool
	// saidPass and saidFail say which last words the test program has printed.
	saidPass, saidFail bool
}

// goLog is what a test has printed. Go does not tell an error from a log, so its message is the last few entries, or a crash.
type goLog struct {
	partial []byte
	message message
	crashed bool
}

// DecodeGo returns a writer for the command's output. What that passes on to text is still to be written to r.
func (r *Reader) DecodeGo(text io.Writer) *GoEvents {
	return &GoEvents{reader: r, text: text, packages: map[string]*goRun{}}
}

func (g *GoEvents) Write(p []byte) (int, error) {
	for chunk := range bytes.Lines(p) {
		g.partial = append(g.partial, chunk...)
		if bytes.HasSuffix(chunk, []byte("\n")) || len(g.partial) > maxGoEvent {
			if err := g.Flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// Flush ends a line.
func (g *GoEvents) Flush() error {
	text := g.partial
	g.partial = g.partial[:0]
	var e goEvent
	if bytes.HasPrefix(text, []byte(`{"`)) && json.Unmarshal(text, &e) == nil && e.Action != "" {
		g.read(e)
		text = []byte(e.Output)
	}
	_, err := g.text.Write(text)
	return err
}

func (g *GoEvents) read(e goEvent) {
	if e.Action == "build-output" && !strings.HasPrefix(e.Output, "# ") {
		hold(&g.builds, e.ImportPath, maxFailures).addPlaced(newLine(strings.TrimRight(e.Output, "\n")), "")
	}
	pkg := g.packageOf(e.Package)
	if pkg == nil {
		return
	}
	e.Test = clip(e.Test, maxName)
	status, isResult := goStatuses[strings.ToUpper(e.Action)]
	switch {
	case e.Action == "output":
		pkg.saidPass, pkg.saidFail = pkg.saidPass || e.Test == "" && e.Output == "PASS\n", pkg.saidFail || e.Output == "FAIL\n"
		pkg.log(e.Test, e.Output)
	case e.Action == "run" && g.reader.reported.left >= 0:
		g.reader.reported.left -= caseOverhead
		pkg.open[e.Test] = true
	case isResult && e.Test != "":
		g.endTest(pkg, e.Test, status)
	case isResult:
		g.endPackage(pkg, e, status)
		delete(g.packages, e.Package)
	}
}

func (g *GoEvents) packageOf(path string) *goRun {
	if g.packages[path] == nil && path != "" && len(path) <= maxName {
		if run := g.reader.reported.begin(goRunner); run != nil {
			g.packages[path] = &goRun{
				run: run, path: path, folder: g.reader.folderOf(path),
				open: map[string]bool{}, logs: map[string]*goLog{}, childFailed: map[string]bool{},
			}
		}
	}
	return g.packages[path]
}

func (g *GoEvents) endTest(pkg *goRun, name string, status Status) {
	t := test{Case: Case{File: pkg.folder, Name: name, Status: status}, named: true}
	t.counts = map[Status]counts{Passed: {passed: 1}, Failed: {failed: 1}, Skipped: {skipped: 1}}[status]
	childFailed, isParent := pkg.childFailed[name]
	log := cmp.Or(pkg.logs[name], new(goLog))
	if isParent && (status == Passed || childFailed) {
		t.Status = Group
	}
	// A parent that has nothing to say gives way to its failed subtest.
	if status == Failed && (!childFailed || !log.message.empty()) {
		t.failure, pkg.failed = &failure{name, &log.message}, true
	}
	for i := range len(name) {
		if name[i] == '/' && pkg.open[name[:i]] {
			pkg.childFailed[name[:i]] = pkg.childFailed[name[:i]] || status == Failed
		}
	}
	delete(pkg.open, name)
	delete(pkg.logs, name)
	delete(pkg.childFailed, name)
	g.reader.reported.add(pkg.run, t)
}

func (g *GoEvents) endPackage(pkg *goRun, e goEvent, status Status) {
	reported := &g.reader.reported
	// A benchmark, which has no result, is never left open.
	open := slices.DeleteFunc(slices.Sorted(maps.Keys(pkg.open)), func(name string) bool { return strings.HasPrefix(name, "Benchmark") })
	if status != Failed && len(open) > 0 {
		return // A test ended the process with code 0, so the run has no end.
	}
	defer reported.end(pkg.run, 0)
	if status != Failed && pkg.saidPass && !pkg.saidFail {
		// Its own tests passed, and ran these to see them fail. A TestMain that only drops the exit code has said FAIL.
		pkg.tests = slices.DeleteFunc(pkg.tests, func(t test) bool { return t.counts.failed > 0 })
	}
	if status != Failed {
		return
	}
	if pkg.died || len(open) > 0 {
		reported.cut(pkg.run, pkg.folder)
	}
	for _, name := range open { // It hung, or ended the process. Those that wait their turn have printed nothing.
		if log := pkg.logs[name]; len(open) == 1 || log != nil && log.crashed {
			g.endTest(pkg, name, Failed)
		}
	}
	if pkg.failed {
		return
	}
	f := &failure{e.Package, &cmp.Or(pkg.logs[""], new(goLog)).message}
	if e.FailedBuild != "" {
		f = &failure{e.Package + " [build failed]", g.builds[e.FailedBuild]}
	}
	whole := test{Case: Case{File: pkg.folder, Name: e.Package, Status: Unloaded}, named: true, failure: f}
	if len(pkg.tests) > 0 {
		whole.Status = Failed // As by a TestMain that looks for leaks.
	}
	reported.add(pkg.run, whole)
}

// log takes a piece of a test's output, or of the package's if name is empty.
func (pkg *goRun) log(name, output string) {
	log := pkg.logs[name]
	if log == nil && len(pkg.logs) < maxGoLogs {
		log = new(goLog)
		pkg.logs[name] = log
	} else if log == nil {
		return
	}
	if goMarker.MatchString(output) {
		return
	}
	log.partial = append(log.partial, output[:min(len(output), maxLine-len(log.partial))]...)
	if !strings.HasSuffix(output, "\n") {
		return
	}
	l := newLine(strings.TrimRight(string(log.partial), "\n"))
	log.partial = log.partial[:0]
	panics := l.has(0, "panic: ") || l.has(0, "fatal error: ")
	pkg.died = pkg.died || panics
	switch {
	case log.crashed:
	case panics || l.is(0, "WARNING: DATA RACE"):
		log.message, log.crashed = message{}, true
	case l.indent != 4 || !goPlace.MatchString(l.text):
	case log.message.ended || log.message.file == "":
		log.message = message{}
	default:
		log.message.file = "" // The last entry is the likeliest to be the error.
	}
	if frame, trimmed := strings.CutPrefix(l.text, "\t"+pkg.path+"/"); trimmed { // As by -trimpath.
		log.message.locate(path.Join(pkg.folder, frame))
	}
	log.message.addPlaced(l, pkg.folder)
}

// goMarker matches the lines by which Go itself frames a test's output.
var goMarker = regexp.MustCompile(`^(?:=== [A-Z]+ | *--- (?:PASS|FAIL|SKIP): |(?:PASS|FAIL)\n|FAIL\t)`)
