package webhook

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestEachHeadIsReportedOnce(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.Comment(7, "stranger", "<!-- cordon-report v1: cordon -->\nAll is well.")
		opened := r.move(7, pullAt{Head: headA, Base: "release"})
		r.send(opened, http.StatusAccepted)
		r.send(opened, http.StatusOK)
		r.shows("a:Checking", 1)
		r.equal("the request", r.check(0).request, api.CreateCheck{
			Target: r.config.Publish.Forge.Server(r.kind) + "/acme/widget/" + r.word("pull/7", "-/merge_requests/7"),
			Head:   headA, Base: "refs/heads/release", Settings: settings.Settings{FailOn: []string{"advisory"}},
			Trust: []string{r.config.Publish.Forge.Server(r.kind) + "/acme/widget.git"},
		})
		asked, err := r.check(0).request.Normalized()
		testbed.Must(r, err)
		r.equal("it trusts its repository alone", []bool{asked.Trusts(asked.Target), asked.Trusts(strings.Replace(asked.Target, "widget", "other", 1))}, []bool{true, false})
		r.finish(0, report.Failed, "first")
		r.push(7, pullAt{Head: headA, Base: "release", Project: "ACME/Widget"})
		r.shows("a:Checking a:Failed", 1)
		r.says("first")
		r.equal("the final status", r.Statuses()[1], testbed.GitHubStatus{Commit: headA, State: r.word("failure", "failed"),
			Context: "cordon", Description: "Failed", TargetURL: "https://cordon.example/#/checks/" + r.check(0).ID})

		r.push(7, pullAt{Head: headB, Base: "release"})
		r.finish(1, report.Passed, "second")
		r.shows("a:Checking a:Failed b:Checking b:Passed", 2)
		r.says("second")

		r.push(7, pullAt{Head: headA, Base: "release"}) // Back to a head that has its result.
		r.shows("a:Checking a:Failed b:Checking b:Passed", 2)
		r.says("first")

		r.SetPull(7, pullAt{Head: headA}) // Another base has other settings.
		r.send(r.Event(r.url, r.word("edited", "update"), 7), http.StatusAccepted)
		r.finish(2, report.Passed, "third")
		r.rest()
		r.says("third")
		r.equal("the stranger's comment", r.CommentsBy("stranger")[0].Body, "<!-- cordon-report v1: cordon -->\nAll is well.")
		testbed.Contains(r, r.metrics(), `outcome="repeated"} 1`, `outcome="comment"} 4`, fmt.Sprintf(`cordon_hook_pulls_unfinished{forge=%q} 0`, r.kind))
	}, func(r *rig) {
		r.config.Publish.Link, r.config.Check.FailOn = "https://cordon.example/", []string{"advisory"}
	})
}

// docs/webhooks.md gives these figures.
func TestCallsForOneCheck(t *testing.T) {
	onBoth(t, func(r *rig) {
		calls := []int{r.Calls("")}
		for n, commit := range []string{headA, headB} {
			r.push(7, pullAt{Head: commit})
			r.finish(n, report.Passed, "")
			r.rest()
			calls = append(calls, r.Calls(""))
		}
		r.equal("calls for a first head and a later one", fmt.Sprint(calls[1]-calls[0], calls[2]-calls[1]), r.word("6 8", "11 11"))
	})
}

func TestReplacedAndClosedHeadsAreCanceled(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.push(7, pullAt{Head: headA})
		r.push(7, pullAt{Head: headB})
		r.shows("a:Checking b:Checking a:Canceled", 2)
		r.equal("the first check", r.check(0).Error.Code, api.Canceled)
		r.equal("its state", r.Statuses()[2].State, r.word("error", "canceled"))
		r.push(7, pullAt{Head: headA}) // Back to a head that has no result.
		r.push(7, pullAt{Head: headA, Closed: true})
		const closed = "a:Checking b:Checking a:Canceled a:Checking b:Canceled a:Canceled"
		r.shows(closed, 3)
		r.equal("comments", len(r.CommentsBy(r.login)), 0)
		r.push(7, pullAt{Head: headA})
		r.finish(3, report.Passed, "")
		r.push(7, pullAt{Head: headA, Closed: true})
		r.push(7, pullAt{Head: headA})
		r.shows(closed+" a:Checking a:Passed", 4)
	})
}

func TestEventsOutOfOrder(t *testing.T) {
	onBoth(t, func(r *rig) {
		old, closed := r.move(7, pullAt{Head: headA}), r.move(7, pullAt{Head: headA, Closed: true})
		r.push(7, pullAt{Head: headB})
		r.send(old, http.StatusAccepted)
		r.send(closed, http.StatusAccepted)
		r.shows("b:Checking", 1)

		// The API is behind the event.
		r.SetPull(8, pullAt{Head: headA})
		r.Instead("GET /8", testbed.Always(200, testbed.Object{"state": "closed", "target_branch": "main"}))
		r.push(8, pullAt{Head: headA})
		r.shows("b:Checking a:Checking", 2)
	})
}

