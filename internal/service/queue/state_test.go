package queue

import (
	"testing"

	"cordon/internal/api"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/service/keys"
)

func TestOnlyLegalTransitionsReachTheDatabase(t *testing.T) {
	b, _ := newFleet(t)
	j := b.job(b.add(api.CreateCheck{}))
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, step := range []struct {
		illegal []event
		then    event
		want    api.CheckStatus
		running int
	}{
		{[]event{yielded, lost}, started, api.CheckRunning, 1},
		{[]event{started}, yielded, api.CheckQueued, 0},
		{nil, started, api.CheckRunning, 1},
		{nil, lost, api.CheckQueued, 0},
		{nil, ended, api.CheckDone, 0},
	} {
		before := b.states()
		for _, e := range step.illegal {
			refused(t, b.apply(j, e, `attempts = 9`), api.Conflict, "")
		}
		equal(t, "after illegal events", b.states(), before)
		must(t, b.apply(j, step.then, `lease = ''`))
		equal(t, string(step.then), []any{j.status, b.get(j.id).Status, b.running}, []any{step.want, step.want, step.running})
	}
	for _, e := range []event{started, yielded, lost, ended} {
		refused(t, b.apply(j, e, `lease = ''`), api.Conflict, "done")
	}
}

func TestAnAbandonedCheckNamesItsEngine(t *testing.T) {
	b := newBench(t, nil)
	b.config.Engines = engine.Set{gvisor.Engine{}, otherEngine{}}
	b.restart()
	ids := map[string]string{}
	for asked, want := range map[string]string{"": "gvisor", "other": "other"} {
		ids[b.add(api.CreateCheck{Engine: asked})] = want
	}
	for range 2 * maxAttempts {
		<-b.started
		b.restart()
	}
	for id, want := range ids {
		equal(t, "engine", b.get(id).Report.Engine.Name, want)
	}
}

func TestARerunReachesNoMoreThanItsCallerMay(t *testing.T) {
	b := newBench(t, nil)
	for _, c := range []struct{ first, caller, want bool }{{false, false, false}, {false, true, true}, {true, false, true}} {
		b.add(api.CreateCheck{PublicOnly: c.first})
		_, err := b.Rerun(b.pass(), map[bool]*keys.Key{true: {}, false: keys.Main}[c.caller])
		must(t, err)
		j := <-b.started
		equal(t, "public only", j.request.PublicOnly, c.want)
		b.end(j)
	}
}
