package jail

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// makeLink makes the only network in the jail: a veth pair with both ends in
// here. runsc takes over the end that has addresses. The other has none, and is
// returned as a packet socket for the gateway.
func makeLink() (int, error) {
	// No link-local addresses, or runsc would take the gateway's end too.
	err := os.WriteFile("/proc/sys/net/ipv6/conf/default/addr_gen_mode", []byte("1"), 0)
	hasIPv6 := err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if err := netlink.LinkAdd(&netlink.Veth{
		LinkAttrs:        netlink.LinkAttrs{Name: "eth0", MTU: wire.MTU, HardwareAddr: wire.GuestMAC, TxQLen: -1},
		PeerName:         "gateway",
		PeerHardwareAddr: wire.GatewayMAC,
	}); err != nil {
		return 0, err
	}
	links := map[string]netlink.Link{}
	for _, name := range []string{"lo", "gateway", "eth0"} {
		if links[name], err = netlink.LinkByName(name); err != nil {
			return 0, err
		}
		if err := netlink.LinkSetUp(links[name]); err != nil {
			return 0, err
		}
	}
	if err := configure(links["eth0"], wire.GuestIPv4, wire.GatewayIPv4); err != nil {
		return 0, err
	}
	if hasIPv6 {
		if err := configure(links["eth0"], wire.GuestIPv6, wire.GatewayIPv6); err != nil {
			return 0, err
		}
	}
	return packetSocket(links["gateway"].Attrs().Index)
}

func configure(card netlink.Link, own netip.Prefix, gateway netip.Addr) error {
	index := card.Attrs().Index
	address := &net.IPNet{IP: own.Addr().AsSlice(), Mask: net.CIDRMask(own.Bits(), own.Addr().BitLen())}
	return errors.Join(
		netlink.AddrAdd(card, &netlink.Addr{IPNet: address, Flags: unix.IFA_F_NODAD}),
		netlink.NeighAdd(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: gateway.AsSlice(), HardwareAddr: wire.GatewayMAC}),
		netlink.RouteAdd(&netlink.Route{LinkIndex: index, Gw: gateway.AsSlice()}),
	)
}

func packetSocket(index int) (int, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	everyProtocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	const buffer = 4 << 20 // The kernel lowers this to the host's maximum.
	return fd, errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, buffer),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, buffer),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: index}),
	)
}
