// Package hostnet is the host's side of the network, behind an interface that a
// test can replace.
package hostnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

// Network resolves and dials. The two are separate so that a caller can check
// an address and then dial that very address.
type Network interface {
	Resolve(ctx context.Context, name string) ([]netip.Addr, error)
	Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error)
	// Own lists the machine's addresses.
	Own() ([]netip.Addr, error)
}

// System is the machine's real network.
type System struct{}

// Resolve implements Network.
func (System) Resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	return addrs, err
}

// Dial implements Network.
func (System) Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", addr.String())
}

// Own implements Network.
func (System) Own() (own []netip.Addr, err error) {
	addrs, err := net.InterfaceAddrs()
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own, err
}

// DialFirst connects to the first of addrs that answers.
func DialFirst(ctx context.Context, network Network, addrs []netip.Addr, port uint16) (net.Conn, error) {
	failures := []error{errors.New("no address answered")}
	for _, addr := range addrs {
		conn, err := network.Dial(ctx, netip.AddrPortFrom(addr, port))
		if err == nil {
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// WithIdleTimeout bounds a silence rather than a download, which may rightly take long.
func WithIdleTimeout(conn net.Conn, timeout time.Duration) net.Conn { return idleConn{conn, timeout} }

type idleConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

// Write restarts the clock of a connection that has been idle.
func (c idleConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
