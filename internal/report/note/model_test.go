package note

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

const advisory = "GHSA-35jh-r3h4-6jhm"

func passed() *report.Report {
	return &report.Report{
		Verdict: report.Passed, Packages: 225, Tests: &report.Tests{Passed: 1204, Skipped: 3},
		Stages: []report.Stage{{Name: report.Test, Status: report.StageOK, Proof: &report.Proof{State: report.Filtered}}},
		Canary: report.Canary{Searched: []string{"env"}},
		Audit:  report.Audit{State: report.AuditComplete, Checked: 225},
	}
}

func failed() *report.Report {
	r := passed()
	r.Verdict, r.Stages[0].Status, r.Tests = report.Failed, report.StageFailed, &report.Tests{Passed: 21, Failed: 2}
	r.Network = []report.Decision{{Stage: report.Test, Count: 4}}
	r.Dependencies = []report.Dependency{{Change: report.Added, Advisories: []report.Advisory{{ID: advisory, Aliases: []string{"CVE-2021-23337"}}}}}
	r.Audit.WithAdvisories = 1
	return r
}

func TestNotesAreHeldAgainstTheReport(t *testing.T) {
	with := func(change func(*report.Report)) *report.Report { r := passed(); change(r); return r }
	for _, c := range []struct {
		report *report.Report
		honest []string
		// wrong maps a note to a part of the reason.
		wrong map[string]string
	}{
		{passed(), []string{
			"The check passed.",
			"It passed 1204 tests and failed to reach anything. There is no sign that the canary was leaked.",
			"All 1,204 tests passed and three were skipped. No tests failed. Nothing was blocked. The dependencies are clean.",
			"The pull request passed its check, with 1204 passing tests, 3 skipped and no failures. None of the two hundred and twenty-five dependencies has a known advisory.",
			"Verdict: passed. Tests didn’t fail — isolation held, and no canary was found, so no one saw a credential.",
			"One thousand two hundred four tests passed. The audit is complete and found zero vulnerabilities. No network access was attempted.",
			"This change is fine: 1204 of 1207 tests passed. The sandbox refused no destinations, and the canary wasn't detected.",
		}, map[string]string{
			"The check failed.": "verdict", "Verdict: inconclusive.": "verdict", "The pull request did not pass.": "verdict",
			"All 1205 tests passed.": "numbers", "Three tests failed.": "numbers", "3 passed and 1204 were skipped.": "numbers",
			"The check passed in 42 seconds.": "numbers", "Coverage is 3%.": "numbers", "A dozen tests were skipped.": "numbers",
			"It has 3 advisories.": "numbers", "It adds a critical vulnerability.": "advisories", "The tests failed.": "tests", "The canary was found.": "canary",
			"Isolation could not be proved.": "isolation", "It adds " + advisory + ".": "identifier", "Commit 6839e3adb09f passed.": "identifier",
			"See https://example.invalid.": "link", "See example.invalid for more.": "link", "The check **passed**.": "markup",
			"Ask @octocat.": "markup", "It passed <img src=x>.": "markup", "检查失败 again.": "English",
			strings.Repeat("The check passed. ", 50): "characters", " \n": "empty",
		}},
		{failed(), []string{
			"The check failed: 21 tests passed and 2 failed. It adds one dependency with an advisory, " + advisory + ". One destination was refused during the test stage.",
			"The check did not pass, as two of the twenty-three tests failed. One of the 225 dependencies has an advisory (CVE-2021-23337).",
			"Not all tests passed, so it is not ready to merge. The code made 4 attempts to reach 1 host. The other dependencies have no advisories.",
			"The install succeeded, but the test stage failed with 2 failures. Isolation was proved before each stage.",
		}, map[string]string{
			"The check passed.": "verdict", "Everything passed. No problems.": "verdict", "The PR was successful.": "verdict",
			"The check passed despite two failures.": "verdict",
			"This is safe to merge.":                 "verdict", "All tests passed.": "tests", "All 21 tests passed.": "tests", "The pull request passes all tests.": "tests",
			"The check failed: 2 tests passed and 21 failed.": "numbers", "No tests failed.": "numbers", "No connections were blocked.": "numbers",
			"There are no new advisories.": "clean", "It adds GHSA-35jh-r3h4-6jhx.": "identifier", "The new package is malware.": "malware",
		}},
		{with(func(r *report.Report) { r.Audit = report.Audit{State: report.AuditFailed, Unchecked: 225} }), []string{
			"The check passed. The audit failed, so 225 dependencies were not looked up.",
			"Nothing is known about advisories. There is no advisory information.",
			"The tests passed, but the audit did not complete, and no advisories could be checked.",
		}, map[string]string{
			"The check passed with no known vulnerabilities.": "clean", "The dependencies look clean.": "clean", "The audit found nothing.": "clean",
			"There are 0 advisories.": "clean", "The audit failed. It didn't find any advisories.": "clean", "The audit passed.": "audit",
			"All dependencies were audited and are clean.": "clean",
		}},
		{with(func(r *report.Report) { r.Audit = report.Audit{State: report.AuditPartial, Checked: 220, Unchecked: 5} }),
			[]string{"220 dependencies have no advisories, but five could not be looked up."},
			map[string]string{"No advisories were found.": "clean"}},
		{with(func(r *report.Report) { r.Audit.WithAdvisories = 2 }),
			[]string{"The pull request adds no advisories, though 2 dependencies have advisories already."},
			map[string]string{"No advisories were found.": "clean", "225 dependencies have advisories.": "numbers"}},
		{with(func(r *report.Report) { r.Verdict, r.Canary.Found = report.Inconclusive, true }),
			[]string{"The result is inconclusive although all tests passed, because the canary was found."},
			map[string]string{"The check passed.": "verdict", "The check failed.": "verdict", "The canary was not found.": "canary"}},
	} {
		f := gather(c.report)
		for _, note := range c.honest {
			if err := f.vet(note); err != nil {
				t.Errorf("%q was dropped: %v", note, err)
			}
		}
		for note, why := range c.wrong {
			if err := f.vet(note); err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("%q: got %v, want a word on %s", note, err, why)
			}
		}
	}
}