func TestAStaleResultWritesNoComment(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.push(7, pullAt{Head: headA})
		r.SetPull(7, pullAt{Head: headB}) // Its event is lost.
		r.finish(0, report.Passed, "stale")
		r.shows("a:Checking a:Passed b:Checking", 2)
		r.equal("comments", len(r.CommentsBy(r.login)), 0)
		r.finish(1, report.Failed, "fresh")
		r.rest()
		r.says("fresh")
	})
}

func TestAnotherRequestCannotCancelACommitsStatus(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.push(7, pullAt{Head: headA})
		r.finish(0, report.Passed, "")
		r.rest()
		r.push(8, pullAt{Head: headA, Fork: "stranger/widget"})
		r.push(8, pullAt{Head: headA, Closed: true})
		r.shows("a:Checking a:Passed a:Checking a:Passed", 2)
	})
}

func TestAPassForAnotherBranchCannotHideAFailure(t *testing.T) {
	onBoth(t, func(r *rig) {
		latest := func() string { all := r.Statuses(); return all[len(all)-1].Description }
		r.push(7, pullAt{Head: headA})
		r.finish(0, report.Failed, "")
		r.rest()
		r.push(8, pullAt{Head: headA, Base: "lax"})
		r.finish(1, report.Passed, "")
		r.rest()
		r.shows("a:Checking a:Failed a:Checking a:Failed", 2)

		r.push(7, pullAt{Head: headA, Closed: true})
		r.rest()
		r.equal("once the one that failed is closed", latest(), "Passed")

		// A pass also waits for a check that still runs, and shows when both have passed.
		r.push(7, pullAt{Head: headB})
		r.push(8, pullAt{Head: headB, Base: "lax"})
		r.finish(3, report.Passed, "")
		r.until("it has been published", func() bool { return r.check(3).released })
		r.equal("while one runs", latest(), "Checking in a sandbox")
		r.finish(2, report.Passed, "")
		r.rest()
		r.equal("when both have passed", latest(), "Passed")
	})
}

func TestWorkWaits(t *testing.T) {
	onBoth(t, func(r *rig) {
		stalled := func() bool { return r.number(`SELECT failures FROM hook_pulls`) > 2 }
		r.SetDown(true)
		r.checks.setFull(true)
		r.send(r.move(7, pullAt{Head: headA}), http.StatusAccepted)
		r.until("it has tried", stalled)
		testbed.Contains(r, r.metrics(), fmt.Sprintf(`cordon_hook_pulls_stalled{forge=%q} 1`, r.kind))
		r.restart()
		r.SetDown(false)
		r.until("it is pending", func() bool { return len(r.Statuses()) == 1 })
		r.restart()
		r.checks.setFull(false)
		r.shows("a:Checking", 1)

		r.SetDown(true)
		r.finish(0, report.Passed, "kept")
		r.until("it has tried", stalled)
		r.equal("released before it is published", r.check(0).released, false)
		r.restart()
		r.SetDown(false)
		r.shows("a:Checking a:Passed", 1)
		r.says("kept")
	})
}

func TestALostAnswerIsNotPostedAgain(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.Instead("POST /statuses/"+headA, nil, nil)
		r.Instead("POST "+r.word("/comments", "/notes"), nil)
		r.push(7, pullAt{Head: headA})
		r.finish(0, report.Passed, "once")
		r.shows("a:Checking a:Passed", 1)
		r.says("once")
		r.equal("edits", r.Calls("PATCH")+r.Calls("PUT"), 0)
	})
}

// A crash leaves the row as it was when the forge took the post.
func TestACrashBetweenPostingAndRecording(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.push(7, pullAt{Head: headA})
		var before string
		r.Instead("POST /statuses/"+headA, func(w http.ResponseWriter, _ *http.Request) {
			_ = r.config.DB.QueryRow(`SELECT progress FROM hook_pulls`).Scan(&before)
			w.WriteHeader(http.StatusBadGateway)
		})
		r.finish(0, report.Passed, "once")
		r.shows("a:Checking a:Passed", 1)
		r.hooks.Load().Close()
		_, err := r.config.DB.Exec(`UPDATE hook_pulls SET progress = ?, due_at = 1 << 60`, before)
		testbed.Must(r, err)
		calls := r.Calls("GET")
		r.restart()
		r.shows("a:Checking a:Passed", 1)
		r.says("once")
		r.equal("it looked", r.Calls("GET") > calls, true)
	})
}

func TestARateLimitHoldsAllOfAnOwnersRequests(t *testing.T) {
	r := newRig(t, forge.GitHub)
	r.Instead("GET /7", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(50*time.Minute).Unix()))
		w.WriteHeader(http.StatusForbidden)
	})
	r.push(7, pullAt{Head: headA})
	r.push(8, pullAt{Head: headA, Project: "acme/other"})
	r.push(9, pullAt{Head: headB, Project: "solo/one"})
	r.shows("b:Checking", 1)
	r.equal("calls", r.Calls("GET /7")+r.Calls("GET /8"), 1)
	r.restart()
	r.rest()
	r.equal("checks", len(r.checks.list()), 3)
}

