package gateway

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"cordon/internal/sandbox/policy"
	"cordon/internal/sandbox/wire"
)

func frameTo(to netip.Addr, protocol tcpip.TransportProtocolNumber, payload []byte) []byte {
	frame := make([]byte, header.EthernetMinimumSize+header.IPv4MinimumSize)
	header.Ethernet(frame).Encode(&header.EthernetFields{
		SrcAddr: tcpip.LinkAddress(wire.GuestMAC), DstAddr: tcpip.LinkAddress(wire.GatewayMAC), Type: header.IPv4ProtocolNumber,
	})
	packet := header.IPv4(frame[header.EthernetMinimumSize:])
	packet.Encode(&header.IPv4Fields{
		TotalLength: uint16(len(packet) + len(payload)), TTL: 64, Protocol: uint8(protocol), SrcAddr: address(stranger), DstAddr: address(to),
	})
	packet.SetChecksum(^packet.CalculateChecksum())
	return append(frame, payload...)
}

// segment is a bare TCP segment from the stranger's port.
func segment(port uint16, to netip.AddrPort, flags header.TCPFlags, seq uint32) []byte {
	s := make(header.TCP, header.TCPMinimumSize)
	s.Encode(&header.TCPFields{SrcPort: port, DstPort: to.Port(), SeqNum: seq, DataOffset: header.TCPMinimumSize, Flags: flags, WindowSize: 1024})
	s.SetChecksum(^s.CalculateChecksum(header.PseudoHeaderChecksum(header.TCPProtocolNumber, address(stranger), address(to.Addr()), uint16(len(s)))))
	return frameTo(to.Addr(), header.TCPProtocolNumber, s)
}

func datagram(to netip.AddrPort, payload []byte) []byte {
	d := make(header.UDP, header.UDPMinimumSize)
	d.Encode(&header.UDPFields{SrcPort: 1000, DstPort: to.Port(), Length: uint16(len(d) + len(payload))})
	return frameTo(to.Addr(), header.UDPProtocolNumber, append(d, payload...))
}

func (r *rig) stray() header.IPv4 {
	r.t.Helper()
	select {
	case packet := <-r.strays:
		return packet
	case <-time.After(patience):
		r.t.Fatal("the gateway sent nothing")
		return nil
	}
}

func TestUDPIsRefusedAndPingDropped(t *testing.T) {
	r := newRig(t, nil)
	r.set(policy.Public)
	named, _ := r.find("a.example:443")
	ping := make(header.ICMPv4, header.ICMPv4MinimumSize)
	ping.SetType(header.ICMPv4Echo)
	ping.SetChecksum(^checksum.Checksum(ping, 0))

	// Frames are answered in order, so an answer to the ping would come first.
	for _, to := range []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:53"), named} {
		r.cable.send(frameTo(to.Addr(), header.ICMPv4ProtocolNumber, ping))
		r.cable.send(datagram(to, []byte("data")))
		got := r.stray()
		if answer := header.ICMPv4(got.Payload()); got.TransportProtocol() != header.ICMPv4ProtocolNumber ||
			answer.Type() != header.ICMPv4DstUnreachable || answer.Code() != header.ICMPv4PortUnreachable {
			t.Errorf("%s answered % x, want port unreachable", to, got)
		}
	}
	same(t, "log", r.logged(), "udp 192.0.2.1:53 x1 only TCP leaves a sandbox", "udp a.example:443 x1 only TCP leaves a sandbox")
	resolved, dialled := r.hosts.asked()
	same(t, "asked of the host", append(resolved, dialled...))

	_, err := r.dialUDP(netip.MustParseAddrPort("[2001:db8::1]:53")).Write([]byte("data"))
	must(t, err)
	r.serve(echo, "[2001:db8::1]:53")
	if !r.reaches("[2001:db8::1]:53") {
		t.Error("TCP does not get through")
	}
	same(t, "log", r.logged(), "udp 2001:db8::1:53 x1 only TCP leaves a sandbox", "tcp 2001:db8::1:53 x1")
}

func TestGarbageLeavesTheGatewayWorking(t *testing.T) {
	r := newRig(t, nil, "a.example:7")
	r.serve(echo, "192.0.2.1:7")
	server := netip.AddrPortFrom(wire.GatewayIPv4, 53)
	query, err := new(dns.Msg).SetQuestion("a.example.", dns.TypeA).Pack()
	must(t, err)
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)

	valid := [][]byte{datagram(server, query), segment(1000, netip.MustParseAddrPort("192.0.2.1:7"), header.TCPFlagSyn, 0)}
	for _, frame := range valid {
		for cut := range frame {
			r.cable.send(frame[:cut])
		}
	}
	for i := range 1000 {
		noise := make([]byte, random.IntN(100))
		_, _ = source.Read(noise)
		changed := slices.Clone(valid[i%2])
		changed[random.IntN(len(changed))] = byte(random.Uint32())
		asIPv6 := slices.Concat(valid[0][:12], []byte{0x86, 0xdd, 0x60, 0, 0, 0, 0, byte(i), 6}, noise)
		for _, frame := range [][]byte{noise, changed, asIPv6, datagram(server, noise), frameTo(server.Addr(), header.TCPProtocolNumber, noise)} {
			r.cable.send(frame)
		}
		if i%20 == 0 {
			r.query("a.example", dns.TypeA) // Keeps the server's queue from overflowing.
		}
	}
	r.cable.send(datagram(server, make([]byte, 2*frameSize)))
	if !r.reaches("a.example:7") {
		t.Error("the gateway stopped working")
	}
	_, dialled := r.hosts.asked()
	same(t, "dialled", dialled, "192.0.2.1:7")
}

func TestDNS(t *testing.T) {
	r := newRig(t, nil, "*.example")
	first, _ := r.find("a.example:80")
	again, _ := r.find("A.Example.:80")
	other, _ := r.find("b.example:80")
	if !madeUp.Contains(first.Addr()) || again != first || other == first {
		t.Errorf("a, A and b are at %s, %s and %s", first, again, other)
	}
	for _, c := range []struct {
		name          string
		kind          uint16
		code, answers int
	}{
		{"a.example", dns.TypeAAAA, dns.RcodeSuccess, 0},
		{"a.example", dns.TypeTXT, dns.RcodeSuccess, 0},
		{"a.test", dns.TypeTXT, dns.RcodeNameError, 0},
		{`a\.example`, dns.TypeA, dns.RcodeNameError, 0},
		{".", dns.TypeA, dns.RcodeNameError, 0},
		// The longest name, whose answer must still fit 512 bytes.
		{strings.Repeat("a.", 123) + "example", dns.TypeA, dns.RcodeSuccess, 1},
	} {
		if reply := r.query(c.name, c.kind); reply.Rcode != c.code || len(reply.Answer) != c.answers {
			t.Errorf("%s: got %v", c.name, reply)
		}
	}

	r.names.mu.Lock()
	r.names.last = netip.MustParseAddr("198.19.255.254")
	r.names.mu.Unlock()
	for _, c := range []struct {
		name string
		code int
	}{{"last.example", dns.RcodeSuccess}, {"more.example", dns.RcodeServerFailure}, {"a.example", dns.RcodeSuccess}} {
		if reply := r.query(c.name, dns.TypeA); reply.Rcode != c.code {
			t.Errorf("as the addresses run out, %s gets %v", c.name, reply)
		}
	}
	resolved, _ := r.hosts.asked()
	same(t, "resolved", resolved)
}
