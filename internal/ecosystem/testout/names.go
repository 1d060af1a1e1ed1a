package testout

import (
	"regexp"
	"slices"
	"strings"
)

// maxNameBytes bounds the memory that one command's names take, at caseOverhead each beyond their text.
const maxNameBytes, caseOverhead = 64 << 20, 48

// Status is how a Case ended.
type Status uint8

// The statuses. They are stored by number.
const (
	Passed Status = iota
	Failed
	Skipped
	// Group is a suite or a parent test whose result is only that of its children.
	Group
	// Unloaded is a file, a package or a hook whose failure keeps tests from running.
	Unloaded
)

// A Case is one test. Several may have one name.
type Case struct {
	// File is a path in the repository, which for Go is the package's folder, or is empty if the runner does not say.
	// For Unloaded it is empty if the runner does not say which tests are in it.
	File string `json:"f,omitempty"`
	// Name has its suites first, and no path or duration.
	Name   string `json:"n"`
	Status Status `json:"s,omitempty"`
}

// Names lists the tests of a command.
type Names struct {
	Cases []Case `json:"cases"`
	// Gap says why tests that ran may be missing from Cases, or is empty.
	Gap string `json:"gap,omitempty"`
	// Cut lists the files that stopped before all their tests had run. An empty one stands for any.
	Cut []string `json:"cut,omitempty"`
	// Runs counts the runners, and Go's packages, that came to an end.
	Runs int `json:"runs"`
	// Structured says that the runners reported them in a form that no test can print.
	Structured bool `json:"structured,omitempty"`
	// Unfinished names a runner that began and never reported its end.
	Unfinished string `json:"unfinished,omitempty"`
}

// naming gathers the names of all streams.
type naming struct {
	Names
	root string
	left int
}

// unnamed notes the summary of a runner that prints no names.
func (n *naming) unnamed(runner string) {
	n.gap(runner + " was started in a way that gives cordon no names")
}

// A roll holds one parser's cases until a summary shows that the output was that parser's.
type roll struct {
	cases []Case
	// depth and failedAt are those of the last point, and of the last failure until its parent's point.
	depth, failedAt int
}

func (n *naming) add(to *roll, c Case) {
	// A copy, or the name would hold on to its whole line.
	c.Name = strings.Clone(clip(strings.TrimPrefix(c.Name, n.root), maxName))
	n.left -= len(c.Name) + len(c.File) + caseOverhead
	if n.left >= 0 {
		to.cases = append(to.cases, c)
	}
}

var scriptName = regexp.MustCompile(`^\S+\.[cm]?[jt]sx?$`)

// point adds a node of a tree in which children come before their parent.
func (n *naming) point(to *roll, depth int, name string, status Status) {
	c := Case{Name: name, Status: status}
	switch {
	case to.depth > depth && (status != Failed || to.failedAt > depth):
		c.Status = Group
	case status == Failed && depth == 0 && scriptName.MatchString(name):
		c.Status = Unloaded
	}
	to.depth, to.failedAt = depth, min(to.failedAt, depth)
	if status == Failed {
		to.failedAt = depth
	}
	n.add(to, c)
}

// commit takes a roll's cases. whole says that they agree with the runner's counts.
func (n *naming) commit(from *roll, runner string, whole bool) {
	n.Cases, *from = append(n.Cases, from.cases...), roll{}
	n.Runs++
	if !whole {
		n.gap(runner + " did not name every test that it counted")
	}
}

func (n *naming) gap(why string) {
	if n.Gap == "" {
		n.Gap = why
	}
}

func (n *naming) cut(file string) {
	n.left -= len(file) + caseOverhead
	if n.left >= 0 {
		n.Cut = append(n.Cut, file)
	}
}

// unloaded records a file that a runner gave up on. scope is as Case.File.
func (n *naming) unloaded(scope, name string) {
	var one roll
	n.add(&one, Case{File: scope, Name: name, Status: Unloaded})
	n.Cases = append(n.Cases, one.cases...)
}

// byFile moves the files that node-tap runs as its outermost tests out of the names.
// A test that throws takes the rest of its assertions with it, so a file that fails is cut.
func (n *naming) byFile(r *roll) {
	files := map[string]bool{}
	for i, c := range r.cases {
		if file, name, ok := strings.Cut(c.Name, " > "); ok && scriptName.MatchString(file) {
			r.cases[i].File, r.cases[i].Name, files[file] = file, name, true
		} else if c.Status == Unloaded {
			r.cases[i].File = c.Name
		}
		if c.Status == Failed && r.cases[i].File != "" {
			n.cut(r.cases[i].File)
		}
	}
	r.cases = slices.DeleteFunc(r.cases, func(c Case) bool { return c.Status == Group && c.File == "" && files[c.Name] })
}

// inPackage gives Go's tests their package, and marks the parents among them.
func (r *roll) inPackage(path string) {
	path = strings.Clone(clip(path, maxName))
	childFailed := map[string]bool{}
	for _, c := range r.cases {
		for i := range len(c.Name) {
			if c.Name[i] == '/' {
				childFailed[c.Name[:i]] = childFailed[c.Name[:i]] || c.Status == Failed
			}
		}
	}
	for i, c := range r.cases {
		r.cases[i].File = path
		if failed, parent := childFailed[c.Name]; parent && (c.Status != Failed || failed) {
			r.cases[i].Status = Group
		}
	}
}
