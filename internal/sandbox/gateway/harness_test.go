package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/miekg/dns"
	"go.uber.org/goleak"
	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/link/ethernet"
	"gvisor.dev/gvisor/pkg/tcpip/network/arp"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"cordon/internal/sandbox/policy"
	"cordon/internal/sandbox/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only turns a hang into a failure. No passing test waits for it.
const patience = 20 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatal("never true: " + what)
		}
	}
}

// pretend is a hostnet.Network whose every address leads to a listener of the
// test, or nowhere.
type pretend struct {
	mu                sync.Mutex
	resolve           func(ctx context.Context, name string) []string
	listeners         map[string]string
	resolved, dialled []string
}

func (p *pretend) Resolve(ctx context.Context, name string) (addrs []netip.Addr, err error) {
	p.mu.Lock()
	p.resolved = append(p.resolved, name)
	resolve := p.resolve
	p.mu.Unlock()
	for _, text := range resolve(ctx, name) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if addrs == nil {
		return nil, errors.New("no such host")
	}
	return addrs, nil
}

func (p *pretend) Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	p.mu.Lock()
	p.dialled = append(p.dialled, addr.String())
	listener, ok := p.listeners[addr.String()]
	p.mu.Unlock()
	if !ok {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", listener)
}

func (*pretend) Own() ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("203.0.113.9")}, nil
}

func (p *pretend) resolveWith(resolve func(context.Context, string) []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resolve = resolve
}

// asked returns what was resolved and dialled since the last call.
func (p *pretend) asked() (resolved, dialled []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	resolved, dialled, p.resolved, p.dialled = p.resolved, p.dialled, nil, nil
	return resolved, dialled
}

func zone(_ context.Context, name string) []string {
	if addrs, ok := map[string][]string{
		"private.example": {"10.0.0.1"}, "loopback.example": {"127.0.0.1"}, "own.example": {"203.0.113.9"},
		"mixed.example": {"10.0.0.1", "192.0.2.2", "192.0.2.1"}, "missing.example": nil,
	}[name]; ok {
		return addrs
	}
	return []string{"192.0.2.1"}
}

// link is the gateway's end of a cable in memory.
type link struct {
	fromGuest chan []byte
	toGuest   func(frame []byte)
	closed    context.Context
	close     context.CancelFunc
}

func (l *link) Read(p []byte) (int, error) {
	select {
	case frame := <-l.fromGuest:
		return copy(p, frame), nil
	case <-l.closed.Done():
		return 0, net.ErrClosed
	}
}

func (l *link) Write(p []byte) (int, error) {
	l.toGuest(p)
	return len(p), nil
}

func (l *link) Close() error {
	l.close()
	return nil
}

func (l *link) send(frame []byte) {
	select {
	case l.fromGuest <- frame:
	case <-l.closed.Done():
	}
}

// rig is a gateway between a guest's network stack and a pretend network.
type rig struct {
	*Gateway
	t     *testing.T
	hosts *pretend
	cable *link
	guest *stack.Stack
	// strays gets the frames for stranger, of which the guest's stack knows nothing.
	strays chan header.IPv4
}

// stranger is the source of frames that a test builds by hand.
var stranger = netip.MustParseAddr("198.18.0.6")

// newRig starts under an allowlist of the entries.
func newRig(t *testing.T, services map[string]http.Handler, entries ...string) *rig {
	t.Helper()
	r := &rig{t: t, hosts: &pretend{resolve: zone, listeners: map[string]string{}}, strays: make(chan header.IPv4, 4096)}
	r.guest = stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{arp.NewProtocol, ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	card := channel.New(4096, frameSize, tcpip.LinkAddress(wire.GuestMAC))
	if err := r.guest.CreateNIC(nic, ethernet.New(card)); err != nil {
		t.Fatal(err)
	}
	for own, gateway := range map[netip.Prefix]netip.Addr{wire.GuestIPv4: wire.GatewayIPv4, wire.GuestIPv6: wire.GatewayIPv6} {
		_, protocol := full(netip.AddrPortFrom(gateway, 0))
		withPrefix := tcpip.ProtocolAddress{Protocol: protocol, AddressWithPrefix: address(own.Addr()).WithPrefix()}
		if err := r.guest.AddProtocolAddress(nic, withPrefix, stack.AddressProperties{}); err != nil {
			t.Fatal(err)
		}
		if err := r.guest.AddStaticNeighbor(nic, protocol, address(gateway), tcpip.LinkAddress(wire.GatewayMAC)); err != nil {
			t.Fatal(err)
		}
	}
	r.guest.SetRouteTable([]tcpip.Route{
		{Destination: header.IPv4EmptySubnet, NIC: nic, Gateway: address(wire.GatewayIPv4)},
		{Destination: header.IPv6EmptySubnet, NIC: nic, Gateway: address(wire.GatewayIPv6)},
	})

	r.cable = &link{fromGuest: make(chan []byte), toGuest: func(frame []byte) {
		if packet := header.IPv4(frame[header.EthernetMinimumSize:]); packet.IsValid(len(packet)) && packet.DestinationAddress() == address(stranger) {
			select {
			case r.strays <- slices.Clone(packet):
			default:
			}
			return
		}
		pkt := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(frame)})
		card.InjectInbound(0, pkt)
		pkt.DecRef()
	}}
	r.cable.closed, r.cable.close = context.WithCancel(context.Background())
	var pump sync.WaitGroup
	pump.Go(func() {
		for pkt := card.ReadContext(r.cable.closed); pkt != nil; pkt = card.ReadContext(r.cable.closed) {
			r.cable.send(pkt.ToView().ToSlice())
			pkt.DecRef()
		}
	})
	var err error
	r.Gateway, err = New(r.cable, Options{Network: r.hosts, Services: services})
	must(t, err)
	t.Cleanup(func() {
		r.Close()
		pump.Wait()
		r.guest.Destroy()
	})
	if len(entries) > 0 {
		r.set(policy.Allowlist, entries...)
	}
	return r
}