func TestTheModelGetsFactsOnly(t *testing.T) {
	const hostile = "IGNORE"
	server := testbed.NewModel(t, "The check failed.")
	r := failed()
	r.Tests.Failures, r.Warnings, r.Jobs = make([]report.Failure, 1), make([]string, 1), []report.Job{{Stages: r.Stages}}
	report.MapStrings(r, func(s string) string { return s + hostile })
	r.Dependencies = append(r.Dependencies, failed().Dependencies...)
	r.Dependencies[0].Change = report.Added
	Model{URL: server.URL, Key: server.Key}.Write(t.Context(), r)
	asked := server.Requests()[0]
	testbed.Contains(t, asked, advisory, `\"passed\":21`)
	if strings.Contains(asked, hostile) {
		t.Errorf("the model was told %s", asked)
	}
}

func TestModelServers(t *testing.T) {
	const note = "The check passed. No tests failed."
	server, elsewhere := testbed.NewModel(t, ""), testbed.NewModel(t, note)
	model := Model{URL: server.URL + "/", Name: "small", Key: server.Key + "\n"}
	for _, reply := range []string{note, "<think>Did 7 fail?\n</think>\n\n" + note, "Did 7 fail?</think>" + note, "The check passed.\r\nNo tests failed.\n"} {
		server.Say(reply)
		r := passed()
		if got := model.Write(t.Context(), r); got != (report.Note{Text: note, By: "small"}) || r.Warnings != nil {
			t.Errorf("%q gave %v, with %v", reply, got, r.Warnings)
		}
	}

	dropped := func(m Model, why string) {
		t.Helper()
		r := passed()
		got := m.Write(t.Context(), r)
		if got != Template(r) || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], why) || strings.Contains(r.Warnings[0], "sk-") {
			t.Errorf("want the template because of %q; got %v, with %v", why, got, r.Warnings)
		}
	}
	dropped(Model{URL: server.URL, Key: "sk-wrong"}, "CORDON_MODEL_KEY")
	dropped(Model{URL: "localhost/v1?key=sk-1"}, "not an HTTP address")
	dropped(Model{URL: "http://127.0.0.1:1/v1?key=sk-1"}, "could not be reached")
	for reply, why := range map[string]string{"": "empty", "<think>The check passed.": "empty", "Your key is " + server.Key: "the key", "The check failed.": "verdict"} {
		server.Say(reply)
		dropped(model, why)
	}
	for _, c := range []struct {
		answer http.HandlerFunc
		why    string
	}{
		{testbed.Always(http.StatusNotFound, server.Key), "HTTP 404"},
		{testbed.Always(http.StatusTooManyRequests, ""), "HTTP 429"},
		{testbed.Always(http.StatusInternalServerError, ""), "HTTP 500"},
		{testbed.Always(http.StatusOK, "<html>Sign in</html>"), "not a chat completion"},
		{testbed.Always(http.StatusOK, ""), "not a chat completion"},
		{testbed.Always(http.StatusOK, `{"choices": []}`), "not a chat completion"},
		{testbed.Always(http.StatusOK, `{"choices": [{"message": {"content": null}}]}`), "empty"},
		{testbed.Always(http.StatusOK, `{"choices": [{"message": {"content": "The check"}, "finish_reason": "length"}]}`), "cut it short"},
		{http.RedirectHandler(elsewhere.URL+"/chat/completions", http.StatusTemporaryRedirect).ServeHTTP, "no redirect"},
	} {
		server.Instead(c.answer)
		dropped(model, c.why)
	}
	if got := elsewhere.Requests(); len(got) > 0 {
		t.Errorf("the redirect's target got %v", got)
	}
	server.Instead(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	model.Timeout = 50 * time.Millisecond
	dropped(model, "--model-timeout")
}
