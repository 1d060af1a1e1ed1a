package sandboxes

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"cordon/internal/api"
)

// index finds sandboxes by ID or name, and says who may act on one now.
type index struct {
	records records

	mu sync.Mutex
	// held has every sandbox from its admission until all of it is freed.
	held   map[string]*box
	paused map[string]*sleeper
}

// holder returns the sandbox that has an ID or a name, in any state but asleep. The caller holds x.mu.
func (x *index) holder(ref string) *box {
	if b := x.held[ref]; b != nil || ref == "" {
		return b
	}
	for _, b := range x.held {
		if b.name == ref {
			return b
		}
	}
	return nil
}

// sleeper is holder for paused sandboxes.
func (x *index) sleeper(ref string) *sleeper {
	if p := x.paused[ref]; p != nil || ref == "" {
		return p
	}
	for _, p := range x.paused {
		if p.info.Name == ref {
			return p
		}
	}
	return nil
}

// lookUp returns a sandbox that is running or one that is paused, and waits for
// one that is on its way from one to the other.
func (x *index) lookUp(ctx context.Context, ref string) (*box, *sleeper, error) {
	for {
		var moving chan struct{}
		var last api.Sandbox
		x.mu.Lock()
		b, p := x.holder(ref), x.sleeper(ref)
		if p != nil {
			moving = p.taken
		}
		x.mu.Unlock()
		if b != nil && moving == nil {
			last = b.describe()
			if last.Status == api.Paused {
				moving = b.gone
			}
		}
		switch {
		case moving != nil:
			select {
			case <-moving:
				continue
			case <-ctx.Done():
				return nil, nil, ctx.Err()
			}
		case last.Status == api.Running:
			return b, nil, nil
		case p != nil:
			return nil, p, nil
		case b == nil:
			last, _ = x.records.last(ctx, ref)
		}
		if last.Status == api.Deleted {
			return nil, nil, api.Errorf(api.NotFound, "the sandbox %s is deleted: %s", ref, last.Reason)
		}
		return nil, nil, api.Errorf(api.NotFound, "there is no sandbox %.200q", ref)
	}
}

// find returns the running sandbox that has an ID or a name.
func (x *index) find(ctx context.Context, ref string) (*box, error) {
	b, p, err := x.lookUp(ctx, ref)
	if p != nil {
		return nil, api.Errorf(api.Conflict, "the sandbox %s is paused; resume it first, as with `cordon resume %[1]s`", ref)
	}
	return b, err
}

// lock is find, but waits until the sandbox is not being saved, and returns with b.mu held.
func (x *index) lock(ctx context.Context, ref string) (*box, error) {
	for {
		b, err := x.find(ctx, ref)
		if err != nil {
			return nil, err
		}
		b.mu.Lock()
		if b.state == running {
			return b, nil
		}
		done := b.saveDone
		b.mu.Unlock()
		if done != nil {
			select {
			case <-done:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
}

// seize keeps new commands, changes and the deadline from a sandbox until release, which may be called again.
func (x *index) seize(ctx context.Context, ref string) (b *box, release func(), err error) {
	b, err = x.lock(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	defer b.mu.Unlock()
	return b, b.seizeLocked(), nil
}

// awaitCalls gives the calls that came before a seizing a moment: a command to be
// listed, or it would be saved with nobody to take it up, and a transfer to end.
func (b *box) awaitCalls() {
	for began := time.Now(); time.Since(began) < time.Second && b.ctx.Err() == nil; time.Sleep(time.Millisecond) {
		b.mu.Lock()
		quiet := b.calls <= len(b.running)
		b.mu.Unlock()
		if quiet {
			return
		}
	}
}

// change edits a running sandbox under its lock, and records the result.
func (x *index) change(ctx context.Context, ref string, edit func(*box) error) (api.Sandbox, error) {
	b, err := x.lock(ctx, ref)
	if err != nil {
		return api.Sandbox{}, err
	}
	defer b.mu.Unlock()
	if err := edit(b); err != nil {
		return api.Sandbox{}, err
	}
	b.service.warnIf(x.records.put(b.info, nil), "could not record a change", "sandbox", b.id)
	return b.info, nil
}

// use finds a sandbox, and keeps it from being idle until done is called.
func (x *index) use(ctx context.Context, ref string) (b *box, done func(), err error) {
	b, err = x.lock(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	defer b.mu.Unlock()
	if err := b.checkAccess(ctx); err != nil {
		return nil, nil, err
	}
	if b.calls >= maxCalls {
		return nil, nil, api.Errorf(api.Full, "the sandbox has %d commands and transfers going; try again when one has ended", maxCalls)
	}
	b.calls++
	b.rest()
	return b, b.unuse, nil
}

func (b *box) unuse() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls--
	b.rest()
}

// take gives one request a paused sandbox. It returns nil if the sandbox runs.
func (x *index) take(ctx context.Context, ref string) (p *sleeper, done func(gone bool), err error) {
	for {
		b, p, err := x.lookUp(ctx, ref)
		if b != nil || err != nil {
			return nil, nil, err
		}
		x.mu.Lock()
		free := p.taken == nil && x.paused[p.info.ID] == p
		if free {
			p.taken = make(chan struct{})
		}
		x.mu.Unlock()
		if !free {
			continue
		}
		return p, func(gone bool) {
			x.mu.Lock()
			defer x.mu.Unlock()
			if gone && x.paused[p.info.ID] == p {
				delete(x.paused, p.info.ID)
			}
			close(p.taken)
			p.taken = nil
		}, nil
	}
}

// all describes the sandboxes that have started, by their IDs.
func (x *index) all() map[string]api.Sandbox {
	all := map[string]api.Sandbox{}
	x.mu.Lock()
	held := slices.Collect(maps.Values(x.held))
	for id, p := range x.paused {
		all[id] = p.info
	}
	x.mu.Unlock()
	for _, b := range held {
		if info := b.describe(); info.Status != "" {
			all[b.id] = info
		}
	}
	return all
}

// recall is find for the logs. b is nil for a sandbox of which only records are left.
func (x *index) recall(ctx context.Context, ref string) (b *box, id string, err error) {
	x.mu.Lock()
	b = x.holder(ref)
	x.mu.Unlock()
	if b != nil && b.describe().Status != "" {
		return b, b.id, nil
	}
	last, err := x.records.last(ctx, ref)
	return nil, last.ID, err
}
