package sandboxes

import (
	"cmp"
	"context"
	"time"

	"cordon/internal/api"
)

// KeepAlive sets the deadline anew, counted from now.
func (s *Sandboxes) KeepAlive(ctx context.Context, ref string, req api.KeepAlive) (api.Sandbox, error) {
	return s.change(ctx, ref, func(b *box) error {
		b.setDeadline(cmp.Or(time.Duration(req.TimeoutS)*time.Second, b.timeout))
		b.rest()
		return nil
	})
}

// change edits a running sandbox under its lock, and records the result.
func (s *Sandboxes) change(ctx context.Context, ref string, edit func(*box) error) (api.Sandbox, error) {
	b, err := s.lock(ctx, ref)
	if err != nil {
		return api.Sandbox{}, err
	}
	defer b.mu.Unlock()
	if err := edit(b); err != nil {
		return api.Sandbox{}, err
	}
	s.warnIf(s.records.put(b.info, nil), "could not record a change", "sandbox", b.id)
	return b.info, nil
}

// use finds a sandbox, and keeps it from being idle until done is called.
func (s *Sandboxes) use(ctx context.Context, ref string) (b *box, done func(), err error) {
	if b, err = s.lock(ctx, ref); err != nil {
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

// SetAnnex replaces a running sandbox's annex.
func (s *Sandboxes) SetAnnex(ctx context.Context, ref, annex string) (api.Sandbox, error) {
	return s.change(ctx, ref, func(b *box) error {
		b.info.Annex = annex
		return nil
	})
}

// The callers of the rest hold b.mu.

// setDeadline takes zero for none.
func (b *box) setDeadline(after time.Duration) {
	if after > 0 {
		b.deadline = time.Now().Add(after)
		b.info.ExpiresAt = new(b.deadline.UTC())
	}
}

// rest starts the idle time anew, unless the sandbox is in use.
func (b *box) rest() {
	if b.idleEnd = (time.Time{}); b.idle > 0 && b.calls == 0 {
		b.idleEnd = time.Now().Add(b.idle)
	}
	b.setAlarm()
}

func (b *box) setAlarm() {
	if b.alarm != nil {
		b.alarm.Stop()
	}
	b.alarm = nil
	at, reason := b.deadline, "it reached its deadline"
	if !b.idleEnd.IsZero() && (at.IsZero() || b.idleEnd.Before(at)) {
		at, reason = b.idleEnd, "it was idle for too long"
	}
	if at.IsZero() || b.info.Status != api.Running || b.saving != nil {
		return
	}
	var alarm *time.Timer
	alarm = time.AfterFunc(time.Until(at), func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.alarm == alarm { // Or it was put off just as it rang.
			b.expire(reason)
		}
	})
	b.alarm = alarm
}
