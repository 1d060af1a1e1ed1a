package check

import (
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/check/compare"
	"cordon/internal/check/job"
	"cordon/internal/check/verdict"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

func passingRun() verdict.Run {
	result := job.NotRun(nil)
	*result.Stage(report.Test) = report.Stage{Name: report.Test, Status: report.StageOK, ExitCode: new(0), Proof: &report.Proof{State: report.Filtered}}
	result.Names = &testout.Names{}
	return verdict.Run{Result: result}
}

func TestABreachInAnExtraRunGetsOut(t *testing.T) {
	canary := job.NewCanary()
	for want, spoil := range map[string]func(*job.Result){
		"":                            func(*job.Result) {},
		"its proof is open":           func(r *job.Result) { r.Stages[0].Proof = &report.Proof{State: report.Open} },
		"found in the report":         func(r *job.Result) { r.Stages[0].OutputTail = canary.Value },
		"found in the name of a test": func(r *job.Result) { r.Names.Cases = []testout.Case{{Name: canary.Value}} },
	} {
		e := &extra{title: "the base", run: passingRun()}
		spoil(e.run.Result)
		canary.SearchResult(e.run.Result)
		result, err := e.assess()
		if (want == "") != (result != nil) || want != "" && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v, %v", want, result, err)
		}
		// No finding turns it into the pull request's fault.
		head := passingRun()
		head.Decoys = []report.Decoy{{Path: "/a"}}
		got := verdict.Judge(verdict.Evidence{
			Jobs: []verdict.Job{{Head: head, Others: []verdict.Other{{Title: e.title, Result: e.run.Result}}}},
		})
		if (got.Verdict == report.Failed) != (want == "") || got.Breach != (want != "") || !strings.Contains(got.Reason, want) {
			t.Errorf("%q with a finding: %+v", want, got)
		}
	}
}

func TestWhichResultsAreKeptAndForHowLong(t *testing.T) {
	for want, c := range map[string]struct {
		updated bool
		gap     string
	}{"for good": {false, ""}, "for a day": {false, "no names"}, "never": {true, ""}} {
		x := &comparison{cacheFile: filepath.Join(t.TempDir(), "key"), base: &extra{plan: &job.Plan{Recipe: &ecosystem.Recipe{Reuse: &ecosystem.Reuse{}}}}}
		run := passingRun()
		run.Updated = c.updated
		x.keep(t.Context(), run, &compare.Result{Names: testout.Names{Gap: c.gap}})
		got := "never"
		if kept := compare.Find(x.cacheFile); kept != nil {
			got = map[bool]string{true: "for good", false: "for a day"}[kept.Expires.IsZero()]
		}
		if got != want {
			t.Errorf("%+v is kept %s, want %s", c, got, want)
		}
	}
}
