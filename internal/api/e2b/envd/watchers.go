package envd

import (
	"context"
	"crypto/rand"
	"sync"

	"cordon/internal/sandbox/wire"
)

// maxWaiting bounds the events of a watcher that nobody asks for. Past it, the watcher ends.
const maxWaiting = 10_000

// A watcher keeps a folder's events for an SDK that polls. It ends with its sandbox's run.
type watcher struct {
	stop func()

	mu     sync.Mutex
	events []object
}

type watcherRequest struct{ WatcherID string }

func createWatcher(c *call, req watchRequest) (object, error) {
	ctx, stop := context.WithCancel(context.WithoutCancel(c.ctx))
	w, id, began := &watcher{stop: stop, events: []object{}}, rand.Text(), make(chan error, 2)
	key, tree := [2]string{c.sandbox.ID, id}, c.tree()
	c.watchers.Store(key, w)
	go func() {
		defer stop()
		defer c.watchers.Delete(key)
		began <- tree.Watch(ctx, req.Path, req.depth(), req.IncludeEntry, func(change wire.Change) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			if change.Kind != wire.Watching {
				w.events = append(w.events, eventOf(change))
			} else if len(began) == 0 {
				began <- nil
			}
			if len(w.events) > maxWaiting {
				return failf(tooLarge, "too many events wait")
			}
			return nil
		})
	}()
	select {
	case err := <-began:
		return object{"watcherId": id}, err
	case <-c.ctx.Done():
		stop()
		return nil, c.ctx.Err()
	}
}

func (c *call) watcher(id string) (*watcher, error) {
	if w, ok := c.watchers.Load([2]string{c.sandbox.ID, id}); ok {
		return w.(*watcher), nil
	}
	return nil, failf(notFound, "there is no such watcher; one ends at a pause, or once %d events wait", maxWaiting)
}

func watcherEvents(c *call, req watcherRequest) (object, error) {
	w, err := c.watcher(req.WatcherID)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	events := w.events
	w.events = []object{}
	return object{"events": events}, nil
}

func removeWatcher(c *call, req watcherRequest) (object, error) {
	w, err := c.watcher(req.WatcherID)
	if err == nil {
		w.stop()
	}
	return object{}, err
}
