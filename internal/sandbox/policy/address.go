package policy

import (
	"net/netip"
	"slices"
)

// Class says how close to home an address is.
type Class int

// The classes, from the nearest to home. The zero Class is never reachable.
const (
	// SpecialAddr is unspecified, link-local, multicast or reserved. Cloud
	// metadata services are among these.
	SpecialAddr Class = iota
	LoopbackAddr
	// OwnAddr belongs to one of the host's interfaces.
	OwnAddr
	// PrivateAddr is in a private or shared range.
	PrivateAddr
	// PublicAddr is any other, the ranges for documentation included: package
	// caches on closed networks use them.
	PublicAddr
)

var (
	private = blocks("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10")
	local   = blocks("127.0.0.0/8", "169.254.0.0/16", "fe80::/10")
	special = blocks("0.0.0.0/8", "240.0.0.0/4", "192.0.0.0/24",
		// Teredo and local NAT64 wrap an address in ways that cannot be read from here.
		"2001::/32", "64:ff9b:1::/48",
		// The metadata services that are not link-local: Azure's, Alibaba's, and AWS's on IPv6.
		"168.63.129.16/32", "100.100.100.200/32", "fd00:ec2::254/128")
	// These IPv6 ranges end in an IPv4 address: compatible, mapped, translated, NAT64.
	endInIPv4 = blocks("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func blocks(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func anyContains(all []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(all, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Classify places an address, or the IPv4 address that it wraps. own lists the
// host's addresses.
func Classify(addr netip.Addr, own []netip.Addr) Class {
	addr = addr.WithZone("")
	switch inner := unwrap(addr); {
	case inner.IsLoopback():
		return LoopbackAddr
	case !inner.IsGlobalUnicast() || anyContains(special, inner):
		return SpecialAddr
	case slices.Contains(own, inner) || slices.Contains(own, addr):
		return OwnAddr
	case anyContains(private, inner):
		return PrivateAddr
	}
	return PublicAddr
}

// unwrap returns the IPv4 address within an IPv6 one, or else the address itself.
func unwrap(addr netip.Addr) netip.Addr {
	switch b := addr.As16(); {
	case addr.IsLoopback():
	case anyContains(endInIPv4, addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:]))
	}
	return addr
}

// Unreached returns a part of a block that an entry for the block would not open.
func Unreached(block netip.Prefix) (netip.Prefix, bool) {
	if Classify(block.Addr(), nil) < OwnAddr {
		return block, true
	} else if !insidePrivate(block) {
		for _, part := range slices.Concat(private, local) {
			if part.Overlaps(block) {
				return part, true
			}
		}
	}
	return netip.Prefix{}, false
}

func insidePrivate(block netip.Prefix) bool {
	return slices.ContainsFunc(private, func(p netip.Prefix) bool {
		return p.Contains(block.Addr()) && p.Bits() <= block.Bits()
	})
}
