// Package guest calls the agent that is a sandbox's first process. It treats
// the agent's answers as hostile: each is bounded, and no call outlasts the Client.
package guest

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"cordon/internal/sandbox/wire"
)

// Client is a connection to one agent.
type Client struct {
	session *yamux.Session
	frames  *wire.Session
}

// Connect takes over the byte stream that leads to an agent.
func Connect(stream io.ReadWriteCloser) (*Client, error) {
	return connectTo(wire.NewReader(stream), stream)
}

// Reconnect is Connect for an agent that has been restored. It waits for the agent.
func Reconnect(stream io.ReadWriteCloser) (*Client, error) {
	from := wire.NewReader(stream)
	if err := wire.Resynchronise(from, stream); err != nil {
		return nil, err
	}
	return connectTo(from, stream)
}

// Hold keeps the stream to the agent between two frames until release is called.
func (c *Client) Hold() (release func()) {
	c.frames.Writing.Lock()
	return c.frames.Writing.Unlock
}

func connectTo(from *bufio.Reader, to io.WriteCloser) (*Client, error) {
	frames := &wire.Session{From: from, To: to, Inspect: answersOnly}
	config := wire.Multiplexing()
	// Frees an agent that is still writing to a call which the host has left.
	config.StreamCloseTimeout = time.Second
	session, err := yamux.Client(frames, config)
	if err != nil {
		return nil, err
	}
	return &Client{session, frames}, nil
}

// answersOnly fails at a frame with which the agent opens a stream or pings. yamux
// starts a goroutine to answer each ping, so an agent that pinged and never read
// could fill the host's memory.
func answersOnly(header []byte) error {
	const flagSYN = 1
	if binary.BigEndian.Uint16(header[2:])&flagSYN != 0 {
		return errors.New("the guest agent spoke without being asked")
	}
	return nil
}

// Close closes the stream, on which the agent exits.
func (c *Client) Close() error { return c.session.Close() }

// Broken reports whether the stream has closed.
func (c *Client) Broken() bool { return c.session.IsClosed() }

// RefusedError is an error that the agent reported, as opposed to a broken stream.
type RefusedError struct {
	Message string
	Fault   wire.Fault
}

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
	return c.Ask(ctx, req, input, output)
}

// Ask is Call for a guest that is to outlive it: a context that ends gives up this
// call alone. If the agent has stopped reading, it returns only once the Client is closed.
func (c *Client) Ask(ctx context.Context, req wire.Request, input func(io.Writer) error, output io.Writer) (reply wire.Reply, err error) {
	call, err := c.Open(req)
	if err == nil {
		defer call.Close()
		defer context.AfterFunc(ctx, call.Close)()
		reply, err = call.exchange(input, output)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

// Conversation is a call in progress. Its Write sends data.
type Conversation struct {
	*wire.Stream
	conn net.Conn
}

// Open sends a request.
func (c *Client) Open(req wire.Request) (*Conversation, error) {
	conn, err := c.session.Open()
	if err != nil {
		return nil, err
	}
	call := &Conversation{wire.NewStream(conn), conn}
	if err := call.Send(req); err != nil {
		call.Close()
		return nil, err
	}
	return call, nil
}

// Close gives the call up, and fails whatever waits on it.
func (c *Conversation) Close() {
	_, _ = c.conn.SetDeadline(time.Now()), c.conn.Close()
}

// EndData tells the agent that the data was whole.
func (c *Conversation) EndData() error { return c.Send(struct{}{}) }

// Reply copies data to output, which may be nil, up to the agent's next Reply.
func (c *Conversation) Reply(output io.Writer) (reply wire.Reply, err error) {
	if output == nil {
		output = io.Discard
	}
	err = c.Receive(output, &reply)
	if err == nil && reply.Error != "" {
		err = &RefusedError{reply.Error, reply.Fault}
	}
	return reply, err
}

// exchange listens while it sends, so that a refusal stops a long input early.
func (c *Conversation) exchange(input func(io.Writer) error, output io.Writer) (reply wire.Reply, err error) {
	if input == nil {
		return c.Reply(output)
	}
	answered := make(chan struct{})
	go func() {
		reply, err = c.Reply(output)
		close(answered)
		c.Close()
	}()
	w := bufio.NewWriterSize(c, 256<<10)
	sending := errors.Join(input(w), w.Flush())
	if sending == nil {
		if c.EndData() != nil {
			c.Close()
		}
		<-answered
		return reply, err
	}
	select {
	case <-answered:
		if err != nil {
			return reply, err
		}
	default:
		c.Close()
		<-answered
	}
	return wire.Reply{}, sending
}
