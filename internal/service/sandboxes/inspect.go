package sandboxes

import (
	"context"
	"net"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/sandbox/wire"
)

// Usage is a running sandbox's own word on what it uses.
func (s *Sandboxes) Usage(ctx context.Context, ref string) (wire.Usage, error) {
	b, done, err := s.use(ctx, ref)
	if err != nil {
		return wire.Usage{}, err
	}
	defer done()
	used, err := b.sandbox.Usage(ctx)
	return used, b.explain(err)
}

// Dial connects to a port in a running sandbox, and life ends when that stops running.
// A port on which nothing listens is api.Invalid.
func (s *Sandboxes) Dial(ctx context.Context, ref string, port uint16) (_ net.Conn, life context.Context, _ error) {
	b, done, err := s.use(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	conn, err := b.sandbox.Dial(ctx, port)
	if err != nil {
		done()
		return nil, nil, b.explain(err)
	}
	return usedConn{conn, sync.OnceFunc(done)}, b.ctx, nil
}

type usedConn struct {
	net.Conn
	done func()
}

func (c usedConn) Close() error {
	defer c.done()
	return c.Conn.Close()
}

// Extend is KeepAlive, but never brings the deadline nearer.
func (s *Sandboxes) Extend(ctx context.Context, ref string, atLeast time.Duration) (api.Sandbox, error) {
	return s.change(ctx, ref, func(b *box) error {
		if !b.deadline.IsZero() && time.Until(b.deadline) < atLeast {
			b.setDeadline(atLeast)
		}
		b.rest()
		return nil
	})
}
