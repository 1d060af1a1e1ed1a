package verdict

import (
	"errors"
	"strings"
	"testing"

	"cordon/internal/check/job"
	"cordon/internal/check/settings"
	"cordon/internal/report"
)

const (
	pass, fail, doubt    = report.Passed, report.Failed, report.Inconclusive
	install, build, test = report.Install, report.Build, report.Test
)

type change func(*Run)

// ran is a run whose three tests passed, with some changes.
func ran(changes ...change) Run {
	r := Run{Result: job.NotRun(nil), Settings: settings.Defaults()}
	for i := range r.Stages {
		r.Stages[i].Status, r.Stages[i].ExitCode, r.Stages[i].Proof = report.StageOK, new(0), &report.Proof{State: report.Filtered}
	}
	r.Tests = &report.Tests{Passed: 3}
	for _, change := range changes {
		change(&r)
	}
	return r
}

func exits(stage string, code int, output string) change {
	return func(r *Run) {
		s := r.Stage(stage)
		s.Status, s.ExitCode, s.OutputTail = report.StageFailed, &code, output
	}
}

func hits(stage string, limit report.Limit) change {
	return func(r *Run) {
		s := r.Stage(stage)
		s.Status, s.ExitCode, s.Limit = report.StageFailed, nil, limit
	}
}

func counts(passed, failed int, errors ...string) change {
	return func(r *Run) {
		r.Tests = &report.Tests{Passed: passed, Failed: failed}
		for _, name := range errors {
			r.Tests.Failures = append(r.Tests.Failures, report.Failure{Name: name})
		}
	}
}

func proof(state report.ProofState) change {
	return func(r *Run) { r.Stage(build).Proof = &report.Proof{State: state, Detail: "why"} }
}

func asks(d report.Decision) change { return func(r *Run) { r.Network = append(r.Network, d) } }
func trouble(t job.Trouble) change  { return func(r *Run) { r.Trouble = t } }
func script(s Script) change        { return func(r *Run) { r.Script = s } }
func noCounts(r *Run)               { r.Tests = nil }
func leaks(r *Run)                  { r.Canary = report.Canary{Found: true, Where: "a file"} }
func dies(r *Run)                   { r.Err = errors.New("the sandbox died") }
func oneFails(r *Run)               { exits(test, 1, "")(r); counts(2, 1)(r) }

func want(t *testing.T, name string, got Outcome, verdict report.Verdict, reason string) {
	t.Helper()
	if got.Verdict != verdict || !strings.Contains(got.Reason, reason) || (got.Reason == "") != (verdict == pass) {
		t.Errorf("%s: got %s (%s), want %s (%s)", name, got.Verdict, got.Reason, verdict, reason)
	}
}

