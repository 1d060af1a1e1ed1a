package compare

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem/node"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

// ran makes a result from words such as "+passes", "!fails@file", "-skipped", "=group", "?unloaded", "cut file", "gap", "narrowed" and "runs".
func ran(text string) *Result {
	r := &Result{}
	for word := range strings.SplitSeq(text, ", ") {
		switch file, cut := strings.CutPrefix(word, "cut "); {
		case word == "":
		case cut:
			r.Names.Cut = append(r.Names.Cut, file)
		case word == "gap":
			r.Names.Gap = "a gap"
		case word == "narrowed":
			r.Narrowed = true
		case word == "runs":
			r.Names.Runs++
		default:
			name, file, _ := strings.Cut(word[1:], "@")
			r.Names.Cases = append(r.Names.Cases, testout.Case{File: file, Name: name, Status: testout.Status(strings.IndexByte("+!-=?", word[0]))})
			r.Failed = r.Failed || word[0] == '!' || word[0] == '?'
		}
	}
	return r
}

// told words the lists that are not empty, and ends in a question mark if cordon could not tell.
func told(c *report.Compare) string {
	Finish(c)
	var lists []string
	for _, list := range c.Lists() {
		if *list.Count > 0 {
			lists = append(lists, list.Key+": "+strings.Join(*list.Names, ", "))
		}
	}
	if c.State != report.Told {
		lists = append(lists, "?")
	}
	return strings.Join(lists, "; ")
}

func changed(paths ...string) Changes {
	var changes []source.Change
	for _, path := range paths {
		changes = append(changes, source.Change{Path: strings.TrimLeft(path, "+-"), Added: path[0] == '+', Deleted: path[0] == '-'})
	}
	return Sort(changes, []source.Entry{{Path: "test/a.js"}, {Path: "test/same.js"}}, ".")
}

