package envd

import (
	"context"
	"sync"
)

// queues make requests wait their turn, in a place where they can give up.
type queues struct {
	mu  sync.Mutex
	all map[any]*queue
}

type queue struct {
	inside chan struct{}
	// users counts those inside and those waiting.
	users int
}

// do runs act once fewer than width others with the same key are running.
func (qs *queues) do(ctx context.Context, key any, width int, act func() error) error {
	qs.mu.Lock()
	q := qs.all[key]
	if q == nil {
		q = &queue{inside: make(chan struct{}, width)}
		qs.all[key] = q
	}
	q.users++
	qs.mu.Unlock()
	defer func() {
		qs.mu.Lock()
		defer qs.mu.Unlock()
		q.users--
		if q.users == 0 {
			delete(qs.all, key)
		}
	}()
	select {
	case q.inside <- struct{}{}:
		defer func() { <-q.inside }()
		return act()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// queued is for file calls. The SDK sends a batch of any size all at once, and the
// service refuses a sandbox's calls past a few hundred.
func queued(route func(*call) error) func(*call) error {
	return func(c *call) error {
		return c.queues.do(c.ctx, [3]string{c.sandbox.ID, c.r.Method, c.r.URL.Path}, 24, func() error { return route(c) })
	}
}
