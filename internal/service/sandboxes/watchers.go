package sandboxes

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"cordon/internal/api"
)

// watchers get a command's output besides whoever started it. A slow one slows the command.
type watchers struct {
	mu  sync.Mutex
	all map[*[2]io.Writer]bool
}

type watchersWriter struct {
	*watchers
	stream int
}

func (w watchersWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for watcher := range w.all {
		if _, err := watcher[w.stream].Write(p); err != nil {
			delete(w.all, watcher)
		}
	}
	return len(p), nil
}

// Watch passes on the command's output from now on, until it ends or ctx does.
// Neither that nor a writer's failure harms the command. No output falls between
// the call of began and the first write. A writer must not block for ever.
func (c *Command) Watch(ctx context.Context, stdout, stderr io.Writer, began func()) (api.Exit, error) {
	w, watcher := &c.watchers, &[2]io.Writer{stdout, stderr}
	w.mu.Lock()
	if w.all == nil {
		w.all = map[*[2]io.Writer]bool{}
	}
	w.all[watcher] = true
	began()
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.all, watcher)
	}()
	select {
	case <-c.finished:
		return c.exit, c.err
	case <-ctx.Done():
		return api.Exit{}, ctx.Err()
	}
}

// AllRunning lists a sandbox's commands that have not ended, oldest first.
func (s *Commands) AllRunning(ctx context.Context, ref string) (all []*Command, err error) {
	b, err := s.index.lock(ctx, ref)
	if err != nil {
		return nil, err
	}
	defer b.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(b.running)) {
		all = append(all, b.running[id])
	}
	return all, b.checkAccess(ctx)
}

// PID is the command's number in the guest, or zero if its program could not be run.
func (c *Command) PID() int { return c.process.PID() }

// DiedOf is, for a command that has ended, the number of the signal that ended it, or zero.
func (c *Command) DiedOf() int { return c.process.DiedOf() }

// Request is what the command was started with, but for its Stdin.
func (c *Command) Request() api.StreamExec { return c.request }

// savedCommand is a command that was running in a saved sandbox.
type savedCommand struct {
	Started api.Command `json:"started"`
	// Request's time limit is what was left of it.
	Request api.StreamExec `json:"request"`
	Annex   string         `json:"annex,omitempty"`
	Process int            `json:"process"`
}

func (c *Command) saved() savedCommand {
	req := c.request
	req.DeleteSandbox = false
	if req.TimeoutMS > 0 {
		req.TimeoutMS = max(1, req.TimeoutMS-time.Since(c.since).Milliseconds())
	}
	return savedCommand{c.started, req, req.Annex, c.process.ID()}
}

// attach takes a saved command up in the background. One that ended just before the saving is not there to take.
func (s *Commands) attach(b *box, from savedCommand) {
	from.Request.Annex = from.Annex
	c := s.newCommand(b, from.Request, b.unuse)
	cmd, sources := c.wire(io.Discard, io.Discard)
	var err error
	c.process, err = b.sandbox.Attach(from.Process, cmd)
	if err != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls++
	c.enrol(from.Started, sources)
	go func() {
		select {
		case <-b.started:
			s.warnIf(s.index.records.putCommand(b.id, c.started), "could not record a command", "sandbox", b.id)
			_, _ = c.Wait(context.Background()) // The log has the outcome.
		case <-b.gone:
		}
	}()
}
