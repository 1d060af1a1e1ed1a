package job

import (
	"cmp"
	"context"
	"io"
	"path"
	"strconv"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// listening is how one try of the tests is read.
type listening struct {
	*testout.Reader
	run      *run
	goEvents bool
	// hookOutput is the guest's file in which runners report, or is empty.
	hookOutput string
	// results has the patterns of the JUnit XML that runner writes.
	results []string
	runner  string
	// certain says that the command writes such files if it runs any test.
	certain bool
}

// listen gives the test step what its runners need to report every test.
func (x *run) listen(ctx context.Context, step *step) *listening {
	folder := path.Join(ecosystem.ToolDir, "results-"+strconv.Itoa(x.try))
	run := ecosystem.TestRun{Command: step.Command, Custom: x.Settings.Test != nil, Dir: folder, Only: x.Only}
	l, layout := &listening{run: x}, testout.Layout{Root: sandbox.Workspace}
	step.env = plain.Merge(step.env)
	value := func(name string) string { return cmp.Or(step.env[name], x.Image.Env[name]) }
	for _, list := range x.Recipe.Test.Listers {
		listing := list(ctx, run)
		if listing.Files != nil {
			if x.sandbox.WriteFiles(ctx, folder, listing.Files) != nil {
				continue
			}
			l.hookOutput = path.Join(folder, testout.HookOutput)
		}
		for name, word := range listing.Words {
			if value(name) != word {
				step.env[name] = strings.TrimSpace(value(name) + " " + word)
			}
		}
		for name, entry := range listing.Lists {
			step.env[name] = strings.TrimSuffix(entry+value(name), entry[len(entry)-1:])
		}
		l.results, l.runner = append(l.results, listing.Results...), cmp.Or(l.runner, listing.Runner)
		l.certain = l.certain || listing.Certain
		if listing.Path != "" {
			step.env["PATH"] = listing.Path + ":" + value("PATH")
		}
		l.goEvents = l.goEvents || listing.GoEvents
		layout.Modules, layout.MayShedHook = plain.Merge(layout.Modules, listing.Modules), layout.MayShedHook || listing.MayShedHook
	}
	if own := x.Settings.Results; len(own) > 0 {
		l.results, l.runner, l.hookOutput, l.certain = own, "JUnit XML", "", true
	}
	l.clearResults(ctx)
	l.Reader = testout.New(layout)
	return l
}

// readTests gives the result what the runners have said. whole says that the command ran to its end.
func (x *run) readTests(ctx context.Context, l *listening, whole, succeeded bool) {
	if l.hookOutput != "" {
		x.readHook(ctx, l)
	}
	l.readResults(ctx)
	tests, names := l.End(succeeded)
	if l.certain && succeeded && (tests == nil || !tests.Structured) {
		x.warn("The test command wrote no results to %s.", report.List(l.results))
		tests, names = &report.Tests{Failures: []report.Failure{}, Runners: []string{l.runner}, Structured: true}, testout.Names{Structured: true}
	}
	x.result.Tests = tests
	if whole {
		x.result.Names = &names
	}
	if tests == nil {
		return
	}
	for i := range tests.Failures {
		f := &tests.Failures[i]
		f.File = x.inCommit(f.File)
		if f.File == "" {
			f.Line = 0
		}
	}
}

// inCommit returns the path of a file that a runner has named, or nothing if the commit has none such.
func (x *run) inCommit(file string) string {
	for _, candidate := range []string{path.Clean(file), path.Join(x.Settings.Workdir, file)} {
		if file != "" && x.Commit.Has(candidate) {
			return candidate
		}
	}
	return ""
}

// readHook fails without a word, since the text is then read instead.
func (x *run) readHook(ctx context.Context, l *listening) {
	content, w := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		l.ReadHook(io.LimitReader(content, testout.MaxHookOutput))
		_, _ = io.Copy(io.Discard, content)
	})
	_, _ = x.sandbox.Exec(ctx, sandbox.Command{
		Args:   []string{"head", "-c", strconv.Itoa(testout.MaxHookOutput), l.hookOutput},
		Output: w, Errors: io.Discard, Timeout: minTransfer,
	})
	_ = w.Close()
	reading.Wait()
}
