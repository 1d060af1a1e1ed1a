package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"cordon/internal/hostnet"
	"cordon/internal/policy"
)

const (
	// maxFlows bounds a guest's open flows, and separately those being set up.
	maxFlows       = 512
	resolveTimeout = 10 * time.Second

	notAllowed = "the policy does not allow it"
)

// flow is one TCP connection from the guest.
type flow struct {
	// name is empty for a flow to a bare address.
	name string
	port uint16
	// addrs are the addresses that may be dialled, and own are the host's.
	addrs, own []netip.Addr
	// handler, if set, answers in place of a host.
	handler http.Handler

	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	undo   []func()
}

func (f *flow) allowedBy(rules Rules) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(f.addrs), func(addr netip.Addr) bool {
		return !rules.Allows(policy.Flow{Name: f.name, Addr: addr, Port: f.port, Own: f.own})
	})
}

// onAbort registers one end of the flow. If the flow is already aborted, that
// end is closed at once.
func (f *flow) onAbort(undo func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		undo()
		return
	}
	f.undo = append(f.undo, undo)
}

func (f *flow) abort() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cancel()
	for _, undo := range f.undo {
		undo()
	}
	f.undo = nil
}

// serveTCP sees a flow from its first packet to its end.
func (g *Gateway) serveTCP(request *tcp.ForwarderRequest) {
	f := &flow{port: request.ID().LocalPort}
	f.ctx, f.cancel = context.WithCancel(g.ctx)
	defer f.cancel()
	addr := destination(request.ID())
	f.name, _ = g.names.name(addr)
	outcome := decision{host: f.name, port: f.port, protocol: "tcp"}
	if f.name == "" {
		outcome.host = addr.String()
	}

	if err := g.admit(f, addr); err != nil {
		outcome.reason = err.Error()
		g.record(outcome)
		request.Complete(true)
		return
	}
	defer g.release(f)

	if f.handler != nil || (f.name != "" && f.port == 80) {
		if guest := f.accept(request); guest != nil {
			g.serveHTTP(f, guest, outcome)
		}
		return
	}
	if f.name != "" && f.port == 443 {
		if guest := f.accept(request); guest != nil {
			g.serveTLS(f, guest, outcome)
		}
		return
	}
	// Dialling first lets the guest see a closed port as closed.
	g.record(outcome)
	host, err := g.dial(f)
	if err != nil {
		request.Complete(true)
		return
	}
	defer host.Close()
	if guest := f.accept(request); guest != nil {
		f.splice(guest, host)
	}
}

// admit is the one place where a flow is allowed. Its error is the reason for the log.
func (g *Gateway) admit(f *flow, addr netip.Addr) (err error) {
	if f.name != "" && !g.rulesFor(f.name).MayReach(f.name, f.port) {
		return errors.New(notAllowed)
	}
	if err := g.locate(f, addr); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	f.addrs = f.allowedBy(g.exempting(f.name))
	switch {
	case len(f.addrs) == 0 && f.name != "":
		return errors.New("it resolves to an address that the policy does not allow")
	case len(f.addrs) == 0:
		return errors.New(notAllowed)
	case len(g.flows) >= maxFlows:
		return errors.New("too many open connections")
	}
	g.flows[f] = struct{}{}
	return nil
}

// locate finds what lies behind the flow's name or address.
func (g *Gateway) locate(f *flow, addr netip.Addr) (err error) {
	loopback := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	switch {
	case isStandIn(f.name) || addr == forbiddenAddr:
		f.addrs, f.handler = []netip.Addr{forbiddenAddr}, http.HandlerFunc(g.standIn)
		return nil
	case g.Services[f.name] != nil && f.port == 80:
		f.addrs, f.handler = loopback, g.Services[f.name]
		return nil
	case f.name == policy.HostLoopback:
		f.addrs = loopback
		return nil
	case f.name == "" && reserved.Contains(addr):
		return errors.New(notAllowed)
	case f.name == "":
		f.addrs = []netip.Addr{addr}
	default:
		ctx, cancel := context.WithTimeout(f.ctx, resolveTimeout)
		defer cancel()
		if f.addrs, err = g.Network.Resolve(ctx, f.name); err != nil {
			return errors.New("the host could not resolve it")
		}
	}
	if f.own, err = g.Network.Own(); err != nil {
		return errors.New("the host could not list its own addresses")
	}
	return nil
}

func (g *Gateway) release(f *flow) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.flows, f)
}

// accept completes the guest's handshake. It returns nil if the guest has gone.
func (f *flow) accept(request *tcp.ForwarderRequest) net.Conn {
	var queue waiter.Queue
	endpoint, err := request.CreateEndpoint(&queue)
	request.Complete(err != nil)
	if err != nil {
		return nil
	}
	f.onAbort(endpoint.Abort)
	return gonet.NewTCPConn(&queue, endpoint)
}

// dial is the gateway's only exit. It dials the very addresses that were checked.
func (g *Gateway) dial(f *flow) (net.Conn, error) {
	conn, err := hostnet.DialFirst(f.ctx, g.Network, f.addrs, f.port)
	if err != nil {
		return nil, err
	}
	f.onAbort(func() { _ = conn.Close() })
	return conn, nil
}

// splice copies both ways until both directions have ended.
func (f *flow) splice(guest, host net.Conn) {
	defer guest.Close()
	pour := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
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
