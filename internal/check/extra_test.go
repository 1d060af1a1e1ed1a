package check

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/check/compare"
	"cordon/internal/check/request"
	"cordon/internal/check/settings"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
	"cordon/internal/sandbox/layer"
)

func TestABreachInAnExtraRunGetsOut(t *testing.T) {
	for want, spoil := range map[string]func(*extra){
		"":                            func(*extra) {},
		"its proof is open":           func(e *extra) { e.report.Stages[0].Proof = &report.Proof{State: report.Open} },
		"found in the report":         func(e *extra) { e.report.Stages[0].OutputTail = e.canary.value },
		"found in the name of a test": func(e *extra) { e.trial.names.Cases = []testout.Case{{Name: e.canary.value}} },
	} {
		r := &run{canary: newCanary(), report: &report.Report{Stages: []report.Stage{{Name: report.Test}}}, trial: newTrial("names")}
		r.trial.names = &testout.Names{}
		e := &extra{run: r, title: "the base", plan: &plan{recipe: &ecosystem.Recipe{}}}
		spoil(e)
		result, err := e.assess(nil)
		if (want == "") != (result != nil) || want != "" && (!isBreach(err) || !strings.Contains(err.Error(), want)) {
			t.Errorf("want %q, got %v, %v", want, result, err)
		}
		// No finding turns it into the pull request's fault.
		head := &run{report: &report.Report{}}
		if got := head.overrule(err, "a finding", []string{"x"}, "", nil); isBlame(got) != (want == "") {
			t.Errorf("%q with a finding: %v", want, got)
		}
	}
}

func TestTheDecoyGateNeedsAFullWatch(t *testing.T) {
	full, sign := report.DecoyWatch{State: report.WatchFull}, []report.Decoy{{Path: "/a"}}
	for _, c := range []struct {
		watch   report.DecoyWatch
		signs   []report.Decoy
		outcome error
		want    report.Verdict
	}{
		{full, nil, nil, report.Passed},
		{full, sign, nil, report.Failed},
		{full, sign, errors.New("no test ran"), report.Failed},
		{report.DecoyWatch{State: report.WatchPartial}, nil, nil, report.Inconclusive},
		{report.DecoyWatch{State: report.WatchFull, Dropped: 1}, nil, nil, report.Inconclusive},
	} {
		r := &run{Options: Options{Request: request.Request{Settings: settings.Settings{FailOn: []string{" Decoy"}}}}, report: &report.Report{DecoyWatch: c.watch, Decoys: c.signs}}
		if r.conclude(r.gate(c.outcome)); r.report.Verdict != c.want {
			t.Errorf("%+v: got %s", c, r.report.Verdict)
		}
	}
}

func TestWhichResultsAreKeptAndForHowLong(t *testing.T) {
	for want, c := range map[string]struct {
		layers int
		gap    string
	}{"for good": {1, ""}, "for a day": {1, "no names"}, "never": {2, ""}} {
		sum := &comparing{file: filepath.Join(t.TempDir(), "key"), base: &extra{plan: &plan{recipe: &ecosystem.Recipe{Reuse: &ecosystem.Reuse{}}}}}
		sum.keep(t.Context(), &trial{layers: make([]*layer.Layer, c.layers)}, &compare.Result{Names: testout.Names{Gap: c.gap}}, nil)
		got := "never"
		if kept := compare.Find(sum.file); kept != nil {
			got = map[bool]string{true: "for good", false: "for a day"}[kept.Expires.IsZero()]
		}
		if got != want {
			t.Errorf("%+v is kept %s, want %s", c, got, want)
		}
	}
}
