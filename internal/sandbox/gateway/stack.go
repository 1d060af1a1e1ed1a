package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"syscall"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/link/ethernet"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"cordon/internal/sandbox/wire"
)

const (
	nic       = 1
	frameSize = wire.MTU + header.EthernetMinimumSize
	// window bounds, in each direction, what one flow can make the host buffer.
	window = 256 << 10
)

// startStack builds a stack that answers for every address.
func (g *Gateway) startStack(link io.ReadWriter) error {
	g.stack = stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	g.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(g.stack, window, maxFlows, g.serveTCP).HandlePacket)
	g.stack.SetTransportProtocolHandler(udp.ProtocolNumber, g.refuseUDP)
	g.stack.SetRouteTable([]tcpip.Route{
		{Destination: header.IPv4EmptySubnet, NIC: nic, Gateway: address(wire.GuestIPv4.Addr())},
		{Destination: header.IPv6EmptySubnet, NIC: nic, Gateway: address(wire.GuestIPv6.Addr())},
	})
	// Every refusal is to be immediate, however many there are.
	g.stack.SetICMPLimit(1e6)

	card := channel.New(1024, frameSize, tcpip.LinkAddress(wire.GatewayMAC))
	sack := tcpip.TCPSACKEnabled(true)
	// A socket in TIME-WAIT would hold its flow's slot, and on this link no
	// segment arrives late.
	timeWait := tcpip.TCPTimeWaitTimeoutOption(0)
	for _, err := range []tcpip.Error{
		g.stack.SetTransportProtocolOption(tcp.ProtocolNumber, &timeWait),
		g.stack.SetTransportProtocolOption(tcp.ProtocolNumber, &sack),
		g.stack.SetTransportProtocolOption(tcp.ProtocolNumber, &tcpip.TCPSendBufferSizeRangeOption{Min: 4096, Default: window, Max: window}),
		g.stack.SetTransportProtocolOption(tcp.ProtocolNumber, &tcpip.TCPReceiveBufferSizeRangeOption{Min: 4096, Default: window, Max: window}),
		g.stack.CreateNIC(nic, pointToPoint{ethernet.New(card)}),
		g.stack.SetPromiscuousMode(nic, true),
		g.stack.SetSpoofing(nic, true),
	} {
		if err != nil {
			return fmt.Errorf("starting the gateway's network stack: %s", err)
		}
	}
	if err := g.startDNS(); err != nil {
		return err
	}
	g.workers.Go(func() { receive(link, card) })
	g.workers.Go(func() { g.transmit(link, card) })
	return nil
}

// pointToPoint sends every frame to the guest, with no address resolution.
type pointToPoint struct{ *ethernet.Endpoint }

func (p pointToPoint) Capabilities() stack.LinkEndpointCapabilities {
	// A frame crosses only memory, so its checksum needs no check.
	return p.Endpoint.Capabilities()&^stack.CapabilityResolutionRequired | stack.CapabilityRXChecksumOffload
}

func (p pointToPoint) AddHeader(pkt *stack.PacketBuffer) {
	pkt.EgressRoute.RemoteLinkAddress = tcpip.LinkAddress(wire.GuestMAC)
	p.Endpoint.AddHeader(pkt)
}

func receive(link io.Reader, card *channel.Endpoint) {
	frame := make([]byte, frameSize)
	for {
		n, err := link.Read(frame)
		if errors.Is(err, syscall.ENOBUFS) {
			continue
		} else if err != nil {
			return
		}
		if !isTCPOrUDP(frame[:n]) {
			continue
		}
		pkt := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(frame[:n])})
		card.InjectInbound(0, pkt)
		pkt.DecRef()
	}
}

// isTCPOrUDP keeps all other protocols from the stack, which would answer a ping
// to any address.
func isTCPOrUDP(frame []byte) bool {
	if len(frame) < header.EthernetMinimumSize+header.IPv4MinimumSize {
		return false
	}
	var protocol tcpip.TransportProtocolNumber
	switch packet := frame[header.EthernetMinimumSize:]; header.Ethernet(frame).Type() {
	case ipv4.ProtocolNumber:
		protocol = header.IPv4(packet).TransportProtocol()
	case ipv6.ProtocolNumber:
		protocol = tcpip.TransportProtocolNumber(header.IPv6(packet).NextHeader())
	}
	return protocol == tcp.ProtocolNumber || protocol == udp.ProtocolNumber
}

func (g *Gateway) transmit(link io.Writer, card *channel.Endpoint) {
	for pkt := card.ReadContext(g.ctx); pkt != nil; pkt = card.ReadContext(g.ctx) {
		frame := pkt.ToView()
		_, _ = link.Write(frame.AsSlice()) // A lost frame is TCP's to send again.
		frame.Release()
		pkt.DecRef()
	}
}

// refuseUDP gets every datagram but those for the gateway's DNS. Leaving one
// unhandled makes the stack answer "port unreachable".
func (g *Gateway) refuseUDP(id stack.TransportEndpointID, _ *stack.PacketBuffer) (handled bool) {
	host := destination(id).String()
	if name, ok := g.names.name(destination(id)); ok {
		host = name
	}
	g.record(decision{host: host, port: id.LocalPort, protocol: "udp", reason: "only TCP leaves a sandbox"})
	return false
}

func address(addr netip.Addr) tcpip.Address { return tcpip.AddrFromSlice(addr.AsSlice()) }

func destination(id stack.TransportEndpointID) netip.Addr {
	addr, _ := netip.AddrFromSlice(id.LocalAddress.AsSlice())
	return addr
}