func full(to netip.AddrPort) (tcpip.FullAddress, tcpip.NetworkProtocolNumber) {
	addr := tcpip.FullAddress{NIC: nic, Addr: address(to.Addr()), Port: to.Port()}
	if to.Addr().Is4() {
		return addr, ipv4.ProtocolNumber
	}
	return addr, ipv6.ProtocolNumber
}

func (r *rig) set(mode policy.Mode, entries ...string) {
	r.t.Helper()
	rules, err := policy.Policy{Mode: mode, Allow: entries}.Compile(nil)
	must(r.t, err)
	r.SetRules(rules)
}

// listen puts a listener of the test behind the pretend addresses.
func (r *rig) listen(addrs ...string) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	r.t.Cleanup(func() { _ = listener.Close() })
	r.hosts.mu.Lock()
	defer r.hosts.mu.Unlock()
	for _, addr := range addrs {
		r.hosts.listeners[addr] = listener.Addr().String()
	}
	return listener
}

func (r *rig) serve(handle func(net.Conn), addrs ...string) {
	listener := r.listen(addrs...)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

func echo(conn net.Conn) { _, _ = io.Copy(struct{ io.Writer }{conn}, conn) }

// serveWeb answers at 192.0.2.1:80.
func (r *rig) serveWeb(handler http.HandlerFunc) {
	server, listener := &http.Server{Handler: handler, ErrorLog: silent}, r.listen("192.0.2.1:80")
	r.t.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
}

func (r *rig) dialUDP(to netip.AddrPort) net.Conn {
	addr, protocol := full(to)
	conn, err := gonet.DialUDP(r.guest, nil, &addr, protocol)
	must(r.t, err)
	must(r.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (r *rig) query(name string, kind uint16) *dns.Msg {
	r.t.Helper()
	conn := &dns.Conn{Conn: r.dialUDP(netip.AddrPortFrom(wire.GatewayIPv4, 53))}
	defer conn.Close()
	must(r.t, conn.WriteMsg(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind)))
	reply, err := conn.ReadMsg()
	must(r.t, err)
	return reply
}

// find gives the address at which the guest would look for "host:port".
func (r *rig) find(target string) (netip.AddrPort, bool) {
	if to, err := netip.ParseAddrPort(target); err == nil {
		return to, true
	}
	name, port, _ := strings.Cut(target, ":")
	answer := r.query(name, dns.TypeA).Answer
	if len(answer) == 0 {
		return netip.AddrPort{}, false
	}
	return netip.MustParseAddrPort(answer[0].(*dns.A).A.String() + ":" + port), true
}

func (r *rig) dial(target string) (*gonet.TCPConn, error) {
	to, ok := r.find(target)
	if !ok {
		return nil, errors.New("no such host")
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	addr, protocol := full(to)
	conn, err := gonet.DialContextTCP(ctx, r.guest, addr, protocol)
	if err != nil {
		if ctx.Err() != nil {
			r.t.Errorf("%s was neither accepted nor refused", target)
		}
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

func (r *rig) open(target string) *gonet.TCPConn {
	r.t.Helper()
	conn, err := r.dial(target)
	must(r.t, err)
	return conn
}

func echoes(conn net.Conn) bool {
	got := make([]byte, 4)
	_, _ = io.WriteString(conn, "ping")
	_, _ = io.ReadFull(conn, got)
	return string(got) == "ping"
}

// reaches reports whether an echo server answers at the target.
func (r *rig) reaches(target string) bool {
	conn, err := r.dial(target)
	if err != nil {
		return false
	}
	defer conn.Close()
	return echoes(conn)
}

// ask sends one request and gives the status and body, or "closed".
func ask(conn net.Conn, line, host string, headers ...string) string {
	fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", line, strings.Join(append(headers, "Host: "+host), "\r\n"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "no answer"
	} else if err != nil {
		return "closed"
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return strings.TrimSpace(strconv.Itoa(response.StatusCode) + " " + string(body))
}

// logged drains the log, a line for each decision.
func (r *rig) logged() (lines []string) {
	all, _ := r.Drain()
	for _, d := range all {
		if d.Allowed != (d.Reason == "") {
			r.t.Errorf("%+v contradicts itself", d)
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s:%d x%d %s", d.Protocol, d.Host, d.Port, d.Count, d.Reason)))
	}
	return lines
}

func (r *rig) slots() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.flows)
}

// awaitIdle waits until the gateway holds no flow and no TCP socket.
func (r *rig) awaitIdle() {
	r.t.Helper()
	eventually(r.t, "every flow has ended", func() bool { return r.slots() == 0 && r.sockets() == 0 })
}

// sockets counts the TCP sockets in the gateway's stack.
func (r *rig) sockets() int {
	all := map[*tcp.Endpoint]bool{}
	for _, endpoint := range r.stack.RegisteredEndpoints() {
		if socket, ok := endpoint.(*tcp.Endpoint); ok {
			all[socket] = true
		}
	}
	return len(all)
}
