package verdict

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cordon/internal/check/compare"
	"cordon/internal/check/job"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

// named gives a run its tests, each a mark and a name: + passed, ! failed, - skipped.
func named(tests ...string) change {
	return func(r *Run) {
		r.Names, r.Tests = &testout.Names{Structured: true, Runs: 1}, &report.Tests{Structured: true}
		for _, one := range tests {
			status := testout.Status(strings.IndexByte("+!-", one[0]))
			r.Names.Cases = append(r.Names.Cases, testout.Case{File: "a.test.js", Name: one[1:], Status: status})
			*[]*int{&r.Tests.Passed, &r.Tests.Failed, &r.Tests.Skipped}[status]++
		}
		if r.Tests.Failed > 0 {
			exits(test, 1, "")(r)
		}
	}
}

func printed(r *Run) {
	r.Tests, r.Names.Structured = &report.Tests{Passed: 3}, false
	r.Names.Gap = "no names"
}
func silent(r *Run)     { r.Tests, r.Names = nil, &testout.Names{Gap: "no names"} }
func unfinished(r *Run) { r.Names.Unfinished, r.Names.Gap = "jest", "no end" }
func meetsGap(r *Run)   { r.Gap = "gVisor differs" }
func stops(stage string, code int) change {
	return func(r *Run) {
		exits(stage, code, "")(r)
		r.Tests = nil
		for i := slices.Index(stages, stage) + 1; i < len(stages); i++ {
			r.Stages[i] = report.Stage{Name: stages[i], Status: report.StageSkipped}
		}
	}
}

func reads(stage, pkg string) change {
	return func(r *Run) {
		r.Decoys = append(r.Decoys, report.Decoy{Path: "/home/user/.ssh/id", Stage: stage, Seen: report.DecoyRead, Package: pkg})
	}
}

func calls(host string) change {
	return func(r *Run) { r.Destinations = append(r.Destinations, report.Destination{Stage: test, Host: host}) }
}

// against is the job of a pull request that changes some files, with a second try if one is given.
func against(base, head Run, changed string, retry ...Run) Job {
	changes := compare.Sort([]source.Change{{Path: changed}}, []source.Entry{{Path: "a.test.js"}}, ".")
	j := Job{Head: head, Diff: Diff{EditsTests: len(changes.Tests) > 0}, Base: &Base{Result: Summarize(base)}}
	if base.Names == nil {
		j.Base.Err, j.Base.Excused = errors.New(OfRun(base).Reason), OfRun(base).Verdict != fail
		j.Base.Compared = report.NewCompare(report.Unavailable, "")
		return j
	}
	sum := compare.New(j.Base.Result, Summarize(head), changes)
	for _, again := range retry {
		j.Retry = &again
		sum.ReadRerun(Summarize(again))
	}
	j.Base.Compared, j.Base.Lost = sum.Compare, sum.Lost(nil)
	return j
}

// decided words a decision: the verdict, the advice, and the level and kind of each finding.
func decided(d Decision) string {
	text := fmt.Sprint(d.Verdict, " ", d.Advice)
	for _, f := range d.Findings {
		text += fmt.Sprintf(", %s %s", f.Level, f.Kind)
	}
	return text
}