func TestHeadAgainstBase(t *testing.T) {
	for _, c := range []struct{ name, base, head, want string }{
		{"nothing", "+a, -b", "-b, +a", ""},
		{
			"everything", "+breaks, !red, !mends, +goes, +pauses, -wakes", "!breaks, !red, +mends, -pauses, +wakes, +new, !bad",
			"newly_failing: bad, breaks; removed: goes; newly_skipped: pauses; fixed: mends; already_failing: red; added: bad, new",
		},
		{"one of two namesakes goes", "+a, !a", "!a", "removed: a; already_failing: a"},
		{"namesakes in two files", "+a@x, +a@y", "+a@x, !a@y", "newly_failing: a (y)"},
		{"files move", "+a@x, +a@y", "+a@v, +a@w", ""},
		{"a test gains subtests", "+T@p", "=T@p, +T/a@p", "added: T/a"},
		{"a suite is skipped", "+s > a, =s", "-s", "newly_skipped: s > a"},
		{"tape skips a test", "+s > a", "-s", "newly_skipped: s > a"},
		{"a parent fails first", "=T@p, +T/a@p", "!T@p", "newly_failing: T; ?"},
		{"a file stops loading", "+a@x, +b@y, +c@y", "?x@x, +b@y", "newly_failing: x; removed: c; ?"},
		{"a file with no known tests stops loading", "+a, +b", "?x.js, +b", "newly_failing: x.js; ?"},
		{"a file never loads", "?x.js, +a", "?x.js, +b", "removed: a; already_failing: x.js; added: b"},
		{"a file loads again", "?x@x", "+a@x", "fixed: a"},
		{"a broken file is deleted", "?test/a.js", "", "removed: test/a.js"},
		{"a file is emptied", "+a", "+test/b.js", "removed: a"},
		{"a test is named after a file of code", "+a, +index.js", "+a", "removed: index.js"},
		{"a panic", "+A@p, +B@p, +C@q", "!A@p, cut p", "newly_failing: A; removed: C; ?"},
		{"a second runner is not reached", "+a, +b, runs, runs", "!a, runs", "newly_failing: a; ?"},
		{"a second runner is dropped", "+a, +b, runs, runs", "+a, runs", "removed: b"},
		{"the head hides its names", "+a", "gap", "?"},
		{"the base has no names", "gap", "+a", "?"},
		{"neither has names", "gap", "gap", "?"},
	} {
		if got := told(New(ran(c.base), ran(c.head), changed("-test/a.js", "test/b.js", "index.js")).Compare); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestMixtures(t *testing.T) {
	for _, c := range []struct{ name, base, head, newTests, oldTests, want string }{
		{"one proves, one does not", "+a", "+a, +b, +c", "+a, !b, +c", "+a", "pass_on_base: c; fail_on_base: b; added: b, c"},
		{"a namesake is added", "+a", "+a, +a", "+a, !a", "+a", "fail_on_base: a; added: a"},
		{"edited to fit", "+a", "+a", "!a", "!a", "broken_by_change: a; edited_fail_on_base: a"},
		{"deleted or skipped to fit", "+a, +b, +c", "-b", "-b", "!a, !b, +c", "broken_by_change: a, b; removed: a, c; newly_skipped: b"},
		{"left to fail", "+a, !b", "!a, +b", "+a, !b", "!a, +b", "newly_failing: a; fixed: b"},
		{"no such import", "+a", "+a, +b", "+a, ?x.js", "+a", "fail_on_base: b; unloadable_on_base: b; added: b"},
		{"no such function", "+A@p", "+A@p, +B@p, +C@q", "?p@p, +C@q", "+A@p", "pass_on_base: C; fail_on_base: B; unloadable_on_base: B; added: B, C"},
		{"mocha gives up", "+a@test/a.js, +b@test/same.js", "+a@test/a.js, +b@test/same.js", "gap", "?Exception, gap", "broken_by_change: a; ?"},
		{"a panic hides the next", "", "+A@p, +B@p", "!A@p, cut p", "", "fail_on_base: A; added: A, B; ?"},
		{"an edited file does not load", "+A@p", "+A@p", "?p@p", "+A@p", "?"},
		{"edited tests give no names", "+a", "+a", "gap", "+a", "?"},
		{"an unchanged file is spared", "+a@test/a.js, +b@test/same.js", "+a@test/a.js, +b@test/same.js", "!a@test/a.js, narrowed", "+a@test/a.js, narrowed", "edited_fail_on_base: a"},
		{"an unchanged file is lost", "+a@test/a.js, +b@test/same.js", "+a@test/a.js, +b@test/same.js", "+a@test/a.js, +b@test/same.js", "+a@test/a.js", "?"},
		{"a changed file is never spared", "+a@test/a.js", "+a@test/a.js", "+a@test/a.js", "narrowed", "?"},
		{"tests made by the code", "+a", "+a, +b", "+a", "+a, +b", "added: b; ?"},
		{"tests among the code", "+a@index.js", "+a@index.js", "+a@index.js", "+a@index.js", "?"},
	} {
		sum := New(ran(c.base), ran(c.head), changed("index.js", "test/a.js"))
		sum.ReadNewTests(ran(c.newTests))
		sum.ReadOldTests(ran(c.oldTests))
		sum.CompleteMixtures()
		if got := told(sum.Compare); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestMixturesThatNeedNoRun(t *testing.T) {
	for _, c := range []struct {
		changes          Changes
		head, want       string
		newRuns, oldRuns bool
	}{
		{changes: changed("index.js"), head: "+a"},
		{changes: changed("index.js"), head: "+a, +b", want: "added: b; ?"},
		{changes: changed("index.js"), want: "removed: a; ?"},
		{changes: Sort([]source.Change{{Path: "index.js"}}, nil, "."), head: "+a", want: "?"},
		{changes: changed("test/a.js"), head: "+b", want: "removed: a; pass_on_base: b; added: b"},
		{changes: changed("index.js", "+test/b.js"), head: "+a", newRuns: true},
		{changes: changed("index.js", "-test/b.js"), head: "+a", oldRuns: true},
	} {
		sum := New(ran("+a"), ran(c.head), c.changes)
		sum.CompleteMixtures()
		if got := told(sum.Compare); got != c.want || c.changes.NeedsNewTests() != c.newRuns || c.changes.NeedsOldTests() != c.oldRuns {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestFlaky(t *testing.T) {
	sum := New(ran("+a, +b, !c"), ran("!a, !b, !c"), changed())
	sum.ReadRerun(ran("+a, !b, +c"))
	if got, want := told(sum.Compare), "newly_failing: a, b; flaky: a; already_failing: c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDestinations(t *testing.T) {
	base := &Result{Destinations: []report.Destination{{Stage: "test", Host: "old.test"}}}
	head := &Result{Destinations: []report.Destination{{Stage: "build", Host: "old.test"}, {Stage: "build", Host: "new.test"}, {Stage: "test", Host: "new.test"}}}
	sum := New(base, head, changed())
	if got := told(sum.Compare); got != "new_destinations: new.test" || !cmp.Equal(sum.Destinations, head.Destinations[1:]) {
		t.Errorf("got %q, %v", got, sum.Destinations)
	}
	base.Dropped = true
	if got := told(New(base, head, changed()).Compare); got != "?" {
		t.Errorf("with the base's dropped: got %q", got)
	}
}

func TestJobsJoin(t *testing.T) {
	one := func() *report.Compare { return New(ran("+a"), ran(""), changed()).Compare }
	none := func() *report.Compare { return report.NewCompare(report.Unavailable, "why") }
	if got := told(Join(Join(nil, "x", one()), "y", one())); got != "removed: x: a, y: a" {
		t.Errorf("got %q", got)
	}
	for want, sum := range map[report.CompareState]*report.Compare{
		report.CouldNotTell: Join(Join(Join(nil, "x", one()), "y", none()), "z", none()),
		report.Unavailable:  Join(Join(nil, "y", none()), "z", none()),
	} {
		if Finish(sum); sum.State != want || !strings.HasSuffix(sum.Reason, ": why") {
			t.Errorf("got %s (%s), want %s", sum.State, sum.Reason, want)
		}
	}
}

func TestManyTestsAreCountedAndBounded(t *testing.T) {
	base, head := &Result{}, &Result{}
	for i := range 50_000 {
		base.Names.Cases = append(base.Names.Cases, testout.Case{File: fmt.Sprint("old", i), Name: "moves"}, testout.Case{Name: fmt.Sprint("s > ", i)})
		head.Names.Cases = append(head.Names.Cases, testout.Case{File: fmt.Sprint("new", i), Name: "moves"})
	}
	c := New(base, head, changed()).Compare
	if Finish(c); c.Counts != (report.CompareCounts{Removed: 50_000}) || len(c.Removed) != report.MaxCompared {
		t.Errorf("%+v, and %d listed", c.Counts, len(c.Removed))
	}
}

func TestIsTest(t *testing.T) {
	for file, want := range map[string]bool{
		"test.js": true, "latest.js": false, "src/a.spec.tsx": true, "openapi.spec.json": false, "a_test.go": true, "a.go": false,
		"Tests/helper.js": true, "contest/a.js": false, "spec/a.js": true, "spec/a.go": false, "a/testdata/x": true,
		"src/__snapshots__/a.snap": true, "packages/test/index.js": false, "packages/a/test/b.js": true,
		"jest.config.js": true, "vitest.e2e.config.ts": true, "vite.config.ts": false, "package.json": false,
		"e2e/app/index.js": false, "e2e/app/test/a.js": true,
	} {
		if IsTest(file, "e2e/app") != want {
			t.Errorf("%s: want %v", file, want)
		}
	}
}

func TestADamagedOrOldResultIsNotFound(t *testing.T) {
	file, want := filepath.Join(t.TempDir(), "results", "key"), ran("+a@x, !b, cut x, runs")
	if err := Keep(file, want); err != nil || !cmp.Equal(want, Find(file)) {
		t.Fatalf("%v: %+v", err, Find(file))
	}
	content, _ := os.ReadFile(file)
	content[len(content)-6]++ // In the checksum.
	if err := os.WriteFile(file, content, 0o600); err != nil || Find(file) != nil {
		t.Errorf("found a damaged result (%v)", err)
	}
	for left, found := range map[time.Duration]bool{time.Hour: true, -time.Hour: false} {
		if err := Keep(file, &Result{Expires: time.Now().Add(left)}); err != nil || (Find(file) != nil) != found {
			t.Errorf("with %v left: %v, and found is not %v", left, err, found)
		}
	}
}

// tree holds the content of files by their paths.
type tree map[string]string

func (t tree) Files() (files []source.Entry) {
	for path := range t {
		files = append(files, source.Entry{Path: path})
	}
	return files
}

func (t tree) WritePart(_ context.Context, w io.Writer, paths map[string]bool) (err error) {
	for path := range paths {
		_, err = io.WriteString(w, t[path])
	}
	return err
}

func TestOnlyAChangeThatReachesNoOtherTestFileIsNarrowed(t *testing.T) {
	plain := tree{"test/b.test.ts": "import './a'", "vitest.config.ts": "include: ['*.test.ts']"}
	for _, c := range []struct {
		files   tree
		changes Changes
		want    []string
	}{
		{plain, changed("index.js", "test/a.test.ts", "-c.spec.js"), []string{"a.test.ts", "c.spec.js"}},
		{plain, changed("test/a.test.ts", "test/helper.ts"), nil},
		{plain, changed("test/a.test.ts", "vitest.config.ts"), nil},
		{plain, changed("test/--watch.test.ts"), nil},
		{tree{"test/b.test.ts": "import './a.test'"}, changed("test/a.test.ts"), nil},
	} {
		if got := c.changes.Narrow(t.Context(), c.files, node.Suites); !cmp.Equal(got, c.want) {
			t.Errorf("%v in %v: got %q, want %q", c.changes.Tests, c.files, got, c.want)
		}
	}
}
