// Package card sets up the guest's end of the link to the gateway, in the caller's network namespace.
package card

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// NoLinkLocal keeps a card, or with "default" every new one, from making up an IPv6 address.
func NoLinkLocal(name string) (hasIPv6 bool, err error) {
	err = os.WriteFile("/proc/sys/net/ipv6/conf/"+name+"/addr_gen_mode", []byte("1"), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, err
}

// Configure brings lo and eth0 up, and routes everything to the gateway.
func Configure(hasIPv6 bool) (err error) {
	var card netlink.Link
	for _, name := range []string{"lo", "eth0"} {
		card, err = netlink.LinkByName(name)
		if err != nil {
			return err
		} else if err := netlink.LinkSetUp(card); err != nil {
			return err
		}
	}
	err = address(card, wire.GuestIPv4, wire.GatewayIPv4)
	if err == nil && hasIPv6 {
		err = address(card, wire.GuestIPv6, wire.GatewayIPv6)
	}
	return err
}

func address(card netlink.Link, own netip.Prefix, gateway netip.Addr) error {
	index := card.Attrs().Index
	address := &net.IPNet{IP: own.Addr().AsSlice(), Mask: net.CIDRMask(own.Bits(), own.Addr().BitLen())}
	return errors.Join(
		netlink.AddrAdd(card, &netlink.Addr{IPNet: address, Flags: unix.IFA_F_NODAD}),
		netlink.NeighAdd(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: gateway.AsSlice(), HardwareAddr: wire.GatewayMAC}),
		netlink.RouteAdd(&netlink.Route{LinkIndex: index, Gw: gateway.AsSlice()}),
	)
}
