package webhook

import (
	"database/sql"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/forge"
	"cordon/internal/host/retry"
	"cordon/internal/service/db"
)

const (
	// atOnce is how many of one forge's requests are worked on at a time. GitHub takes many more for abuse.
	atOnce = 4
	// maxRefusals last about three days: time to mend a token, and an end for a request that was deleted.
	maxRefusals = 340
)

// serve gives each due request a turn. None has two at once, so an older head never writes after a newer one.
func (h *Hooks) serve(site Site) {
	busy, ended := map[int64]bool{}, make(chan int64, atOnce)
	for {
		next, err := db.Documents[[2]int64](h.stopping, h.config.DB,
			`SELECT json_array(id, due_at) FROM hook_pulls WHERE forge = ? AND due_at IS NOT NULL ORDER BY due_at LIMIT ?`, site.Kind.String(), atOnce+1)
		if err != nil && h.stopping.Err() == nil {
			h.config.Log.Error("cannot read the webhooks' work; trying again within a minute", "error", err)
		}
		wait := time.Minute
		for _, row := range next {
			switch id, until := row[0], time.Until(time.UnixMilli(row[1])); {
			case busy[id] || len(busy) == atOnce:
			case until > 0:
				wait = min(wait, until)
			default:
				busy[id] = true
				h.workers.Go(func() {
					if err := h.runTurn(site, id); err != nil && !errors.Is(err, sql.ErrNoRows) && h.stopping.Err() == nil {
						h.config.Log.Error("cannot record a webhook's work; trying again", "error", err)
						h.sleep(5 * h.config.beat)
					}
					ended <- id
				})
			}
		}
		select {
		case id := <-ended:
			delete(busy, id)
		case <-h.wakeups[site.Kind]:
		case <-time.After(wait):
		case <-h.stopping.Done():
			return
		}
	}
}

func (h *Hooks) wake(kind forge.Kind) {
	select {
	case h.wakeups[kind] <- struct{}{}:
	default:
	}
}

// runTurn gives a request one turn, and sets the time of its next.
func (h *Hooks) runTurn(site Site, id int64) (err error) {
	t := &turn{Hooks: h, began: time.Now()}
	t.pull, err = h.load(id)
	if err != nil {
		return err
	}
	var named bool
	t.ref, t.target, named = h.config.Publish.Forge.Request(site.Kind, t.project, t.number)
	if !named || !site.lists(t.project) {
		return h.forget("its repository is no longer listed", `id = ?`, id)
	}
	if until := h.limitedUntil(t.ref); !until.IsZero() {
		t.failures = max(t.failures, 1)
		return t.schedule(until)
	}
	failure := t.take()
	t.Refusals++
	if !forge.Refused(failure) {
		t.Refusals = 0
	}
	switch err := t.save(); {
	case err != nil || h.stopping.Err() != nil:
		return err
	case failure == nil:
		t.failures = 0
		return t.schedule(t.nextTurn())
	case t.Refusals >= maxRefusals:
		return h.forget(failure.Error(), `id = ? AND events = ?`, id, t.events)
	}
	return t.backOff(failure)
}

func (t *turn) backOff(failure error) error {
	t.noteRateLimit(t.ref, failure)
	outcome, longest := "failed", 120
	switch {
	case forge.RateLimit(failure) > 0:
		outcome = "rate_limited"
	case forge.Refused(failure):
		outcome, longest = "refused", 900
		if t.config.App != nil {
			t.config.App.Forget(t.project)
		}
	case api.Is(failure, api.Full):
		outcome, longest = "queue_full", 30
	}
	wait := time.Duration(min(1<<min(t.failures, 10), longest)) * t.config.beat
	wait -= rand.N(wait / 4) // What failed together does not come back together.
	t.failures++
	t.count("cordon_hook_retries_total", t.ref.Kind, outcome)
	t.config.Log.Warn("a pull request waits", "pull", t.target, "error", failure, "retry_ms", max(wait, forge.RateLimit(failure)).Milliseconds())
	if next := t.nextTurn(); next.After(t.began) {
		wait = min(wait, time.Until(next))
	}
	return t.schedule(time.Now().Add(wait))
}

// nextTurn is zero if nothing is left to do.
func (t *turn) nextTurn() time.Time {
	if !t.LookAt.IsZero() {
		return t.LookAt
	}
	for _, one := range t.Heads {
		if one.NotBefore.After(t.began) && one.Dropped == "" {
			return one.NotBefore
		}
	}
	for _, one := range t.Heads {
		if !one.Done {
			return time.Now().Add(time.Hour) // The end of its check wakes it sooner.
		}
	}
	return time.Time{}
}

type watch struct {
	check  string
	cancel bool
}

// wakeAfter makes the request due once its check has ended. No turn waits for that, nor for a cancel to reach a worker.
func (t *turn) wakeAfter(w watch) {
	h, id, kind := t.Hooks, t.id, t.ref.Kind
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watched[w] {
		return
	}
	h.watched[w] = true
	h.workers.Go(func() {
		await := h.config.Checks.Wait
		if w.cancel {
			await = h.config.Checks.Cancel
		}
		if _, err := await(h.stopping, w.check); err != nil && !h.sleep(h.config.beat) {
			return
		}
		h.mu.Lock()
		delete(h.watched, w)
		h.mu.Unlock()
		_ = retry.Backoff{First: h.config.beat, Longest: 5 * h.config.beat}.Do(h.stopping, func() error { // The next Open wakes it too.
			_, err := h.config.DB.Exec(`UPDATE hook_pulls SET `+wakeAt("?1")+` WHERE id = ?2`, time.Now().UnixMilli(), id)
			return err
		})
		h.wake(kind)
	})
}

// An app has a rate limit for each owner that has installed it.
func ownerOf(ref forge.Ref) string {
	owner, _, _ := strings.Cut(strings.ToLower(ref.Project), "/")
	return ref.Kind.String() + "/" + owner
}

// noteRateLimit keeps all of an owner's requests from a forge that has asked for a pause.
func (h *Hooks) noteRateLimit(ref forge.Ref, err error) {
	if wait := forge.RateLimit(err); wait > 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.limited[ownerOf(ref)] = time.Now().Add(wait)
	}
}

// limitedUntil is zero if the forge may be called.
func (h *Hooks) limitedUntil(ref forge.Ref) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if until := h.limited[ownerOf(ref)]; until.After(time.Now()) {
		return until
	}
	return time.Time{}
}
