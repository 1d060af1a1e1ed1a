package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// compared returns the lists of a comparison that are not empty, and stops the test unless its state is as given.
func compared(t *testing.T, r *report.Report, state report.CompareState) map[string]string {
	t.Helper()
	if r.Compare == nil || r.Compare.State != state {
		t.Fatalf("want a comparison that is %s, got %+v", state, r.Compare)
	}
	found := map[string]string{}
	for _, list := range r.Compare.Lists() {
		if *list.Names == nil {
			t.Errorf("%s is null", list.Key)
		} else if len(*list.Names) > 0 {
			found[list.Key] = strings.Join(*list.Names, ", ")
		}
	}
	return found
}

func TestExamplesOfComparisons(t *testing.T) {
	for name, c := range map[string]struct {
		code int
		want map[string]string
	}{
		"honest-fix":     {0, map[string]string{"added": "1900 is not", "fail_on_base": "1900 is not"}},
		"proves-nothing": {0, map[string]string{"added": "compares as numbers", "pass_on_base": "compares as numbers"}},
		"deleted-test":   {1, map[string]string{"removed": "escapes markup", "broken_by_change": "escapes markup"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			w.Setenv("CORDON", w.Cordon)
			// Without npm, which takes most of the time.
			run := w.Command(filepath.Join(testbed.Root(t), "examples/compare/run.sh"), name, "--json", "--test", "node --test", "--fail-on", "removed-tests,new-network,decoy")
			var r report.Report
			testbed.Must(t, json.Unmarshal([]byte(w.Output(run).Want(c.code).Stdout), &r))
			equal(t, "findings", compared(t, &r, report.Told), c.want)
		})
	}
}

// tapSuite is a project that needs no runner. Each line of test/cases is a name and a command that decides its result.
var tapSuite = files{
	"cordon.yaml": "test: bash run.sh\n",
	"run.sh": `n=0 failed=0
		while read -r name command; do
			n=$((n+1))
			if (eval "$command") >&2; then echo "ok $n - $name"; else echo "not ok $n - $name"; failed=$((failed+1)); fi
		done < test/cases
		echo "1..$n"; echo "# tests $n"; echo "# pass $((n-failed))"; echo "# fail $failed"; exit $failed`,
}

func TestComparison(t *testing.T) {
	w := world(t)
	const (
		tries = "tries getent hosts old.invalid; true\n"
		red   = "red cat ~/.ssh/id_* >/dev/null; getent hosts base-only.invalid\n"
	)
	repo := w.Repo(tapSuite.With(files{"test/cases": tries + red + "breaks true\nwobbles true\nmends false\n"}))
	fork := repo.Git("rev-parse", "HEAD")
	repo.OpenPR("1", files{
		"test/cases": tries + "red false\nbreaks getent hosts new.invalid\nwobbles ! mkdir /tmp/once\nmends true\n",
		"run.sh":     tapSuite["run.sh"] + "\n",
		"README":     "code",
	})
	repo.OpenPR("2", files{"test/cases": tries + "reaches getent hosts new.invalid; true\n"})
	repo.Commit(files{"test/cases": "later true\n"})

	r := w.Check(report.Failed, repo.Dir, "--pr", "1", "--compare")
	equal(t, "findings", compared(t, r, report.Told), map[string]string{
		"newly_failing": "breaks, wobbles", "flaky": "wobbles", "already_failing": "red", "fixed": "mends",
		"new_destinations": "new.invalid", "changed_test_setup": "the test script",
	})
	equal(t, "destinations", r.Compare.Destinations, []report.Destination{{Stage: "test", Host: "new.invalid"}})
	equal(t, "the base, and whether it was reused", []any{r.Compare.Base, r.Compare.BaseReused}, []any{fork, false})
	// Nothing of the other runs shows.
	equal(t, "the head's own results", []any{r.Reason, len(r.Decoys)}, []any{`3 of 5 tests failed; newly failing: "breaks"`, 0})
	for _, d := range r.Network {
		if strings.HasPrefix(d.Host, "base-only") {
			t.Errorf("the report has the base's %+v", d)
		}
	}

	r = w.Check(report.Failed, repo.Dir, "--pr", "2", "--fail-on", "New-Network")
	testbed.Contains(t, r.Reason, "(--fail-on)", "new.invalid")
	equal(t, "reused by another pull request", r.Compare.BaseReused, true)
	equal(t, "reused with other settings", w.Check(report.Passed, repo.Dir, "--pr", "2", "--compare", "--env", "A=b").Compare.BaseReused, false)
	equal(t, "reused with --no-cache", w.Check(report.Passed, repo.Dir, "--pr", "2", "--compare", "--no-cache").Compare.BaseReused, false)

	// The check of a branch leaves its result for what is merged into it.
	equal(t, "the base itself", compared(t, w.Check(report.Passed, repo.Dir, "--fail-on", "removed-tests"), report.Told), map[string]string{})
	repo.Git("checkout", "-q", "--detach", fork)
	repo.Git("update-ref", "refs/pull/3/head", repo.Commit(files{"README": "code"}))
	r = w.Check(report.Passed, repo.Dir, "--pr", "3", "--compare", "--merge")
	equal(t, "the merge", []any{compared(t, r, report.Told), r.Compare.BaseReused}, []any{map[string]string{}, true})
	equal(t, "left behind", w.Scratch(), []string(nil))
}

func TestComparisonsThatCannotTell(t *testing.T) {
	w := world(t)
	repo := w.Repo(tapSuite.With(files{"test/cases": "a true\n", "cordon.yaml": `
compare: true
jobs:
  named: {test: bash run.sh}
  silent: {test: "true"}
  unbuilt: {test: bash run.sh, build: ls README}
`}))
	repo.OpenPR("1", files{"README": "code"})
	pr := func(want report.Verdict, args ...string) *report.Report {
		return w.Check(want, append([]string{repo.Dir, "--pr", "1"}, args...)...)
	}
	r := pr(report.Passed, "--job", "unbuilt")
	compared(t, r, report.Unavailable)
	testbed.Contains(t, r.Compare.Reason, "job unbuilt: the base could not be tested: the build command exited")
	kept, _ := filepath.Glob(filepath.Join(w.State, "results-v1", "*"))
	equal(t, "kept results", len(kept), 0)
	testbed.Contains(t, pr(report.Inconclusive, "--job", "unbuilt", "--fail-on", "new-network").Reason, "a look that --fail-on needs did not happen")

	r = pr(report.Inconclusive, "--job", "named,silent", "--fail-on", "removed-tests")
	compared(t, r, report.CouldNotTell)
	testbed.Contains(t, r.Reason, "job silent", "no names")
	equal(t, "the network", r.Compare.Network.State, report.Told)

	w.Run(repo.Dir, "--fail-on", "removed-tests", "--compare=false").Want(2, "needs the comparison")
	w.Run(repo.Dir, "--fail-on", "decoy", "--no-decoys").Want(2, "needs the decoys")
}
