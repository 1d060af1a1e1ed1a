package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"cordon/internal/host/hostnet"
)

// attach lets set give the flow an end. If the flow is already aborted, that end
// is closed at once.
func (f *flow) attach(set func()) {
	f.mu.Lock()
	set()
	f.mu.Unlock()
	if f.ctx.Err() != nil {
		f.abort()
	}
}

// abort resets both ends, so that no queued byte leaves afterwards and neither
// peer takes what it has for the whole.
func (f *flow) abort() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if socket, ok := f.host.(*net.TCPConn); ok {
		_ = socket.SetLinger(0)
	}
	f.cancel()
	if f.host != nil {
		_ = f.host.Close()
	}
	if f.guest != nil {
		f.guest.Abort()
	}
}

// accept completes the guest's handshake. It returns nil if the guest has gone.
func (g *Gateway) accept(f *flow, request *tcp.ForwarderRequest) net.Conn {
	var queue waiter.Queue
	stop := g.abortHandshake(f.ctx, request.ID())
	endpoint, err := request.CreateEndpoint(&queue)
	stop()
	request.Complete(err != nil)
	if err != nil {
		return nil
	}
	f.attach(func() { f.guest = endpoint })
	return gonet.NewTCPConn(&queue, endpoint)
}

// abortHandshake ends a handshake when ctx ends, until stop is called.
// CreateEndpoint takes no context, waits minutes for a silent guest, and gives
// no sign of when its socket exists.
func (g *Gateway) abortHandshake(ctx context.Context, id stack.TransportEndpointID) (stop func()) {
	protocol := ipv6.ProtocolNumber
	if destination(id).Is4() {
		protocol = ipv4.ProtocolNumber
	}
	stopped := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		for {
			if socket := g.stack.FindTransportEndpoint(protocol, tcp.ProtocolNumber, id, nic); socket != nil {
				socket.Abort()
			}
			select {
			case <-stopped:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	return func() {
		if !disarm() {
			stopped <- struct{}{}
		}
	}
}

// dial is the gateway's only exit. It dials the very addresses that were checked.
func (g *Gateway) dial(f *flow) (net.Conn, error) {
	conn, err := hostnet.DialFirst(f.ctx, g.Network, f.addrs, f.port)
	if err != nil {
		if f.ctx.Err() == nil {
			g.noteUnreachable(cmp.Or(f.name, f.addrs[0].String()))
		}
		return nil, err
	}
	f.attach(func() { f.host = conn })
	return conn, nil
}

// splice copies both ways until both directions have ended.
func (f *flow) splice(guest, host net.Conn) {
	pour := func(to, from net.Conn) {
		_, err := copyInBulk(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
		} else {
			f.abort()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pour(host, guest) })
	pour(guest, host)
	both.Wait()
}

// copyInBulk moves whole frames at a time, once a flow has shown that it has that much to move.
func copyInBulk(to io.Writer, from io.Reader) (int64, error) {
	const small = 1 << 20
	n, err := io.CopyN(to, from, small)
	if errors.Is(err, io.EOF) {
		return n, nil
	} else if err != nil {
		return n, err
	}
	// The wrappers hide ReadFrom and WriteTo, which would not use the buffer.
	n, err = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, window/2))
	return small + n, err
}
