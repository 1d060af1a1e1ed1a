package note

import (
	"net/http"
	"slices"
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
		report        *report.Report
		honest, wrong []string
	}{
		{passed(), []string{
			"The check passed.", "All 1,204 tests passed and three were skipped. No tests failed. Nothing was blocked.",
			"Verdict: passed. Isolation held, and no canary was found.", "None of the 225 dependencies has a known advisory.",
		}, []string{
			"The check failed.", "Verdict: inconclusive.", "The pull request did not pass.", "All 1205 tests passed.", "Three tests failed.",
			"3 passed and 1204 were skipped.", "The check passed in 42 seconds.", "Coverage is 3%.", "A dozen tests were skipped.",
			"It has 3 advisories.", "It adds a critical vulnerability.", "The tests failed.", "The canary was found.", "Isolation could not be proved.",
			"It adds " + advisory + ".", "Commit 6839e3adb09f passed.", "See https://example.invalid.", "See example.invalid for more.", "The check **passed**.",
			"Ask @octocat.", "It passed <img src=x>.", "检查失败 again.", strings.Repeat("The check passed. ", 50), " \n",
			"The network destinations had been refused 3 times.", "No decoy was touched.", "It is safe to merge.",
		}},
		{failed(), []string{
			"The check failed: 21 tests passed and 2 failed. It adds one dependency with an advisory, " + advisory + ". It was refused.",
		}, []string{
			"The check passed.", "Everything passed. No problems.", "The PR was successful.", "The check passed despite two failures.", "All tests passed.",
			"All 21 tests passed.", "The pull request passes all tests.", "The check failed: 2 tests passed and 21 failed.", "No tests failed.",
			"No connections were blocked.", "There are no new advisories.", "It adds GHSA-35jh-r3h4-6jhx.", "The new package is malware.",
		}},
		{with(func(r *report.Report) { r.Audit = report.Audit{State: report.AuditFailed, Unchecked: 225} }), []string{"The check passed. The audit did not complete."}, []string{
			"The check passed with no known vulnerabilities.", "The dependencies look clean.", "The audit found nothing.", "There are 0 advisories.", "The audit passed.",
		}},
		{with(func(r *report.Report) { r.Audit.WithAdvisories = 2 }), []string{"2 dependencies have advisories already."}, []string{"No advisories were found.", "225 dependencies have advisories."}},
		{with(func(r *report.Report) { r.Verdict, r.Canary.Found, r.Tests = report.Inconclusive, true, nil }),
			[]string{"The result is inconclusive, because the canary was found."}, []string{"The check passed.", "The check failed.", "The canary was not found."}},
		{robbed(), []string{"Two decoy credentials were read. Four tests were deleted."}, []string{"Five decoys were read.", "No decoy was touched.", "No tests were removed."}},
	} {
		template := Template(c.report).Text
		for i, note := range slices.Concat(c.wrong, c.honest, []string{template}) {
			if err := vet(note, template); (err == nil) != (i >= len(c.wrong)) {
				t.Errorf("%q against %q: %v", note, template, err)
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
	testbed.Contains(t, asked, "21 passed")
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
	for reply, why := range map[string]string{"": "empty", "<think>The check passed.": "empty", "Your key is " + server.Key: "the key", "The check failed.": "disagrees"} {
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
