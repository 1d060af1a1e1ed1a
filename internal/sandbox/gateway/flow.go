package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"cordon/internal/host/hostnet"
	"cordon/internal/sandbox/policy"
	"cordon/internal/sandbox/wire"
)

const (
	// maxFlows bounds a guest's open flows, and separately those being set up.
	maxFlows       = 512
	resolveTimeout = 10 * time.Second

	notAllowed = "the policy does not allow it"
	badAddress = "it resolves to an address that the policy does not allow"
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
	// guest and host are the flow's two ends, once they exist.
	guest tcpip.Endpoint
	host  net.Conn
}

func (f *flow) allowedBy(rules Rules) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(f.addrs), func(addr netip.Addr) bool {
		return !rules.Allows(policy.Flow{Name: f.name, Addr: addr, Port: f.port, Own: f.own, StandIn: f.handler != nil})
	})
}

// serveTCP sees a flow from its first packet to its end.
func (g *Gateway) serveTCP(request *tcp.ForwarderRequest) {
	if !g.enlist() {
		request.Complete(true)
		return
	}
	defer g.workers.Done()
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

	if mine := g.secrets.Load().at(outcome.host, f.port); len(mine) > 0 && f.handler == nil && f.port != 80 {
		g.serveSecretHost(f, g.accept(f, request), outcome, mine)
		return
	} else if f.handler != nil || (f.name != "" && (f.port == 80 || f.port == 443)) {
		switch guest := g.accept(f, request); {
		case guest == nil:
			g.record(outcome)
		case f.handler == nil && f.port == 443:
			g.serveTLS(f, guest, outcome)
		default:
			g.serveHTTP(f, g.watch(guest, outcome), outcome)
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
	if guest := g.accept(f, request); guest != nil {
		f.splice(g.watch(guest, outcome), host)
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
	if f.handler == nil && slices.ContainsFunc(f.addrs, func(a netip.Addr) bool { return hostnet.Forbids(g.Network, netip.AddrPortFrom(a, f.port)) }) {
		return hostnet.ErrOwnPort
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	f.addrs = f.allowedBy(g.exempting(f.name))
	switch {
	case len(f.addrs) == 0 && f.name != "":
		return errors.New(badAddress)
	case len(f.addrs) == 0:
		return errors.New(notAllowed)
	}
	// Before the cap, which would otherwise hide a leak from the probe.
	g.noteArrival(f.name, addr)
	if len(g.flows) >= maxFlows {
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
	case strings.HasSuffix(f.name, policy.InternalDomain):
		return errors.New("cordon serves nothing there")
	case f.name == "" && (reserved.Contains(addr.Unmap()) || wire.GuestIPv6.Contains(addr)):
		return errors.New(notAllowed)
	case f.name == "":
		f.addrs = []netip.Addr{addr}
	default:
		ctx, cancel := context.WithTimeout(f.ctx, resolveTimeout)
		defer cancel()
		f.addrs, err = g.Network.Resolve(ctx, f.name)
		if err != nil {
			g.noteUnreachable(f.name)
			return errors.New("the host could not resolve it")
		}
	}
	f.own, err = g.Network.Own()
	if err != nil {
		return errors.New("the host could not list its own addresses")
	}
	return nil
}

// release frees the flow's slot once the guest's end is gone. Until then the
// stack holds whatever the guest has not read, so the flow must count against
// the cap and stay within reach of SetRules.
func (g *Gateway) release(f *flow) {
	if socket, ok := f.guest.(*tcp.Endpoint); ok {
		socket.Close()
		socket.Wait()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.flows, f)
}
