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
	b, done, err := s.index.use(ctx, ref)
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
	b, done, err := s.index.use(ctx, ref)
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

func (c usedConn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// Await describes a sandbox once it no longer runs, or after half a minute.
func (s *Sandboxes) Await(ctx context.Context, ref string) (api.Sandbox, error) {
	if b, _, _ := s.index.lookUp(ctx, ref); b != nil {
		select {
		case <-b.ctx.Done():
		case <-ctx.Done():
		case <-time.After(30 * time.Second):
		}
	}
	return s.Get(ctx, ref)
}

// Ready returns nil for a sandbox that runs, once no pause or snapshot of it is under way.
func (s *Sandboxes) Ready(ctx context.Context, ref string) error {
	b, err := s.index.lock(ctx, ref)
	if err == nil {
		b.mu.Unlock()
	}
	return err
}
