package sandboxes

import (
	"cmp"
	"context"
	"time"

	"cordon/internal/api"
)

// KeepAlive sets the deadline anew, counted from now.
func (s *Sandboxes) KeepAlive(ctx context.Context, ref string, req api.KeepAlive) (api.Sandbox, error) {
	return s.index.change(ctx, ref, func(b *box) error {
		b.setDeadline(cmp.Or(time.Duration(req.TimeoutS)*time.Second, b.timeout))
		b.rest()
		return nil
	})
}

// SetAnnex replaces a running sandbox's annex.
func (s *Sandboxes) SetAnnex(ctx context.Context, ref, annex string) (api.Sandbox, error) {
	return s.index.change(ctx, ref, func(b *box) error {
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
	b.idleEnd = (time.Time{})
	if b.idle > 0 && b.calls == 0 {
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
	if at.IsZero() || b.state != running {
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

// Extend is KeepAlive, but never brings the deadline nearer.
func (s *Sandboxes) Extend(ctx context.Context, ref string, atLeast time.Duration) (api.Sandbox, error) {
	return s.index.change(ctx, ref, func(b *box) error {
		if !b.deadline.IsZero() && time.Until(b.deadline) < atLeast {
			b.setDeadline(atLeast)
		}
		b.rest()
		return nil
	})
}
