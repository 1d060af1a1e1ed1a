package compare

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
)

// Lost is a test that ran on the base, and is removed or skipped on the head.
type Lost struct {
	// File is the one that holds it, or its folder, or is empty.
	Name, File string
	Skipped    bool
	// Silent says that the pull request does not touch that file.
	Silent bool
}

// Lost lists them. read returns the base's text of a file, or nothing.
func (c *Comparison) Lost(read func(file string) string) (all []Lost) {
	// Names may hold a port or a time. Where no file was touched and as many came as went, those are the same tests.
	gained := map[key]int{}
	for _, s := range c.slots {
		gained[c.family(s.is)] += s.added
	}
	files := c.testFiles(read)
	for _, s := range c.slots {
		if s.removed+s.skipped == 0 {
			continue
		}
		file, touched := files.holding(s.was)
		removed := s.removed
		if !touched {
			family := c.family(s.was)
			spare := gained[family]
			take(&removed, &spare)
			gained[family] = spare
		}
		for i := range removed + s.skipped {
			all = append(all, Lost{Name: s.was.name, File: file, Skipped: i >= removed, Silent: !touched})
		}
	}
	return all
}

// family is the file of a test or, where runners name only a folder, its outermost test.
func (c *Comparison) family(k key) key {
	if k.file != "" && !c.changes.base(k.file) {
		return key{k.file, outermost(k.name)}
	}
	return key{file: k.file}
}

func outermost(name string) string {
	name, _, _ = strings.Cut(name, "/")
	name, _, _ = strings.Cut(name, " > ")
	return name
}

// maxRead bounds the edited files that are searched for a test's name.
const maxRead = 200

// editedTests is what the pull request does to the base's test files.
type editedTests struct {
	Changes
	// words has, for a folder and a word, an edited or deleted file there that held it.
	words func() map[key]string
	// fixtures has the base names of the deleted files, which a test may be named after.
	fixtures []string
	edited   int
	// unread says that some of the files were not searched.
	unread bool
}

var word = regexp.MustCompile(`[\pL\pN_]+`)

func (c *Comparison) testFiles(read func(file string) string) editedTests {
	edited := slices.DeleteFunc(slices.Clone(c.changes.Tests), func(change source.Change) bool {
		config, _ := ecosystem.IsRunnerConfig(catalog.All, change.Path)
		return change.Added || config
	})
	e := editedTests{Changes: c.changes, edited: len(edited)}
	// Some languages keep tests among the code.
	for _, change := range c.changes.Code {
		if !change.Added && ecosystem.HoldsTests(catalog.All, change.Path) {
			edited = append(edited, change)
		}
	}
	e.unread = len(edited) > maxRead
	edited = edited[:min(len(edited), maxRead)]
	for _, change := range edited {
		if name := strings.TrimSuffix(path.Base(change.Path), path.Ext(change.Path)); change.Deleted && name != "" {
			e.fixtures = append(e.fixtures, name)
		}
	}
	e.words = sync.OnceValue(func() map[key]string {
		words := map[key]string{}
		for _, change := range edited {
			for _, w := range word.FindAllString(read(change.Path), -1) {
				words[key{path.Dir(change.Path), w}], words[key{name: w}] = change.Path, change.Path
			}
		}
		return words
	})
	return e
}

// holding returns the file of a test, as far as that is known, and whether the pull request touches it.
func (e editedTests) holding(k key) (file string, touched bool) {
	fromFixture := slices.ContainsFunc(e.fixtures, func(name string) bool { return strings.Contains(k.name, name) })
	if e.base(k.file) {
		return k.file, !e.leaves(k.file) || fromFixture
	}
	if leaf := k.name[strings.LastIndexByte(k.name, ':')+1:]; k.file != "" && !e.folder(k.file) && word.FindString(leaf) == leaf {
		// The runner names a program, and the test is a function of that name.
		file = e.words()[key{name: leaf}]
		return file, file != "" || e.unread
	} else if !e.folder(k.file) {
		return "", e.edited > 0
	}
	if file := e.words()[key{k.file, outermost(k.name)}]; file != "" {
		return file, true
	}
	return k.file, fromFixture || e.unread
}
