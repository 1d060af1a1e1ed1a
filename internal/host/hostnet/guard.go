package hostnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
)

// ErrOwnPort refuses a connection to the service itself.
var ErrOwnPort = errors.New("it is the service's own port")

// Guarded is a Network that never connects to one port of this machine.
type Guarded struct {
	Network
	Port uint16
}

// Dial implements Network.
func (g Guarded) Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	if Forbids(g, addr) {
		return nil, ErrOwnPort
	}
	return g.Network.Dial(ctx, addr)
}

// Forbids reports whether the network is Guarded against an address.
func Forbids(network Network, addr netip.AddrPort) bool {
	g, guarded := network.(Guarded)
	return guarded && addr.Port() == g.Port && mayBeLocal(addr.Addr().Unmap())
}

// mayBeLocal asks the kernel, because a route can make an address local that no
// interface has. Only its plain "no" counts.
func mayBeLocal(addr netip.Addr) bool {
	probe, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, 0)))
	if err == nil {
		_ = probe.Close()
	}
	return !errors.Is(err, syscall.EADDRNOTAVAIL) && !errors.Is(err, syscall.EAFNOSUPPORT)
}
