package ecosystem

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Test runs the tests. Each of its functions may be nil.
type Test struct {
	Command string
	// From says what chose the Command, if not the manager's conventions.
	From string
	// Missing says why there is no Command, in words such as "the manifest has no test script".
	Missing string
	// Omits lists the folders with tests of their own, which Command does not run.
	Omits []string
	// Expand returns a command together with the project's script that it may run.
	Expand func(ctx context.Context, command string) (string, error)
	// Changed reports whether what a test command means differs between the head
	// and an earlier tree, or might if that is nil.
	Changed func(ctx context.Context, before Tree, command string) (bool, error)
	// Reconfigured names the runners' settings that differ from an earlier tree's, outside their own files.
	Reconfigured func(ctx context.Context, before Tree) []string
	// Selective returns how to tell the files that a command can run alone, or nil.
	Selective func(ctx context.Context, command string) *Suites
	// Listers have the runners report every test.
	Listers []func(ctx context.Context, run TestRun) Listing
}

// TestRun is a test stage that is about to start.
type TestRun struct {
	Command string
	// Custom says that the settings chose the command.
	Custom bool
	// Dir is the guest's folder for the files of a Listing.
	Dir string

	// Only, if not nil, has the base names of the test files that need to run.
	Only []string
}

// Listing is what a TestRun needs to name every test.
type Listing struct {
	// Files go in its Dir. If there are any, testout.HookOutput is read from there afterwards.
	Files map[string][]byte
	// Words holds a word to add to each of these variables.
	Words map[string]string
	// Lists holds an entry to put first in each of these variables, with the separator after it.
	Lists map[string]string
	// Path, if not empty, goes first on PATH.
	Path string
	// GoEvents says that the output is that of `go test -json`.
	GoEvents bool
	// Results has patterns, from the project's folder, of the JUnit XML that Runner writes.
	Results []string
	Runner  string
	// Certain says that no test has run if there is none.
	Certain bool
	// Modules and MayShedHook are as in testout.Layout.
	Modules     map[string]string
	MayShedHook bool
}

// Suites tells the files that hold tests and nothing for others.
type Suites struct {
	// Name matches the base name of one, which no runner takes for an option.
	Name *regexp.Regexp
	// Import matches the text by which a file whose path matches Source imports one.
	Import, Source *regexp.Regexp
}

// TestFiles is an ecosystem's conventions for tests. Each pattern is for a base name, and may be nil.
type TestFiles struct {
	Name *regexp.Regexp
	// Folder matches those that hold tests, but for a file that is another ecosystem's Source.
	Folder, Source *regexp.Regexp
	// Inline says that a Source file may hold tests too.
	Inline bool
	// Config matches a runner's settings, which count as tests because they choose
	// them. SharedConfig matches those that a runner reads and that count as code.
	Config, SharedConfig *regexp.Regexp
}

var (
	expectedOutput = regexp.MustCompile(`(?i)\.(?:snap|golden)$`)
	testFolder     = regexp.MustCompile(`(?i)^(?:tests?|testdata)$`)
)

func matches(pattern *regexp.Regexp, name string) bool {
	return pattern != nil && pattern.MatchString(name)
}

// IsRunnerConfig reports whether a file's settings bear on the tests, and whether on nothing else.
func IsRunnerConfig(ecosystems []*Ecosystem, file string) (config, only bool) {
	for _, e := range ecosystems {
		only = only || matches(e.Tests.Config, path.Base(file))
		config = config || only || matches(e.Tests.SharedConfig, path.Base(file))
	}
	return config, only
}

// IsTest reports whether a file belongs to the tests, by the conventions of any of the ecosystems.
func IsTest(ecosystems []*Ecosystem, file string) bool {
	dir, name := path.Split(file)
	folders, language := []*regexp.Regexp{testFolder}, []*Ecosystem(nil)
	for _, e := range ecosystems {
		if matches(e.Tests.Name, name) || matches(e.Tests.Config, name) {
			return true
		} else if matches(e.Tests.Source, name) {
			language = append(language, e)
		}
	}
	if language == nil {
		language = ecosystems
	}
	for _, e := range language {
		folders = append(folders, e.Tests.Folder)
	}
	above := ""
	for folder := range strings.SplitSeq(dir, "/") {
		// In a monorepo, what lies right under packages is a package of that name.
		if above != "packages" && slices.ContainsFunc(folders, func(pattern *regexp.Regexp) bool { return matches(pattern, folder) }) {
			return true
		}
		above = folder
	}
	return expectedOutput.MatchString(name)
}

// IsSource reports whether a file is code in the language of one of the ecosystems.
func IsSource(ecosystems []*Ecosystem, file string) bool {
	return slices.ContainsFunc(ecosystems, func(e *Ecosystem) bool { return matches(e.Tests.Source, path.Base(file)) })
}

// HoldsTests reports whether a file of code may hold tests too.
func HoldsTests(ecosystems []*Ecosystem, file string) bool {
	return slices.ContainsFunc(ecosystems, func(e *Ecosystem) bool { return e.Tests.Inline && matches(e.Tests.Source, path.Base(file)) })
}
