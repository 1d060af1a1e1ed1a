package wire

import (
	"net"
	"net/netip"
)

// Hostname is every guest's name for itself.
const Hostname = "cordon"

// MTU is large because the link never touches a real network, and each frame
// costs system calls and wake-ups on both sides. gVisor reads no more than 65664 bytes at once.
const MTU = 65000

// The link between a guest and its gateway is private to the two, so every
// sandbox uses the same addresses. They come from the ranges reserved for
// benchmarks, which hide no host that a policy could want to name.
var (
	GatewayMAC  = net.HardwareAddr{0x02, 0xc0, 0x4d, 0, 0, 1}
	GuestMAC    = net.HardwareAddr{0x02, 0xc0, 0x4d, 0, 0, 2}
	GatewayIPv4 = netip.MustParseAddr("198.18.0.1")
	GatewayIPv6 = netip.MustParseAddr("2001:2::1")
	GuestIPv4   = netip.MustParsePrefix("198.18.0.2/30")
	GuestIPv6   = netip.MustParsePrefix("2001:2::2/126")
)
