package sandboxes

import (
	"context"
	"sync"
	"time"

	"cordon/internal/api"
)

// holder returns the sandbox that has an ID or a name, in any state but asleep. The caller holds s.mu.
func (s *Sandboxes) holder(ref string) *box {
	if b := s.held[ref]; b != nil || ref == "" {
		return b
	}
	for _, b := range s.held {
		if b.name == ref {
			return b
		}
	}
	return nil
}

// sleeper is holder for paused sandboxes.
func (s *Sandboxes) sleeper(ref string) *sleeper {
	if p := s.paused[ref]; p != nil || ref == "" {
		return p
	}
	for _, p := range s.paused {
		if p.info.Name == ref {
			return p
		}
	}
	return nil
}

// lookUp returns a sandbox that is running or one that is paused, and waits for
// one that is on its way from one to the other.
func (s *Sandboxes) lookUp(ctx context.Context, ref string) (*box, *sleeper, error) {
	for {
		var moving chan struct{}
		var last api.Sandbox
		s.mu.Lock()
		b, p := s.holder(ref), s.sleeper(ref)
		if p != nil {
			moving = p.taken
		}
		s.mu.Unlock()
		if b != nil && moving == nil {
			if last = b.describe(); last.Status == api.Paused {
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
			last, _ = s.records.last(ctx, ref)
		}
		if last.Status == api.Deleted {
			return nil, nil, api.Errorf(api.NotFound, "the sandbox %s is deleted: %s", ref, last.Reason)
		}
		return nil, nil, api.Errorf(api.NotFound, "there is no sandbox %.200q", ref)
	}
}

// find returns the running sandbox that has an ID or a name.
func (s *Sandboxes) find(ctx context.Context, ref string) (*box, error) {
	b, p, err := s.lookUp(ctx, ref)
	if p != nil {
		return nil, api.Errorf(api.Conflict, "the sandbox %s is paused; resume it first, as with `cordon resume %[1]s`", ref)
	}
	return b, err
}

// lock is find, but waits until the sandbox is not being saved, and returns with b.mu held.
func (s *Sandboxes) lock(ctx context.Context, ref string) (*box, error) {
	for {
		b, err := s.find(ctx, ref)
		if err != nil {
			return nil, err
		}
		b.mu.Lock()
		saving := b.saving
		if saving == nil && b.info.Status == api.Running {
			return b, nil
		}
		if b.mu.Unlock(); saving != nil {
			select {
			case <-saving:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
}

// seize keeps new commands, changes and the deadline from a sandbox until release, which may be called again.
func (s *Sandboxes) seize(ctx context.Context, ref string) (b *box, release func(), err error) {
	if b, err = s.lock(ctx, ref); err != nil {
		return nil, nil, err
	}
	defer b.mu.Unlock()
	return b, b.seizeLocked(), nil
}

func (b *box) seizeLocked() (release func()) {
	b.saving = make(chan struct{})
	b.setAlarm()
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		close(b.saving)
		b.saving = nil
		b.setAlarm()
	})
}

// awaitCalls gives the calls that came before a seizing a moment: a command to be
// listed, or it would be saved with nobody to take it up, and a transfer to end.
func (b *box) awaitCalls() {
	for began := time.Now(); time.Since(began) < time.Second && b.ctx.Err() == nil; time.Sleep(time.Millisecond) {
		b.mu.Lock()
		settled := b.calls <= len(b.running)
		if b.mu.Unlock(); settled {
			return
		}
	}
}

// awaitSaving returns once the sandbox is not being saved.
func (b *box) awaitSaving() {
	b.mu.Lock()
	saving := b.saving
	if b.mu.Unlock(); saving != nil {
		<-saving
	}
}
