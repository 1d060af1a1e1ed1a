package testbed

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cordon/internal/report"
)

// Advise runs `cordon check --json`, and fails the test unless the advice, the exit code and the kinds of the findings
// above info are as given, in words such as "review 0 removed-tests". Each text must be in the reason, a finding, a failure or the counts, as in 3/1/0.
func (w *World) Advise(want string, args []string, texts ...string) *report.Report {
	w.T.Helper()
	result := w.Run(append([]string{"--json"}, args...)...)
	var r report.Report
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
		w.T.Fatalf("exit code %d: %s", result.Code, result.Stderr)
	}
	words, said := []string{string(r.Advice), strconv.Itoa(result.Code)}, r.Reason
	for _, f := range r.Findings {
		if f.Level != report.LevelInfo {
			words = append(words, string(f.Kind))
		}
		said += "\n" + f.Message + " " + f.File
	}
	if t := r.Tests; t != nil {
		said += fmt.Sprintf("\n%d/%d/%d", t.Passed, t.Failed, t.Skipped)
		for _, f := range t.Failures {
			said += fmt.Sprintf("\n%s at %s: %s", f.Name, report.Place(f.File, f.Line), f.Message)
		}
	}
	if got := strings.Join(slices.Compact(words), " "); got != want {
		w.T.Errorf("got %q, want %q\n%s\n%s", got, want, said, result.Stdout)
	}
	Contains(w.T, said, texts...)
	return &r
}

// A PullRequest is a change, with what Advise is to find.
type PullRequest struct {
	Files Files
	Want  string
	Says  []string
}

// Review opens each pull request on a repository's main, and checks it in a test of its own. They share the kept base.
func (w *World) Review(repo *Repo, pulls map[string]PullRequest, args ...string) {
	for i, name := range slices.Sorted(maps.Keys(pulls)) {
		number, pull := strconv.Itoa(100+i), pulls[name]
		w.T.Run(name, func(t *testing.T) {
			repo.OpenPR(number, pull.Files)
			own := *w
			own.T = t
			own.Advise(pull.Want, append([]string{repo.Dir, "--pr", number}, args...), pull.Says...)
		})
	}
}
