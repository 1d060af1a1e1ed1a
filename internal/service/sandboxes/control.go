package sandboxes

import (
	"context"
	"errors"
	"io"

	"cordon/internal/api"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/wire"
)

var errEnded = api.Errorf(api.Conflict, "the command has ended")

// Running finds a command that has not ended.
func (s *Commands) Running(ctx context.Context, ref string, id int) (*Command, error) {
	b, err := s.index.find(ctx, ref)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.checkAccess(ctx); err != nil {
		return nil, err
	}
	if c := b.running[id]; c != nil {
		return c, nil
	} else if id >= 1 && id <= b.commands {
		return nil, errEnded
	}
	return nil, api.Errorf(api.NotFound, "the sandbox has no command %d", id)
}

// Ended closes once the command has ended.
func (c *Command) Ended() <-chan struct{} { return c.ended }

// Feed copies to the command's input as fast as it reads, and with end closes the input afterwards.
func (c *Command) Feed(input io.Reader, end bool) error {
	c.feeding.Lock()
	defer c.feeding.Unlock()
	_, err := io.CopyBuffer(c.process, input, make([]byte, 256<<10))
	select {
	case <-c.ended:
		return nil // As with a pipe, a command need not read all that it is given.
	default:
	}
	if errors.Is(err, sandbox.ErrNoInput) {
		return api.Errorf(api.Conflict, "%v; open_stdin keeps it open", err)
	} else if err == nil && end {
		c.process.CloseInput()
	}
	return err
}

// Resize changes the size of the command's terminal.
func (c *Command) Resize(ctx context.Context, size api.Terminal) error {
	return c.explain(c.process.Resize(ctx, wire.Terminal(size)))
}

// Signal signals the command's process group.
func (c *Command) Signal(ctx context.Context, name string) error {
	return c.explain(c.process.Signal(ctx, name))
}

func (c *Command) explain(err error) error {
	err = c.box.explain(err)
	if api.Is(err, api.NotFound) {
		return errEnded
	}
	return err
}
