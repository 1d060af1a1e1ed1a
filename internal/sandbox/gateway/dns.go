package gateway

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"

	"github.com/miekg/dns"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"

	"cordon/internal/sandbox/policy"
	"cordon/internal/sandbox/wire"
)

var (
	// reserved holds the link's addresses, the proof's and the made-up ones. None
	// is ever dialled.
	reserved = netip.MustParsePrefix("198.18.0.0/15")
	madeUp   = netip.MustParsePrefix("198.19.0.0/16")
)

// names gives each allowed name a made-up address, by which a later flow tells
// the name that it is for.
type names struct {
	mu     sync.Mutex
	last   netip.Addr
	byName map[string]netip.Addr
	byAddr map[netip.Addr]string
}

// addr is false once the addresses have run out.
func (n *names) addr(name string) (netip.Addr, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byName == nil {
		n.last, n.byName, n.byAddr = madeUp.Addr(), map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	if _, known := n.byName[name]; !known && madeUp.Contains(n.last.Next()) {
		n.last = n.last.Next()
		n.byName[name], n.byAddr[n.last] = n.last, name
	}
	addr, ok := n.byName[name]
	return addr, ok
}

func (n *names) name(addr netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.byAddr[addr]
	return name, ok
}

// Names lists the names that have made-up addresses, in the order of those. A guest
// that is restored still holds the addresses, so its new gateway must agree on them.
func (g *Gateway) Names() (all []string) {
	for addr := madeUp.Addr().Next(); ; addr = addr.Next() {
		name, known := g.names.name(addr)
		if !known {
			return all
		}
		all = append(all, name)
	}
}

func (g *Gateway) startDNS() error {
	conn, err := gonet.DialUDP(g.stack, &tcpip.FullAddress{NIC: nic, Addr: address(wire.GatewayIPv4), Port: 53}, nil, ipv4.ProtocolNumber)
	if err != nil {
		return fmt.Errorf("starting the gateway's DNS: %w", err)
	}
	g.workers.Go(func() {
		defer conn.Close()
		packet := make([]byte, dns.DefaultMsgSize)
		for {
			n, guest, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			var query dns.Msg
			if query.Unpack(packet[:n]) != nil || len(query.Question) != 1 {
				continue
			}
			if reply, err := g.answer(&query).Pack(); err == nil {
				_, _ = conn.WriteTo(reply, guest)
			}
		}
	})
	return nil
}

// answer asks no other server, so no look-up leaves the machine.
func (g *Gateway) answer(query *dns.Msg) *dns.Msg {
	question := query.Question[0]
	reply := new(dns.Msg).SetReply(query)
	// Uncompressed, the answer for a long name would pass 512 bytes.
	reply.RecursionAvailable, reply.Compress = true, true

	name, err := policy.Normalize(question.Name)
	if err != nil || !g.rulesFor(name).MayReach(name, policy.AnyPort) {
		g.record(decision{
			host: strings.ToLower(strings.TrimSuffix(question.Name, ".")), port: 53, protocol: "dns",
			reason: notAllowed, twin: question.Qtype == dns.TypeAAAA,
		})
		reply.Rcode = dns.RcodeNameError
		return reply
	}
	if question.Qtype != dns.TypeA {
		return reply
	}
	addr, ok := g.names.addr(name)
	if !ok {
		reply.Rcode = dns.RcodeServerFailure
		return reply
	}
	reply.Answer = []dns.RR{&dns.A{
		Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET},
		A:   addr.AsSlice(),
	}}
	return reply
}