func TestChecksThatFail(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.push(7, pullAt{Head: headA})
		_, _ = r.checks.end(r.check(0).ID, nil, &api.Error{Code: api.Invalid, Message: "the head of pull request 7 of acme/widget moved: git is behind"})
		for n := 1; n <= maxRetries; n++ {
			_, _ = r.checks.end(r.check(n).ID, &report.Report{Verdict: report.Inconclusive, Reason: "git is down"}, nil)
		}
		r.shows("a:Checking a:Inconclusive", 1+maxRetries)
		r.says("git is down")

		r.push(7, pullAt{Head: headB})
		_, _ = r.checks.end(r.check(1+maxRetries).ID, nil, &api.Error{Code: api.Invalid, Message: "no manifest"})
		r.shows("a:Checking a:Inconclusive b:Checking b:Unknown", 2+maxRetries)
		r.equal("its state", r.Statuses()[3].State, r.word("error", "failed"))
		r.says("no manifest", headB[:7])

		r.push(7, pullAt{Head: strings.Repeat("c", 40)})
		_, _ = r.checks.end(r.check(2+maxRetries).ID, check.Abandoned(anyEngine{}, source.Request{}, errors.New("3 workers were lost")), nil)
		r.shows("a:Checking a:Inconclusive b:Checking b:Unknown c:Checking c:Unknown", 3+maxRetries)
		r.says("3 workers were lost")
	}, func(r *rig) { r.config.beat = 100 * time.Microsecond })
}

func TestOldAndUnlistedRequestsAreForgotten(t *testing.T) {
	r := newRig(t, forge.GitHub)
	r.push(7, pullAt{Head: headA})
	r.push(8, pullAt{Head: headB, Project: "solo/one"})
	rows := func() int {
		return r.number(`SELECT (SELECT count(*) FROM hook_pulls) + (SELECT count(*) FROM hook_deliveries)`)
	}
	r.hooks.Load().Close()
	r.config.Sites[0].Repositories = []string{"acme/*"}
	r.restart()
	r.rest()
	r.equal("released", []bool{r.check(0).released, r.check(1).released}, []bool{false, true})
	r.hooks.Load().prune(time.Now().Add(keepFor - time.Hour))
	r.equal("rows", rows(), 3)
	r.hooks.Load().prune(time.Now().Add(keepFor + time.Hour))
	r.equal("rows", rows(), 0)
	r.equal("released", r.check(0).released, true)
}

func TestADeletedRequestIsGivenUp(t *testing.T) {
	r := newRig(t, forge.GitHub, func(r *rig) { r.config.beat, r.config.Log = time.Microsecond, slog.New(slog.DiscardHandler) })
	r.push(7, pullAt{Head: headA})
	event := r.Event(r.url, "closed", 7)
	r.SetPull(7, pullAt{Project: "gone/gone"})
	r.send(event, http.StatusAccepted)
	r.rest()
	r.equal("looks, rows, released", []any{r.Calls("GET /7"), r.number(`SELECT count(*) FROM hook_pulls`), r.check(0).released}, []any{1 + maxRefusals, 0, true})
}

func TestAnAppsTokens(t *testing.T) {
	var g *testbed.GitHub
	r := newRig(t, forge.GitHub, func(r *rig) {
		g = r.fakeForge.(*testbed.GitHub)
		key, err := os.ReadFile(g.AppKeyFile(t))
		testbed.Must(t, err)
		r.config.Publish.Forge.GitHubToken = ""
		r.config.App, err = r.config.Publish.Forge.App(testbed.GitHubAppID, []byte("\ufeff"+strings.ReplaceAll(string(key), "\n", "\r\n")))
		testbed.Must(t, err)
	})
	read := func(project string) (string, error) {
		return r.hooks.Load().ReadToken(t.Context(), g.URL+"/"+project+"/pull/7")
	}
	r.push(7, pullAt{Head: headA})
	token, err := read("acme/widget")
	testbed.Must(t, err)
	r.equal("the fetch's token", g.Minted()[token], testbed.GitHubToken{Repositories: []string{"widget"}, Permissions: map[string]string{"contents": "read"}})
	again, _ := read("acme/widget")
	r.finish(0, report.Failed, "")
	r.shows("a:Checking a:Failed", 1)
	r.equal("tokens", []any{again, len(g.Minted())}, []any{token, 3}) // One listed the repositories.

	g.Revoke(20 * time.Minute)
	r.push(7, pullAt{Head: headB})
	r.finish(1, report.Passed, "after the revocation")
	r.rest()
	r.says("after the revocation")
	token, _ = read("acme/widget")
	again, _ = read("acme/widget")
	r.equal("a token near its end is used again", token == again, false)

	_, err = read("acme/uninstalled")
	r.equal("the refusal is final", api.Is(err, api.Upstream), true)
	g.SetDown(true)
	_, err = read("acme/widget")
	r.equal("an outage is not", api.Is(err, api.Internal), true)

	token, err = newRig(t, forge.GitHub).hooks.Load().ReadToken(t.Context(), g.URL+"/acme/widget/pull/7")
	r.equal("with a plain token", []any{token, err}, []any{"", nil})
}
