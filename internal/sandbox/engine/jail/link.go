package jail

import (
	"encoding/binary"
	"errors"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine/card"
	"cordon/internal/sandbox/wire"
)

// makeLink makes the only network in the jail: a veth pair with both ends in
// here. runsc takes over the end that has addresses. The other has none, and is
// returned as a packet socket for the gateway.
func makeLink() (int, error) {
	// No link-local addresses, or runsc would take the gateway's end too.
	hasIPv6, err := card.NoLinkLocal("default")
	if err != nil {
		return 0, err
	}
	if err := netlink.LinkAdd(&netlink.Veth{
		LinkAttrs:        netlink.LinkAttrs{Name: "eth0", MTU: wire.MTU, HardwareAddr: wire.GuestMAC, TxQLen: -1},
		PeerName:         "gateway",
		PeerHardwareAddr: wire.GatewayMAC,
	}); err != nil {
		return 0, err
	}
	gateway, err := netlink.LinkByName("gateway")
	if err != nil {
		return 0, err
	} else if err := errors.Join(netlink.LinkSetUp(gateway), card.Configure(hasIPv6)); err != nil {
		return 0, err
	}
	return packetSocket(gateway.Attrs().Index)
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