func TestOneRun(t *testing.T) {
	const noTags, noTool = "fatal: No names found, cannot describe anything", "sh: 1: cmake: not found"
	waiting := trouble(job.Trouble{Unanswered: []string{"ms"}})
	for name, c := range map[string]struct {
		run     Run
		verdict report.Verdict
		reason  string
	}{
		"tests pass":                      {ran(), pass, ""},
		"nothing ran":                     {Run{Result: job.NotRun(nil)}, doubt, "nothing was run"},
		"tests pass with no proof":        {ran(func(r *Run) { r.Stage(test).Proof = nil }), doubt, "nothing was run"},
		"a test fails":                    {ran(oneFails), fail, "1 of 3 tests failed"},
		"and the exit code hides it":      {ran(counts(2, 1)), fail, "1 of 3 tests failed"},
		"a file does not load":            {ran(counts(2, 0, "a.js")), fail, "reported an error in a.js"},
		"the only file does not load":     {ran(counts(0, 0, "a.js")), doubt, "reported errors"},
		"and the command says so":         {ran(counts(0, 0, "a.js"), exits(test, 1, "")), fail, "exited with code 1"},
		"no tests":                        {ran(counts(0, 0)), doubt, "no test ran"},
		"no tests, which is an error":     {ran(counts(0, 0), exits(test, 1, "")), doubt, "no test ran"},
		"tests pass, the command fails":   {ran(exits(test, 2, "")), fail, "exited with code 2"},
		"no counts":                       {ran(noCounts), pass, ""},
		"no counts and a new script":      {ran(noCounts, script(Script{Changed: true})), doubt, "changed the test script"},
		"no counts and no base":           {ran(noCounts, script(Script{Changed: true, NoBase: true})), doubt, "there is no base"},
		"no counts and no comparison":     {ran(noCounts, script(Script{Err: errors.New("x")})), doubt, "could not be compared"},
		"counts and a new script":         {ran(script(Script{Changed: true})), pass, ""},
		"a module that is left out":       {ran(script(Script{Omitted: errors.New("sub did not run")})), doubt, "sub did not run"},
		"a summary from a new script":     {ran(named(), printed, script(Script{Changed: true})), doubt, "no runner reported"},
		"a summary from the old script":   {ran(named(), printed), pass, ""},
		"a run with no end":               {ran(named("+a"), unfinished), doubt, "jest began and never reported its end"},
		"a run with no end, which fails":  {ran(named(), unfinished, exits(test, 1, "")), fail, "exited with code 1"},
		"no test runner":                  {ran(noCounts, exits(test, 127, noTool)), doubt, "needs cmake"},
		"a test prints that there's none": {ran(noCounts, exits(test, 1, noTool)), fail, "exited with code 1"},
		"the build fails":                 {ran(exits(build, 2, "")), fail, "the build command exited with code 2"},
		"for want of a tool":              {ran(exits(build, 2, noTool)), doubt, "the build stage needs cmake"},
		"for want of a header":            {ran(exits(build, 1, "a.c:1:10: fatal error: ffi.h: No such file or directory\n    1 | #include <ffi.h>")), doubt, "system library ffi.h"},
		"of the project's own":            {ran(exits(build, 1, "a.c:1:10: fatal error: own.h: No such file or directory\n    1 | #include \"own.h\"")), fail, "code 1"},
		"for want of a library":           {ran(oneFails, exits(test, 1, "ImportError: libGL.so.1: cannot open shared object file")), doubt, "system library libGL.so.1"},
		"for want of tags":                {ran(exits(build, 2, noTags)), doubt, "history: true"},
		"though it had them":              {ran(exits(build, 2, noTags), func(r *Run) { r.Settings.History = new(true) }), fail, "code 2"},
		"out of memory":                   {ran(hits(test, report.LimitMemory)), fail, "the memory limit of 4096 MiB"},
		"too large":                       {ran(hits(install, report.LimitDisk), func(r *Run) { r.TooLarge = true }), fail, "do not fit within the disk limit"},
		"out of time, with a slow mirror": {ran(hits(install, report.LimitTime), waiting), doubt, "had not answered for ms"},
		"out of disk, with a slow mirror": {ran(hits(install, report.LimitDisk), waiting), fail, "the disk limit"},
		"the registry failed earlier":     {ran(oneFails, trouble(job.Trouble{Registry: []string{"got 503"}})), doubt, "got 503 (1 of 3 tests failed)"},
		"but nothing missed it":           {ran(trouble(job.Trouble{Registry: []string{"got 503"}})), pass, ""},
		"the host's disk is full":         {ran(oneFails, trouble(job.Trouble{FullDisk: "/x"})), doubt, "the disk of /x is full"},
		"a service died":                  {ran(oneFails, trouble(job.Trouble{DeadServices: []string{"db exited"}})), doubt, "db exited"},
		"a known gap":                     {ran(oneFails, trouble(job.Trouble{Known: "no gcc"})), doubt, "no gcc"},
		"which excuses no limit":          {ran(hits(test, report.LimitTime), trouble(job.Trouble{Known: "no gcc"})), fail, "the time limit"},
		"an allowed host is down":         {ran(oneFails, asks(report.Decision{Host: "a.test", Allowed: true, Unreachable: true})), doubt, "could not reach a.test"},
		"the install was refused a host":  {ran(exits(install, 1, ""), asks(report.Decision{Stage: install, Host: "a.test"})), doubt, "list it under allow"},
		"the build was, and went on":      {ran(oneFails, asks(report.Decision{Stage: build, Host: "a.test"})), fail, "went on without a.test"},
		"a test was":                      {ran(oneFails, asks(report.Decision{Stage: test, Host: "a.test"})), fail, "1 of 3 tests failed"},
		"the sandbox died":                {ran(oneFails, dies), doubt, "the sandbox died"},
		"an open proof":                   {ran(proof(report.Open)), doubt, "its proof is open: why"},
		"a dead link":                     {ran(proof(report.ProofInconclusive)), doubt, "its proof is inconclusive"},
		"the canary, in a pass":           {ran(leaks), doubt, "found in a file"},
		"the canary, in a failure":        {ran(oneFails, leaks), doubt, "found in a file"},
	} {
		want(t, name, OfRun(c.run), c.verdict, c.reason)
	}
}

