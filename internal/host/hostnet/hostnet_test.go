package hostnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing"
)

func TestSystemDialsAndKnowsItsLoopback(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	addr := netip.MustParseAddrPort(listener.Addr().String())

	// A literal is resolved without asking any server.
	if got, err := (System{}).Resolve(t.Context(), "127.0.0.1"); !slices.Equal(got, []netip.Addr{addr.Addr()}) {
		t.Errorf("resolved %v, %v; want the unmapped address", got, err)
	}
	if own, err := (System{}).Own(); !slices.Contains(own, addr.Addr()) {
		t.Errorf("own addresses are %v, %v; want the loopback among them", own, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	conn, err := System{}.Dial(ctx, addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	cancel()
	if _, err := (System{}).Dial(ctx, addr); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled dial gave %v", err)
	}
}

// oneOpen answers at a single address, and notes each that is dialled.
type oneOpen struct {
	Network
	dialled []string
}

func (o *oneOpen) Dial(_ context.Context, addr netip.AddrPort) (net.Conn, error) {
	o.dialled = append(o.dialled, addr.String())
	if addr.String() != "192.0.2.2:80" {
		return nil, syscall.ECONNREFUSED
	}
	return &net.TCPConn{}, nil
}

func TestDialFirst(t *testing.T) {
	first := netip.MustParseAddr("192.0.2.1")
	addrs, network := []netip.Addr{first, first.Next(), first.Next().Next()}, &oneOpen{}
	if conn, err := DialFirst(t.Context(), network, addrs, 80); conn == nil || !slices.Equal(network.dialled, []string{"192.0.2.1:80", "192.0.2.2:80"}) {
		t.Errorf("dialled %v: %v", network.dialled, err)
	}
	if _, err := DialFirst(t.Context(), network, addrs, 81); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a closed port gave %v", err)
	}
	if _, err := DialFirst(t.Context(), network, nil, 80); err == nil {
		t.Error("dialling no address succeeded")
	}
}
