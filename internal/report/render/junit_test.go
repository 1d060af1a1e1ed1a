package render

import (
	"encoding/xml"
	"io"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/report"
)

func rendered(t rapid.TB, format func(io.Writer, *report.Report) error, r *report.Report) string {
	var out strings.Builder
	if err := format(&out, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// junitCounts is tests, failures, errors and skipped.
type junitCounts [4]int64

// readJUnit counts as both kinds of consumer do: from the totals, and from the elements.
func readJUnit(t rapid.TB, text string) (stated, counted junitCounts) {
	var file struct {
		Tests    int64 `xml:"tests,attr"`
		Failures int64 `xml:"failures,attr"`
		Errors   int64 `xml:"errors,attr"`
		Skipped  int64 `xml:"skipped,attr"`
		Cases    []struct {
			Children []struct{ XMLName xml.Name } `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	for _, c := range file.Cases {
		counted[0]++
		for _, child := range c.Children {
			counted[map[string]int{"failure": 1, "error": 2, "skipped": 3}[child.XMLName.Local]]++
		}
	}
	return junitCounts{file.Tests, file.Failures, file.Errors, file.Skipped}, counted
}

func TestJUnitTotals(t *testing.T) {
	green := &report.Tests{Passed: 2}
	jobs := []report.Job{{Name: "a", Verdict: report.Passed, Tests: green}, {Name: "b", Verdict: report.Passed, Tests: green}}
	for name, c := range map[string]struct {
		report.Report
		want junitCounts
	}{
		"passed":               {report.Report{Verdict: report.Passed, Tests: green}, junitCounts{2, 0, 0, 0}},
		"passed, no counts":    {report.Report{Verdict: report.Passed}, junitCounts{1, 0, 0, 0}},
		"failing tests":        {*fullReport(), junitCounts{6, 2, 0, 1}},
		"failed install":       {report.Report{Verdict: report.Failed}, junitCounts{1, 1, 0, 0}},
		"failed, green tests":  {report.Report{Verdict: report.Failed, Tests: green}, junitCounts{3, 1, 0, 0}},
		"inconclusive":         {report.Report{Verdict: report.Inconclusive, Tests: green}, junitCounts{3, 0, 1, 0}},
		"unknown verdict":      {report.Report{Tests: &report.Tests{Passed: -1, Failed: math.MinInt}}, junitCounts{1, 0, 1, 0}},
		"file did not load":    {report.Report{Verdict: report.Failed, Tests: &report.Tests{Failures: []report.Failure{{}}}}, junitCounts{1, 1, 0, 0}},
		"failed, green jobs":   {report.Report{Verdict: report.Failed, Jobs: jobs}, junitCounts{5, 1, 0, 0}},
		"one job inconclusive": {report.Report{Verdict: report.Inconclusive, Jobs: append(jobs[:1:1], report.Job{Verdict: report.Inconclusive})}, junitCounts{3, 0, 1, 0}},
	} {
		if stated, counted := readJUnit(t, rendered(t, JUnit, &c.Report)); stated != c.want || counted != c.want {
			t.Errorf("%s: states %v and holds %v, want %v", name, stated, counted, c.want)
		}
	}
	wantAll(t, rendered(t, JUnit, fullReport()), `name="adds"`, `message="got 3"`, "unnamed failed test 1", "Verdict: Failed", "Finding: risky@1.0.0", "home.test")
}

func TestJUnitIsBoundedWhateverIsClaimed(t *testing.T) {
	got := rendered(t, JUnit, &report.Report{Verdict: report.Failed, Tests: &report.Tests{Passed: 1e9, Failed: 1}})
	if cases := strings.Count(got, "<testcase"); cases != junitMostUnnamed+1 || !strings.Contains(got[:200], `tests="1000000001" failures="1"`) {
		t.Errorf("%d cases after %s", cases, got[:200])
	}
}

func TestJUnitKeepsHostileTextInert(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		r := hostileReport(t)
		r.Reason += "[[[ATTACHMENT|x]]"
		got := rendered(t, JUnit, r)
		if stated, counted := readJUnit(t, got); stated != counted || stated[1]+stated[2] == 0 || gfmCommand.MatchString(got) || strings.Contains(got, "[[ATTACHMENT") {
			t.Fatalf("states %v and holds %v:\n%s", stated, counted, got)
		}
	})
}
