package testout

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// junitCase is a testcase element, as Ant defined it and Surefire, pytest and others have extended it.
type junitCase struct {
	Name  string `xml:"name,attr"`
	Class string `xml:"classname,attr"`
	File  string `xml:"file,attr"`
	Line  string `xml:"line,attr"`
	// Surefire's flakyFailure is for a test that passed in the end.
	Failures []junitProblem `xml:"failure"`
	Errors   []junitProblem `xml:"error"`
	Skipped  *struct{}      `xml:"skipped"`
	// Status is how CTest and GoogleTest tell of a test that did not run.
	Status string `xml:"status,attr"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// MaxJUnit bounds one file of results.
const MaxJUnit = 256 << 20

// ReadJUnit adds a file of JUnit XML, which runner has written. One that is cut short is a run with no end.
// locate returns the repository's file for one that a runner names, or for a class, or nothing.
func (r *Reader) ReadJUnit(runner string, content io.Reader, locate func(fileOrClass string) string) {
	// Files are no second tries of each other, so they are all one run.
	if r.junit == nil {
		r.junit = r.reported.begin(runner)
		if r.junit == nil {
			return
		}
		r.reported.end(r.junit, 0)
	}
	utf8 := transform.NewReader(io.LimitReader(content, MaxJUnit), unicode.BOMOverride(transform.Nop))
	decoder := xml.NewDecoder(utf8)
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf") {
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	for suiteFile, suites := "", 0; ; {
		token, err := decoder.Token()
		start, _ := token.(xml.StartElement)
		var c junitCase
		switch start.Name.Local {
		case "testsuites", "testsuite":
			suites++
			if i := slices.IndexFunc(start.Attr, func(a xml.Attr) bool { return a.Name.Local == "file" }); i >= 0 {
				suiteFile = start.Attr[i].Value
			}
		case "testcase":
			err = decoder.DecodeElement(&c, &start)
			if err == nil {
				r.reported.add(r.junit, c.test(cmp.Or(locate(strings.TrimPrefix(cmp.Or(c.File, suiteFile), r.root)), locate(c.Class))))
			}
		}
		if err != nil {
			if !errors.Is(err, io.EOF) || suites == 0 {
				r.junit.ended = 0
			}
			return
		}
	}
}

func (c junitCase) test(file string) test {
	name := c.Name
	if c.Class != "" && c.Class != c.Name {
		name = c.Class + " > " + c.Name
	}
	t := test{Case: Case{File: file, Name: clip(name, maxName)}, named: true, counts: counts{passed: 1}}
	switch problems := slices.Concat(c.Failures, c.Errors); {
	case len(problems) > 0:
		m := new(message)
		for text := range strings.Lines(cmp.Or(problems[0].Message, problems[0].Text)) {
			m.add(newLine(strings.TrimSpace(text)))
		}
		m.file, m.line = file, numberAfter(problems[0].Text, path.Base(file)+":")
		if m.line == 0 {
			m.line, _, _ = cutNumber(c.Line)
		}
		t.Status, t.counts, t.failure = Failed, counts{failed: 1}, &failure{t.Name, m}
	case c.Skipped != nil || slices.Contains([]string{"notrun", "disabled", "skipped"}, c.Status):
		t.Status, t.counts = Skipped, counts{skipped: 1}
	}
	return t
}
