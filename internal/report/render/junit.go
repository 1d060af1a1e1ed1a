package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// junitMostUnnamed bounds the stand-ins of a file, since the counts are only claimed.
const junitMostUnnamed = 100_000

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int64  `xml:"tests,attr"`
	Failures int64  `xml:"failures,attr"`
	Errors   int64  `xml:"errors,attr"`
	Skipped  int64  `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type junitFile struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suites []*junitSuite `xml:"testsuite"`
	// room is the number of stand-ins that may still be added.
	room int
}

type junitSuite struct {
	junitTotals
	Cases  []junitCase `xml:"testcase"`
	Output string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	File    string       `xml:"file,attr,omitempty"`
	Line    int          `xml:"line,attr,omitempty"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string `xml:"message,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// Jenkins and GitLab attach the file that "[[ATTACHMENT|path]]" names.
var junitCommand = regexp.MustCompile(`\[\[(\w+\|)`)

func junitText(s string) string { return junitCommand.ReplaceAllString(plain.Text(s), "[ [$1") }
func junitLine(s string) string { return junitText(plain.Line(s, 500)) }
func junitTime(ms int64) string { return fmt.Sprintf("%.3f", float64(ms)/1000) }

// JUnit writes the report as JUnit XML, with a suite for each job. A report names
// only failing tests, and most consumers count elements and ignore the totals, so
// each of the other tests gets a numbered stand-in.
func JUnit(w io.Writer, r *report.Report) error {
	f := facts{r}
	file := &junitFile{junitTotals: junitTotals{Name: "cordon", Time: junitTime(r.Durations.Total)}, room: junitMostUnnamed}
	for _, job := range f.Runs() {
		file.addJob(job)
	}
	// The check may have failed although every job passed.
	first := file.Suites[0]
	file.showVerdict(first, file.junitTotals, report.Job{Verdict: r.Verdict, Reason: r.Reason})
	first.Output = junitText(f.digest())
	file.addLeads(f)
	text, err := xml.MarshalIndent(file, "", " ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

// addLeads puts a suite before the others. Its cases are skipped ones, which a test view
// lists without turning red: whether a finding fails the check is for --fail-on to say.
func (file *junitFile) addLeads(f facts) {
	suite := &junitSuite{junitTotals: junitTotals{Name: "cordon findings", Time: junitTime(0)}}
	if advice := f.Advised(); advice != "" && advice != report.Clear {
		file.add(suite, 1, junitCase{Name: "Advice: " + f.Advice().Text, Skipped: &junitDetail{f.Meaning(), junitLine(f.Why())}})
	}
	for _, l := range f.Leads() {
		if l.Alarming() {
			detail := &junitDetail{junitLine(l.line(1, phrase.String)), junitText(l.line(report.MaxCompared, phrase.String))}
			file.add(suite, 1, junitCase{Name: l.Title, Skipped: detail})
		}
	}
	if suite.Tests > 0 {
		file.Suites = append([]*junitSuite{suite}, file.Suites...)
	}
}

func (file *junitFile) addJob(job report.Job) {
	suite := &junitSuite{junitTotals: junitTotals{Name: junitLine(cmp.Or(job.Name, "tests")), Time: junitTime(0)}}
	file.Suites = append(file.Suites, suite)
	if last := lastStage(job); last.Name == report.Test {
		suite.Time = junitTime(last.DurationMS)
	}
	if t := job.Tests; t != nil {
		seen := map[string]int{}
		for _, failure := range t.Failures {
			// Consumers merge the cases that share a name.
			name := cmp.Or(junitLine(failure.Name), "unnamed")
			seen[name]++
			if seen[name] > 1 {
				name = fmt.Sprintf("%s (%d)", name, seen[name])
			}
			first, _, _ := strings.Cut(strings.TrimSpace(failure.Message), "\n")
			file.add(suite, 1, junitCase{Name: name, File: junitLine(failure.File), Line: max(failure.Line, 0), Failure: &junitDetail{junitLine(first), junitText(failure.Message)}})
		}
		file.addUnnamed(suite, max(t.Failed, 0)-len(t.Failures), junitCase{Name: "failed", Failure: &junitDetail{Message: "The stage's log has the name and the cause."}})
		file.addUnnamed(suite, t.Skipped, junitCase{Name: "skipped", Skipped: &junitDetail{}})
		file.addUnnamed(suite, t.Passed, junitCase{Name: "passed"})
	} else if job.Verdict == report.Passed {
		file.add(suite, 1, junitCase{Name: "the test command, which gave no counts that cordon can read"})
	}
	file.showVerdict(suite, suite.junitTotals, job)
}

func (file *junitFile) addUnnamed(suite *junitSuite, n int, like junitCase) {
	n = min(n, 1<<31-1) // So that the totals cannot wrap.
	for i := 1; i <= n; i++ {
		c := like
		file.room--
		if file.room < 0 {
			c.Name = fmt.Sprintf("unnamed %s tests %d to %d", like.Name, i, n)
			file.add(suite, n-i+1, c)
			return
		}
		c.Name = fmt.Sprintf("unnamed %s test %d", like.Name, i)
		file.add(suite, 1, c)
	}
}

// showVerdict adds a case for a verdict that the totals so far do not show.
func (file *junitFile) showVerdict(suite *junitSuite, shown junitTotals, job report.Job) {
	detail := &junitDetail{junitLine(verdictRemark(job.Verdict).Text + ": " + job.Reason), junitText(lastStage(job).OutputTail)}
	switch {
	case job.Verdict == report.Passed:
	case job.Verdict == report.Failed && shown.Failures == 0:
		file.add(suite, 1, junitCase{Name: "cordon check", Failure: detail})
	case job.Verdict != report.Failed && shown.Errors == 0:
		file.add(suite, 1, junitCase{Name: "cordon check", Error: detail})
	}
}

// add adds a case that stands for n tests.
func (file *junitFile) add(suite *junitSuite, n int, c junitCase) {
	c.Class = suite.Name
	suite.Cases = append(suite.Cases, c)
	for _, totals := range []*junitTotals{&file.junitTotals, &suite.junitTotals} {
		totals.Tests += int64(n)
		switch {
		case c.Failure != nil:
			totals.Failures += int64(n)
		case c.Error != nil:
			totals.Errors += int64(n)
		case c.Skipped != nil:
			totals.Skipped += int64(n)
		}
	}
}

// digest is the first screen, as plain lines.
func (f facts) digest() string {
	var out strings.Builder
	line := func(topic, text string) { fmt.Fprintf(&out, "%s: %s\n", topic, plain.Line(text, 1000)) }
	if f.Advised() != "" {
		line("Advice", f.Advice().Text+". "+f.Meaning())
	}
	line("Verdict", verdictRemark(f.Verdict).Text+". "+f.Reason)
	for _, l := range f.Leads() {
		line("Finding", l.line(mostLeadItems, phrase.String))
	}
	for _, found := range f.SuspectDependencies() {
		d := dependencyFacts{found}
		line("Finding", d.ID()+" "+d.How()+": "+d.stateText())
	}
	for _, a := range f.Answers() {
		line(a.Topic, a.Text)
	}
	return out.String()
}
