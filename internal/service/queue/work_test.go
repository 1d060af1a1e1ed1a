package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"cordon/internal/api"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/testbed"
)

func TestRepositoriesTakeTurns(t *testing.T) {
	b := newBench(t, nil)
	names := map[string]string{}
	for i, target := range []string{"a/a#1", "A/a#2", "https://git.invalid/a/a.git", "git@git.invalid:a/a", "https://git.invalid/a/a/pull/5", "b/b#1", "b/b#2", "c/c#1", "d/d#1"} {
		id := b.add(api.CreateCheck{Target: target})
		if names[id] = fmt.Sprint(i); target == "c/c#1" {
			_, err := b.Cancel(t.Context(), id)
			must(t, err)
		}
	}
	var order string
	for range 8 {
		order += names[b.pass()]
	}
	equal(t, "order", order, "01582634")
}

func TestSubmitAndRerun(t *testing.T) {
	b := newBench(t, func(l *Limits) { l.Waiting, l.Keep = 0, 1 })
	id, req := NewID(), api.CreateCheck{Target: target, PR: 3, Engine: "gvisor"}
	for range 2 {
		c, err := b.Submit(id, "o/r", req)
		must(t, err)
		equal(t, "ID", c.ID, id)
	}
	_, err := b.Submit("../x", "o/r", req)
	refused(t, err, api.Invalid, "id: ")
	_, err = b.Submit(NewID(), "o/r", req)
	refused(t, err, api.Full, "full")
	quiet, err := b.Submit(NewID(), "o/quiet", req)
	must(t, errors.Join(err, b.Release(quiet.ID)))
	b.pass()
	b.pass()

	secret := b.add(api.CreateCheck{GitToken: "t"})
	b.pass()
	_, err = b.Rerun(secret, nil)
	refused(t, err, api.Conflict, "keeps no token")
	_, err = b.Rerun(quiet.ID, nil)
	refused(t, err, api.NotFound, "removed")
	b.restart()
	_, err = b.Rerun(id, nil)
	must(t, err)
	j := <-b.started
	equal(t, "again", []any{j.request, j.submitted, j.id != id}, []any{req, true, true})
	b.end(j)

	held, err := b.Wait(t.Context(), id)
	must(t, errors.Join(err, b.Release(id), b.Release(id)))
	equal(t, "the held result", held.Verdict, report.Passed)
	b.prune()
	equal(t, "once released", b.files(), []string{b.path(j.id)})
	for filter, want := range map[api.CheckFilter]int{{Verdict: report.Passed, Target: "O/R"}: 1, {Verdict: report.Failed}: 0, {Target: "%"}: 0} {
		page, err := b.List(filter, "", 10)
		must(t, err)
		equal(t, fmt.Sprint(filter), len(page.Items), want)
	}
}

// scheduler shows the test each call, and answers as the test says.
type scheduler struct {
	calls   chan string
	answers chan error
}

