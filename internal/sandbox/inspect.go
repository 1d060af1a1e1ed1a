package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/wire"
)

// Usage asks the guest what it uses.
func (s *Sandbox) Usage(ctx context.Context) (used wire.Usage, err error) {
	var answer boundedBuffer
	_, err = s.ask(ctx, wire.Request{Inspect: &wire.Inspect{}}, nil, &answer)
	if err == nil {
		err = json.Unmarshal(answer.bytes.Bytes(), &used)
	}
	return used, err
}

// Dial connects to a port in the guest. It goes through the agent, so it reaches
// the guest's loopback, and opens no way in through the gateway.
func (s *Sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	call, _, err := s.open(ctx, wire.Request{Inspect: &wire.Inspect{Port: port}})
	if err != nil {
		return nil, err
	}
	return guestConn{call}, nil
}

// guestConn has no deadlines. Close fails whatever waits on it.
type guestConn struct{ *guest.Conversation }

func (c guestConn) Close() error {
	c.Conversation.Close()
	return nil
}

// CloseWrite ends what is sent, and lets the answer come.
func (c guestConn) CloseWrite() error { return c.EndData() }

func (guestConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (guestConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (guestConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (guestConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (guestConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