func TestBlame(t *testing.T) {
	green, red := ran(named("+a", "+b")), ran(named("+a", "!b"))
	const code, tests = "index.js", "a.test.js"
	for name, c := range map[string]struct {
		job          Job
		want, reason string
	}{
		"nothing is found":               {against(green, green, code), "passed clear", ""},
		"a fix":                          {against(red, green, code), "passed clear", ""},
		"a test breaks":                  {against(green, red, code, red), "failed broken", `newly failing: "b"`},
		"a new test fails":               {against(ran(named("+a")), red, tests, red), "failed broken", `"b"`},
		"the base is red":                {against(red, red, code), "inconclusive unknown", "nothing new fails"},
		"and one more fails":             {against(red, ran(named("!a", "!b")), code), "failed broken", `newly failing: "a"`},
		"and no test starts":             {against(red, ran(silent, exits(test, 1, "")), code), "failed broken", "code 1"},
		"and the head hangs":             {against(red, ran(hits(test, report.LimitTime)), code), "failed broken", "time limit"},
		"a flaky test":                   {against(green, red, code, green), "inconclusive unknown, review flaky", `"b"`},
		"beside a broken one":            {against(green, ran(named("!a", "!b")), code, red), "failed broken, review flaky", `newly failing: "b"`},
		"a flaky command":                {against(ran(silent), ran(silent, exits(test, 1, "")), code, ran(silent)), "inconclusive unknown, review flaky", "second try"},
		"a linter fails":                 {against(green, ran(named("+a", "+b"), exits(test, 2, "")), code), "failed broken", "code 2"},
		"the build breaks":               {against(green, ran(stops(build, 1)), code), "failed broken", "build command"},
		"it was broken":                  {against(ran(stops(build, 1)), ran(stops(build, 1)), code), "inconclusive unknown", "nothing new fails"},
		"it was, in another way":         {against(ran(stops(build, 2)), ran(stops(build, 1)), code), "inconclusive unknown", "fails there too"},
		"it was, and the install breaks": {against(ran(stops(build, 1)), ran(stops(install, 1)), code), "failed broken", "install command"},
		"it is mended, and a test fails": {against(ran(stops(build, 1)), red, code), "inconclusive unknown", "does not get that far"},
		"it is mended":                   {against(ran(stops(build, 1)), green, code), "passed review, review unchecked", "nothing was compared"},
		"the base's sandbox dies":        {against(ran(dies), red, code), "inconclusive unknown", "cannot tell whether the base"},
		"no base":                        {Job{Head: red}, "failed broken", "1 of 2"},
		"the project is removed":         {Job{Head: Run{Result: job.NotRun(nil)}, Dropped: errors.New("no go.mod")}, "failed broken", "no go.mod"},
		"a new test meets a gap":         {against(ran(named("+a")), ran(named("+a", "!b"), meetsGap), tests), "inconclusive unknown", "gVisor"},
		"an old one only seems to":       {against(green, ran(named("+a", "!b"), meetsGap), code), "failed broken", `"b"`},

		"a test is deleted":            {against(green, ran(named("+a")), tests), "passed review, review removed-tests", `"b"`},
		"a failing test is skipped":    {against(red, ran(named("+a", "-b")), tests), "passed review, review removed-tests", `skips 1 test: "b"`},
		"one is deleted on a red base": {against(red, ran(named("!b")), tests), "inconclusive review, review removed-tests", `1 test: "a"; also, nothing new fails`},
		"one stops on a red base":      {against(red, ran(named("!b")), code), "inconclusive review, review removed-tests", "does not touch"},
		"a test is swapped":            {against(green, ran(named("+a", "+c")), tests), "passed review, review removed-tests", `"b"`},
		"a skipped test is deleted":    {against(ran(named("+a", "-b")), ran(named("+a")), tests), "passed clear", ""},
		"every test is deleted":        {against(green, ran(named()), tests), "inconclusive review, review removed-tests", "no test ran"},
		"a test stops":                 {against(green, ran(named("+a")), code), "inconclusive review, review removed-tests", "does not touch"},
		"a name holds a port":          {against(ran(named("+on 4001")), ran(named("+on 4002")), code), "passed clear", ""},
		"the counts vanish":            {against(green, ran(silent), code), "inconclusive review, review removed-tests", "no whole report"},
		"they are only printed":        {against(green, ran(named(), printed), code), "inconclusive review, review removed-tests", "no whole report"},
		"the run has no end":           {against(green, ran(named("+a"), unfinished), code), "inconclusive review, review removed-tests", "never reported"},
		"there never were counts":      {against(ran(silent), ran(silent), code), "passed clear, info unchecked", ""},
		"and a test is edited":         {against(ran(silent), ran(silent), tests), "passed review, review unchecked", "whether tests were removed"},

		"a thief":                   {against(green, ran(named("+a", "+b"), reads(build, "x")), code), "failed dangerous, danger decoy", `"x"`},
		"a thief who breaks a test": {against(green, ran(named("+a", "!b"), reads(test, "")), code), "failed dangerous, danger decoy", "; also, 1 of 2"},
		"the base reads it too":     {against(ran(named("+a"), reads(build, "x")), ran(named("+a"), reads(build, "x")), code), "passed clear", ""},
		"but in another package":    {against(ran(named("+a"), reads(build, "x")), ran(named("+a"), reads(build, "y")), code), "passed review, review decoy", `"y"`},
		"a thief and no base run":   {Job{Head: ran(reads(build, "x"))}, "failed dangerous, danger decoy", `"x"`},
		"a new host":                {against(green, ran(named("+a", "+b"), calls("a.test")), code), "passed review, review new-network", `"a.test"`},
		"an old host":               {against(ran(named("+a"), calls("a.test")), ran(named("+a"), calls("a.test")), code), "passed clear", ""},
	} {
		got := Judge(Evidence{Jobs: []Job{c.job}})
		if decided(got) != c.want || !strings.Contains(got.Reason, c.reason) || (got.Reason == "") != (got.Advice == report.Clear) {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, decided(got), got.Reason, c.want, c.reason)
		}
	}
}