func (s scheduler) Schedule(ctx context.Context, id, _ string) error {
	select {
	case s.calls <- id:
		return <-s.answers
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s scheduler) Cancel(ctx context.Context, id string) error {
	return s.Schedule(ctx, "cancel "+id, "")
}

func (s scheduler) answer(err error) string {
	call := <-s.calls
	s.answers <- err
	return call
}

func newFleet(t *testing.T) (*bench, scheduler) {
	b, s := newBench(t, nil), scheduler{make(chan string), make(chan error)}
	_, err := b.Fleet.CheckIn(api.WorkerState{Name: "w"})
	refused(t, err, api.Invalid, "--temporal")
	b.Close()
	b.config.Scheduler = s
	b.open(b.config)
	return b, s
}

func (b *bench) begin(id, lease string) (req api.CreateCheck, err error) {
	work, err := b.Fleet.Begin(b.t.Context(), id, api.BeginWork{Worker: "worker " + lease, Lease: lease})
	if err == nil {
		err = json.Unmarshal(work.Request, &req)
	}
	return req, err
}

func (b *bench) take(id, lease string) api.CreateCheck {
	b.t.Helper()
	req, err := b.begin(id, lease)
	must(b.t, err)
	return req
}

func TestTheSchedulerIsTold(t *testing.T) {
	b, s := newFleet(t)
	_, err := b.Create(api.CreateCheck{Target: target, Shell: true}, nil)
	refused(t, err, api.Invalid, "shell: ")
	id := b.add(api.CreateCheck{})
	equal(t, "through an outage", s.answer(io.EOF)+s.answer(nil), id+id)
	_, err = b.Cancel(t.Context(), id)
	must(t, err)
	equal(t, "the cancel", s.answer(io.EOF)+s.answer(nil), strings.Repeat("cancel "+id, 2))

	id = b.add(api.CreateCheck{})
	s.answer(ErrEnded)
	c, err := b.Wait(t.Context(), id)
	must(t, err)
	testbed.Contains(t, string(c.Verdict)+c.Report.Reason, "inconclusive", "stopped in Temporal")
	equal(t, "run here", len(b.started), 0)
}

func TestAttemptsAreFenced(t *testing.T) {
	b, _ := newFleet(t)
	id := b.add(api.CreateCheck{})
	const begun, passed = `{"started":"test"}` + "\n", `{"report": {"verdict": "passed", "reason": "\u001b[2Jfine"}}`
	send := func(lease string, offset int, lines string) int {
		t.Helper()
		got, err := b.Fleet.AddEvents(id, lease, int64(offset), strings.NewReader(lines))
		must(t, err)
		return int(got.Size)
	}
	b.take(id, "old")
	send("old", 0, begun+`{"output":"old"}`+"\n")
	must(t, b.Fleet.AddArtifact(id, "old", "artifacts/old", strings.NewReader("")))

	var seen string
	must(t, b.Follow(t.Context(), id, true, func(e api.CheckEvent) error {
		switch seen += e.Output + e.Warning; e.Output {
		case "old":
			b.take(id, "new")
			b.take(id, "new")
			_, late := b.Fleet.AddEvents(id, "old", 0, strings.NewReader(begun))
			for _, err := range []error{late, b.Fleet.AddArtifact(id, "old", "a", strings.NewReader("")), b.Fleet.Finish(id, "old", strings.NewReader(passed)), b.Fleet.Yield(id, "old")} {
				refused(t, err, api.Conflict, "another attempt")
			}
			equal(t, "after a gap", send("new", 5, begun), 0)
			send("new", 0, begun)
			send("new", 0, begun+`{"output":"new"}`+"\n")
		case "new":
			_, forged := b.Fleet.AddEvents(id, "new", 0, strings.NewReader(`{"done":{}}`))
			for _, err := range []error{forged, b.Fleet.AddArtifact(id, "new", "../events", nil), b.Fleet.Finish(id, "new", strings.NewReader(`{"report": {}}`))} {
				refused(t, err, api.Invalid, "")
			}
			must(t, errors.Join(b.Fleet.AddArtifact(id, "new", "artifacts/new", strings.NewReader("")), b.Fleet.Finish(id, "new", strings.NewReader(passed))))
		}
		return nil
	}))
	equal(t, "seen", seen, "oldThe check's worker stopped, so it starts again.new")
	refused(t, b.Fleet.Finish(id, "new", strings.NewReader(`{"report": {"verdict": "failed"}}`)), api.Conflict, "done")
	_, err := b.begin(id, "later")
	refused(t, err, api.Conflict, "done")
	c := b.get(id)
	kept, _ := filepath.Glob(b.path(id, outFolder, "*", "*"))
	equal(t, "the end", []any{c.Report.Reason, c.Attempts, c.Worker, kept}, []any{"fine", 2, "worker new", []string{b.path(id, outFolder, "artifacts/new")}})
}

func TestLostWorkersAndSecrets(t *testing.T) {
	b, _ := newFleet(t)
	deadly := b.add(api.CreateCheck{})
	for _, lease := range []string{"a", "b", "c", "d"} {
		b.take(deadly, lease)
		must(t, b.Fleet.Yield(deadly, lease))
	}
	for _, lease := range []string{"e", "f", "g"} {
		b.take(deadly, lease)
	}
	_, err := b.begin(deadly, "h")
	refused(t, err, api.Conflict, "done")
	testbed.Contains(t, b.get(deadly).Report.Reason, "3 workers were lost", "worker g")

	lucky, unlucky := b.add(api.CreateCheck{GitToken: "own"}), b.add(api.CreateCheck{GitToken: "own"})
	equal(t, "its token", b.take(lucky, "a").GitToken, "own")
	b.take(unlucky, "a")
	must(t, os.WriteFile(b.path(lucky, eventsFile), []byte("{}\n{\"cut"), 0o600))
	var forge error
	b.config.Base.Source.Token, b.config.Base.Source.Forge.GitHubToken = "the service's", "can write"
	b.config.ReadToken = func(context.Context, string) (string, error) { return "can read", forge }
	b.restart()
	got, err := b.Fleet.AddEvents(lucky, "a", 9, strings.NewReader(""))
	must(t, errors.Join(err, b.Fleet.Finish(lucky, "a", strings.NewReader(`{"report": {"verdict": "passed"}}`))))
	equal(t, "whole events", got.Size, int64(3))
	_, err = b.begin(unlucky, "b")
	refused(t, err, api.Conflict, "done")
	testbed.Contains(t, b.get(unlucky).Report.Reason, "never stores")

	equal(t, "asked for over REST", b.take(b.add(api.CreateCheck{}), "a"), api.CreateCheck{Target: target, Engine: "gvisor"})
	asked := b.add(api.CreateCheck{})
	submitted, err := b.Submit(NewID(), "o/r", api.CreateCheck{Target: target})
	must(t, err)
	for id, want := range map[string]bool{asked: false, submitted.ID: true} {
		b.restart()
		work, err := b.Fleet.Begin(t.Context(), id, api.BeginWork{Lease: "a"})
		must(t, errors.Join(err, b.Fleet.Yield(id, "a")))
		equal(t, "unattended", work.Unattended, want)
	}
	hooked, err := b.Submit(NewID(), "o/r", api.CreateCheck{Target: target})
	must(t, err)
	equal(t, "submitted", b.take(hooked.ID, "a"), api.CreateCheck{Target: target, Engine: "gvisor", GitToken: "can read"})
	forge = io.EOF
	_, err = b.begin(hooked.ID, "b")
	refused(t, err, api.Upstream, "credential")
	forge = api.Errorf(api.Invalid, "not installed")
	_, err = b.begin(hooked.ID, "b")
	refused(t, err, api.Conflict, "done")
	testbed.Contains(t, b.get(hooked.ID).Report.Reason, "not installed")
	waiting, running := b.Counts()
	equal(t, "counts", []int{waiting, running}, []int{2, 1})
}

func TestWhatAWorkerSendsIsBounded(t *testing.T) {
	b, _ := newFleet(t)
	id := b.add(api.CreateCheck{})
	b.take(id, "a")
	add := func(name string) error { return b.Fleet.AddArtifact(id, "a", name, strings.NewReader("x")) }
	must(t, add("artifacts/file"))
	for _, name := range []string{"artifacts", "artifacts/file/below", strings.Repeat(strings.Repeat("n", 203)+"/", 20) + "file"} {
		refused(t, add(name), api.Invalid, "path: ")
	}
	b.job(id).artifactBytes = maxArtifacts - leastArtifact
	must(t, add("artifacts/last"))
	refused(t, add("artifacts/more"), api.TooLarge, "in all")

	_, err := b.Fleet.AddEvents(id, "a", 0, strings.NewReader(`{"warning":"\u001b[2Ja","output":"\u001b[2Jb","finished":{"name":"\u001b[2Jc"}}`))
	must(t, err)
	refused(t, b.Fleet.Finish(id, "other", nil), api.Conflict, "another attempt")
	must(t, b.Fleet.Finish(id, "a", strings.NewReader(`{"error": {"code": "canceled", "message": "m"}}`)))
	var seen string
	must(t, b.Follow(t.Context(), id, true, func(e api.CheckEvent) error {
		if e.Finished != nil {
			seen = e.Warning + e.Output + e.Finished.Name
		}
		return nil
	}))
	equal(t, "shown", []any{seen, b.get(id).Error.Code}, []any{"abc", api.Internal})

	id = b.add(api.CreateCheck{})
	b.take(id, "a")
	must(t, b.Fleet.Finish(id, "a", strings.NewReader(`{"report": {"verdict": "passed", "source": {"head": "`+strings.Repeat("f", 5000)+`"}}}`)))
	equal(t, "the head in lists", utf8.RuneCountInString(b.get(id).Head), 64)
}

type otherEngine struct{ gvisor.Engine }

func (otherEngine) Name() string { return "other" }

func TestWaitingChecksObeyANewEngine(t *testing.T) {
	b, _ := newFleet(t)
	b.config.Engines = engine.Set{gvisor.Engine{}, otherEngine{}}
	b.restart()
	either, named := b.add(api.CreateCheck{}), b.add(api.CreateCheck{Engine: "gvisor"})
	b.config.Engines = engine.Set{otherEngine{}}
	b.restart()
	equal(t, "its engine", b.take(either, "a").Engine, "other")
	_, err := b.begin(named, "a")
	refused(t, err, api.Conflict, "done")
	testbed.Contains(t, b.get(named).Report.Reason, "no engine")
	equal(t, "the engine of its report", b.get(named).Report.Engine.Name, "gvisor")
}

func TestFiltersReachAcrossStretches(t *testing.T) {
	b := newBench(t, nil)
	_, err := b.config.DB.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
		INSERT INTO checks (seq, id, status, target, pr, head, is_plan, created_at, verdict)
		SELECT i, i, 'done', '/r', 0, '', 0, 1, iif(i IN (1, 499, 1499, 1500, 1501, 2500), 'failed', 'passed') FROM n`)
	must(t, err)
	for limit, want := range map[int]string{1: "2500|1501|1500|1499|499|1|", 3: "2500 1501 1500|1499 499 1|", 9: "2500 1501 1500 1499 499 1|"} {
		var got string
		for page, first := (api.CheckPage{}), true; first || page.Next != ""; first = false {
			page, err = b.List(api.CheckFilter{Verdict: report.Failed}, page.Next, limit)
			must(t, err)
			for _, c := range page.Items {
				got += c.ID + " "
			}
			got = strings.TrimSpace(got) + "|"
		}
		equal(t, "pages", got, want)
	}
}
