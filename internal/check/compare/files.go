package compare

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// IsTest reports whether a file belongs to the tests, by the usual conventions. The folders that lead to workdir say nothing.
func IsTest(file, workdir string) bool {
	return ecosystem.IsTest(catalog.All, strings.TrimPrefix(file, workdir+"/"))
}

// Changes is how the files of two commits differ.
type Changes struct {
	// Tests and Code hold the files that differ.
	Tests, Code []source.Change
	// Separable says that either commit has a file that IsTest.
	Separable bool

	workdir string
	changed map[string]source.Change
	// base and folder report whether the base has such a one.
	base, folder func(path string) bool
}

// Sort tells the tests among some changes from the code. files are those of the base.
func Sort(changes []source.Change, files []source.Entry, workdir string) Changes {
	c := Changes{workdir: workdir, changed: map[string]source.Change{}}
	for _, change := range changes {
		c.changed[change.Path] = change
		if IsTest(change.Path, workdir) {
			c.Tests = append(c.Tests, change)
		} else {
			c.Code = append(c.Code, change)
		}
	}
	c.Separable = len(c.Tests) > 0 || slices.ContainsFunc(files, func(e source.Entry) bool { return IsTest(e.Path, workdir) })
	search := func(name string) (int, bool) {
		return slices.BinarySearchFunc(files, name, func(e source.Entry, p string) int { return strings.Compare(e.Path, p) })
	}
	c.base = func(file string) bool {
		_, found := search(file)
		return found
	}
	c.folder = func(dir string) bool {
		i, _ := search(dir + "/")
		return dir == "." || i < len(files) && strings.HasPrefix(files[i].Path, dir+"/")
	}
	return c
}

// leaves reports whether both commits have a file, alike.
func (c Changes) leaves(file string) bool {
	_, changed := c.changed[file]
	return !changed && c.base(file)
}

// of returns the change to a file as a runner names it, which is zero if there is none.
func (c Changes) of(file string) source.Change {
	return cmp.Or(c.changed[file], c.changed[path.Join(c.workdir, file)])
}

func (c Changes) editsTest(file string) bool {
	change := c.of(file)
	return change.Path != "" && !change.Added && !change.Deleted && IsTest(change.Path, c.workdir)
}

// Configs lists the runners' config files among the changes.
func (c Changes) Configs() (files []string) {
	for _, change := range slices.Concat(c.Tests, c.Code) {
		if config, _ := ecosystem.IsRunnerConfig(catalog.All, change.Path); config {
			files = append(files, change.Path)
		}
	}
	return files
}

// NeedsNewTests reports whether the base's code with the head's tests is a run of its own that could show something.
func (c Changes) NeedsNewTests() bool {
	return len(c.Code) > 0 && slices.ContainsFunc(c.Tests, func(change source.Change) bool { return !change.Deleted })
}

// NeedsOldTests is the same for the head's code with the base's tests.
func (c Changes) NeedsOldTests() bool {
	return len(c.Code) > 0 && slices.ContainsFunc(c.Tests, func(change source.Change) bool { return !change.Added })
}

// CompleteMixtures answers the questions that needed no run, and casts doubt on all if tests lie among the code.
func (c *Comparison) CompleteMixtures() {
	notNeeded := func(doubt bool, reason string) report.ComparePart {
		if doubt {
			return part("tests and code cannot be separated: the tests differ, yet " + reason)
		} else if c.Tests.State != report.Told {
			return c.Tests
		}
		return report.ComparePart{State: report.NotNeeded, Reason: reason}
	}
	switch {
	case len(c.changes.Code) == 0 && len(c.changes.Tests) > 0:
		// The base's code is the head's.
		c.ReadNewTests(c.head.Result)
		c.OldTests = notNeeded(false, "only test files changed")
		return
	case !c.changes.NeedsNewTests():
		c.NewTests = notNeeded(len(c.Added) > 0, "no test file was added or edited")
	}
	if !c.changes.NeedsOldTests() {
		c.OldTests = notNeeded(len(c.Removed)+len(c.NewlySkipped) > 0, "no test file was edited or deleted")
	}
	doubt := ""
	if !c.changes.Separable && len(c.changes.Code) > 0 {
		doubt = "no file is named like a test"
	}
	for _, one := range slices.Concat(c.base.Names.Cases, c.head.Names.Cases) {
		if _, changed := c.changes.changed[one.File]; changed && one.Status != testout.Unloaded && doubt == "" && !IsTest(one.File, c.changes.workdir) {
			doubt = one.File + " holds tests, and is not named like a test"
		}
	}
	if doubt != "" {
		c.NewTests = part("tests and code cannot be separated: " + doubt)
		c.OldTests = c.NewTests
	}
}

// Untested lists the files of source code that changed, if no test file did.
func (c Changes) Untested() (files []string) {
	for _, change := range c.Code {
		config, _ := ecosystem.IsRunnerConfig(catalog.All, change.Path)
		if len(c.Tests) == 0 && !config && !change.Deleted && plain.Within(change.Path, c.workdir) && ecosystem.IsSource(catalog.All, change.Path) && !ecosystem.HoldsTests(catalog.All, change.Path) {
			files = append(files, change.Path)
		}
	}
	return files
}
