package sandboxes

import (
	"slices"
	"sync"
	"time"

	"cordon/internal/api"
)

// state is where a box is in its life. Resuming makes a new box, so paused is as final as removed.
type state int

const (
	starting state = iota
	running
	// saving is running, but seized for a pause, a fork or a snapshot.
	saving
	paused
	// ended is over for any reason, and removed because a request has deleted it.
	ended
	removed
)

// transitions lists the states that may follow each one. A sandbox that ends just after it was
// saved is as good as one that did not, so it may still become paused. A removed one may not.
var transitions = map[state][]state{
	starting: {running},
	running:  {saving, ended},
	saving:   {running, paused, ended},
	ended:    {paused, removed},
}

// statuses are the states as a request sees them.
var statuses = map[state]api.Status{running: api.Running, saving: api.Running, paused: api.Paused, ended: api.Deleted, removed: api.Deleted}

// become is the only way to change the state, and reports whether that was legal. The caller holds b.mu.
func (b *box) become(next state) bool {
	legal := slices.Contains(transitions[b.state], next)
	if legal {
		b.state, b.info.Status = next, statuses[next]
	}
	return legal
}

// end is the one way from running to deleted. The first reason stands.
func (b *box) end(reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endLocked(reason)
}

func (b *box) endLocked(reason string) {
	if b.become(ended) {
		b.info.Reason, b.info.DeletedAt = reason, new(time.Now().UTC())
		b.cancel()
	}
}

// discard returns once nothing of the sandbox is left.
func (b *box) discard(reason string) {
	b.end(reason)
	<-b.gone
}

// remove ends a sandbox even in the middle of a pause. It reports false if it is too late for that.
func (b *box) remove(reason string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endLocked(reason)
	b.become(removed)
	return b.state == removed
}

func (b *box) seizeLocked() (release func()) {
	b.become(saving)
	b.saveDone = make(chan struct{})
	b.setAlarm()
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		close(b.saveDone)
		b.become(running) // Unless it has been paused, or has ended.
		b.setAlarm()
	})
}

// awaitSaving returns once the sandbox is not being saved.
func (b *box) awaitSaving() {
	b.mu.Lock()
	done := b.saveDone
	b.mu.Unlock()
	if done != nil {
		<-done
	}
}
