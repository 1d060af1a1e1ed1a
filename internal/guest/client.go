// Package guest calls the agent that is a sandbox's first process. It treats
// the agent's answers as hostile: each is bounded, and no call outlasts its context.
package guest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/yamux"

	"cordon/internal/wire"
)

// Client is a connection to one agent.
type Client struct {
	session *yamux.Session
}

// Connect takes over the byte stream that leads to an agent.
func Connect(stream io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(&answersOnly{ReadWriteCloser: stream}, wire.Multiplexing())
	if err != nil {
		return nil, err
	}
	return &Client{session: session}, nil
}

// Close closes the stream, on which the agent exits.
func (c *Client) Close() error { return c.session.Close() }

// RefusedError is an error that the agent reported, as opposed to a broken stream.
type RefusedError struct{ Message string }

func (e *RefusedError) Error() string { return fmt.Sprintf("the guest agent says: %.500s", e.Message) }

// Call makes one request. input writes the request's data, and output receives
// the reply's. Either may be nil, and neither is used after Call returns.
//
// An agent that has stopped reading can block any write, so a context that ends
// mid-call closes the whole connection.
func (c *Client) Call(ctx context.Context, req wire.Request, input func(io.Writer) error, output io.Writer) (wire.Reply, error) {
	if ctx.Err() != nil {
		return wire.Reply{}, context.Cause(ctx)
	}
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	reply, err := c.call(req, input, output)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

func (c *Client) call(req wire.Request, input func(io.Writer) error, output io.Writer) (reply wire.Reply, err error) {
	conn, err := c.session.Open()
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	stream := wire.NewStream(conn)
	if err := stream.Send(req); err != nil {
		return reply, err
	}
	if input != nil {
		w := bufio.NewWriterSize(stream, 256<<10)
		if err := errors.Join(input(w), w.Flush()); err != nil {
			return reply, err
		}
		if err := stream.Send(struct{}{}); err != nil {
			return reply, err
		}
	}
	if output == nil {
		output = io.Discard
	}
	if err := stream.Receive(output, &reply); err != nil {
		return reply, err
	}
	if reply.Error != "" {
		return reply, &RefusedError{reply.Error}
	}
	return reply, nil
}