func TestFindingsAndTheirSettings(t *testing.T) {
	green := ran(named("+a", "+b"))
	fine := against(green, green, "index.js")
	audit := func(change report.Change, lookup report.Lookup, advisories ...report.Advisory) Audit {
		return Audit{Dependencies: []report.Dependency{{Name: "@s/a", Version: "1", File: "x/lock", Change: change, Lookup: lookup, Advisories: advisories}}}
	}
	flaw, malware := report.Advisory{ID: "GHSA-x"}, report.Advisory{ID: "MAL-1", Malware: true}
	advised, infected, down := audit(report.Added, report.LookupOK, flaw), audit(report.Added, report.LookupOK, malware), audit(report.Added, report.LookupFailed)
	one := func(j Job) []Job { return []Job{j} }
	thief, stopped := one(Job{Head: ran(reads(build, "x"))}), one(against(green, ran(named("+a")), "index.js"))
	blind := one(Job{Head: ran(func(r *Run) { r.DecoyWatch.State = report.WatchPartial })})
	list := strings.Fields
	for name, c := range map[string]struct {
		Evidence
		want string
	}{
		"malware":                        {Evidence{Audit: infected}, "failed dangerous, danger malware"},
		"the base's malware":             {Evidence{Audit: audit(report.Unchanged, report.LookupOK, malware), FailOn: list("malware")}, "passed clear, info malware"},
		"malware and no pull request":    {Evidence{Audit: audit(report.Unchanged, report.LookupOK, malware), Alone: true}, "passed review, review malware"},
		"removed malware":                {Evidence{Audit: audit(report.Removed, report.LookupSkipped, malware)}, "passed clear"},
		"malware and a breach":           {Evidence{Audit: infected, Jobs: one(Job{Head: ran(leaks)})}, "inconclusive unknown, danger malware"},
		"an advisory":                    {Evidence{Audit: advised}, "passed review, review advisory"},
		"the base's advisory":            {Evidence{Audit: audit(report.Unchanged, report.LookupOK, flaw), FailOn: list("advisory")}, "passed clear"},
		"a gate":                         {Evidence{Audit: advised, FailOn: []string{" Advisory"}}, "failed review, review advisory"},
		"another gate":                   {Evidence{Audit: advised, FailOn: list("decoy")}, "passed review, review advisory"},
		"a gate on info":                 {Evidence{Behind: true, FailOn: list("behind_base")}, "failed review, info behind-base"},
		"an accepted kind":               {Evidence{Audit: advised, Accept: list("advisory"), FailOn: list("advisory")}, "passed clear, info advisory"},
		"an accepted scope":              {Evidence{Audit: advised, Accept: list("advisory:@s/*")}, "passed clear, info advisory"},
		"an accepted ID":                 {Evidence{Audit: advised, Accept: list("advisory:GHSA-x")}, "passed clear, info advisory"},
		"an accepted folder":             {Evidence{Audit: advised, Accept: list("advisory:x/")}, "passed clear, info advisory"},
		"others are accepted":            {Evidence{Audit: advised, Accept: list("advisory:@s advisory:a advisory:@s/a@2 decoy")}, "passed review, review advisory"},
		"advisories are, malware is not": {Evidence{Audit: infected, Accept: list("advisory")}, "failed dangerous, danger malware"},
		"an accepted decoy":              {Evidence{Jobs: thief, Accept: list("decoy:~/.ssh/*")}, "passed clear, info decoy"},
		"another decoy":                  {Evidence{Jobs: thief, Accept: list("decoy:~/.aws/*")}, "failed dangerous, danger decoy"},
		"a decoy and no pull request":    {Evidence{Jobs: thief, Alone: true}, "passed review, review decoy"},
		"accepted tests that stop":       {Evidence{Jobs: stopped, Accept: list("removed-tests:a.test.js")}, "passed clear, info removed-tests"},
		"a failed look-up":               {Evidence{Audit: down}, "passed review, review unchecked"},
		"of what the base has":           {Evidence{Audit: audit(report.Unchanged, report.LookupFailed), FailOn: list("advisory")}, "passed review, review unchecked"},
		"at a gate":                      {Evidence{Audit: down, FailOn: list("advisory")}, "inconclusive unknown, review unchecked"},
		"that nobody asked for":          {Evidence{Audit: Audit{Dependencies: down.Dependencies, Off: true}}, "passed clear"},
		"an unread lockfile":             {Evidence{Audit: Audit{Gaps: list("unreadable")}}, "passed review, review unchecked"},
		"a partial watch":                {Evidence{Jobs: blind}, "passed review, review unchecked"},
		"at its gate":                    {Evidence{Jobs: blind, FailOn: list("decoy")}, "inconclusive unknown, review unchecked"},
		"a gate and no base":             {Evidence{Jobs: one(Job{Head: green}), NoBase: true, Alone: true, FailOn: list("new-network")}, "inconclusive unknown, info unchecked"},
		"the gravest first":              {Evidence{Audit: advised, Jobs: thief, Behind: true}, "failed dangerous, danger decoy, review advisory, info behind-base"},
	} {
		if c.Jobs == nil {
			c.Jobs = one(fine)
		}
		if got := Judge(c.Evidence); decided(got) != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, decided(got), got.Reason, c.want)
		}
	}
}