func TestSeveralJobs(t *testing.T) {
	for name, c := range map[string]struct {
		runs     []Run
		missing  []string
		deciding int
		verdict  report.Verdict
		reason   string
	}{
		"none":                        {nil, nil, 0, doubt, "nothing was run"},
		"all pass":                    {[]Run{ran(), ran()}, nil, 0, pass, ""},
		"a doubt beats a pass":        {[]Run{ran(), ran(dies)}, nil, 1, doubt, "job b: the sandbox died"},
		"a failure beats a doubt":     {[]Run{ran(dies), ran(oneFails), ran(oneFails)}, nil, 1, fail, "job b: 1 of 3"},
		"a breach beats a failure":    {[]Run{ran(oneFails), ran(proof(report.Open))}, nil, 1, doubt, "job b: the build stage"},
		"a dead link does not":        {[]Run{ran(oneFails), ran(proof(report.ProofInconclusive))}, nil, 0, fail, "job a"},
		"a pass without a folder":     {[]Run{ran()}, []string{"x is missing"}, 0, doubt, "list it under omit (the rest passed)"},
		"a failure without a folder":  {[]Run{ran(oneFails)}, []string{"x is missing"}, 0, doubt, "omit (1 of 3 tests failed)"},
		"the canary without a folder": {[]Run{ran(leaks)}, []string{"x is missing"}, 0, doubt, "the canary"},
	} {
		evidence := Evidence{Missing: c.missing}
		for i, run := range c.runs {
			evidence.Jobs = append(evidence.Jobs, Job{Name: "abc"[i : i+1], Head: run})
		}
		got := Judge(evidence)
		if want(t, name, got.Outcome, c.verdict, c.reason); got.Deciding != c.deciding || len(got.Jobs) != len(c.runs) {
			t.Errorf("%s: job %d of %d decided", name, got.Deciding, len(got.Jobs))
		}
	}
}

func TestAFailureForWantOfTrust(t *testing.T) {
	without := func(keys ...string) change { return func(r *Run) { r.Withheld.Keys = keys } }
	registry := func(r *Run) { r.Withheld.Registries = []string{"the registry a.test"} }
	refused := func(stage string) change { return asks(report.Decision{Stage: stage, Host: "a.test"}) }
	for name, c := range map[string]struct {
		run     Run
		verdict report.Verdict
	}{
		"an image that was not needed":  {ran(without("image")), pass},
		"an image":                      {ran(without("image"), oneFails), doubt},
		"a host of the install":         {ran(without("allow"), refused(install), oneFails), doubt},
		"a host that nothing asked for": {ran(without("allow"), oneFails), fail},
		"a host of the build":           {ran(without("allow_build"), refused(build), oneFails), doubt},
		"a host of the tests":           {ran(without("allow", "allow_build"), refused(test), oneFails), fail},
		"a registry, in the install":    {ran(registry, exits(install, 1, "")), doubt},
		"a registry, after the install": {ran(registry, oneFails), fail},
	} {
		c.run.Withheld.Flag = "--trust o/r"
		got := Judge(Evidence{Jobs: []Job{{Head: c.run}}})
		if got.Verdict != c.verdict || strings.Contains(got.Reason, "--trust o/r") != (c.verdict == doubt) {
			t.Errorf("%s: got %s (%s)", name, got.Verdict, got.Reason)
		}
	}
}