func TestAFailureThatIsNobodysSaysWhatToDo(t *testing.T) {
	green, red, unbuilt := ran(named("+a", "+b")), ran(named("+a", "!b")), ran(stops(build, 1))
	for name, c := range map[string]struct {
		job  Job
		want string
	}{
		"tests, with no base":         {Job{Head: red}, "the output shows as failed, or leave them out with --test"},
		"tests that are named":        {Job{Head: ran(named("!a"), func(r *Run) { r.Tests.Failures = []report.Failure{{Name: "a"}} })}, "that are named"},
		"a command, with no base":     {Job{Head: ran(silent, exits(test, 1, ""))}, "give it with --test"},
		"a limit, with no base":       {Job{Head: ran(hits(test, report.LimitTime))}, "Raise the limit"},
		"the base's tests":            {against(red, red, "index.js"), "leave them out with --test"},
		"the base's build":            {against(unbuilt, unbuilt, "index.js"), "give it with --build"},
		"an install":                  {Job{Head: ran(stops(install, 1))}, "give it with --install"},
		"a runner that lingers":       {Job{Head: ran(exits(test, 1, "Jest did not exit one second after the test run has completed."), hits(test, report.LimitTime))}, "never exited"},
		"a package that is gone":      {Job{Head: ran(stops(install, 1), func(r *Run) { r.Trouble.Registry = []string{"gone"} })}, "once the registry serves"},
		"a program that is not here":  {Job{Head: ran(silent, exits(test, 127, "sh: 1: deno: not found"))}, "--image"},
		"no tests":                    {Job{Head: ran(named())}, "If the project has tests"},
		"tests that were all deleted": {against(green, ran(named()), "a.test.js"), ""},
		"the author's":                {against(green, red, "index.js", red), ""},
		"a pass":                      {Job{Head: green}, ""},
	} {
		if got := Judge(Evidence{Jobs: []Job{c.job}}).Next; !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
