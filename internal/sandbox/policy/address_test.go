package policy

import (
	"net/netip"
	"testing"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		class        Class
		addr, public string
	}{
		{PrivateAddr, "10.0.0.0", "9.255.255.255"},
		{PrivateAddr, "10.255.255.255", "11.0.0.0"},
		{PrivateAddr, "172.16.0.0", "172.15.255.255"},
		{PrivateAddr, "172.31.255.255", "172.32.0.0"},
		{PrivateAddr, "192.168.255.255", "192.169.0.0"},
		{PrivateAddr, "100.64.0.0", "100.63.255.255"},
		{PrivateAddr, "100.127.255.255", "100.128.0.0"},
		{PrivateAddr, "fd00::1", "2001:db8::1"},
		{PrivateAddr, "fec0::1%eth0", "3fff::1"},
		{LoopbackAddr, "127.255.255.255", "128.0.0.0"},
		{LoopbackAddr, "::1", "2001:db8::1"},
		{OwnAddr, "203.0.113.9", "203.0.113.8"},
		{OwnAddr, "10.0.0.9", "198.51.100.9"},
		{OwnAddr, "2001:db8::9%eth0", "2001:db8::8"},
		{SpecialAddr, "0.0.0.0", "1.0.0.0"},
		{SpecialAddr, "0.255.255.255", "1.0.0.0"},
		{SpecialAddr, "169.254.0.0", "169.253.255.255"},
		{SpecialAddr, "169.254.169.254", "169.255.0.0"},
		{SpecialAddr, "168.63.129.16", "168.63.129.17"},
		{SpecialAddr, "192.0.0.192", "192.0.2.1"},
		{SpecialAddr, "224.0.0.0", "223.255.255.255"},
		{SpecialAddr, "255.255.255.255", "223.255.255.255"},
		{SpecialAddr, "::", "2001:db8::"},
		{SpecialAddr, "fe80::1%eth0", "2001:db8::1"},
		{SpecialAddr, "ff02::1", "2001:db8::1"},
		{SpecialAddr, "fd00:ec2::254", "2001:db8::254"},
		{SpecialAddr, "2001::1", "2001:1::1"},
		{SpecialAddr, "64:ff9b:1::192.0.2.1", "64:ff9b::192.0.2.1"},
	} {
		for text, want := range map[string]Class{c.addr: c.class, c.public: PublicAddr} {
			for _, addr := range wrappings(netip.MustParseAddr(text)) {
				if got := Classify(addr, own); got != want {
					t.Errorf("%s is of class %d, want %d", addr, got, want)
				}
			}
		}
	}
	if got := Classify(netip.Addr{}, own); got != SpecialAddr {
		t.Errorf("the zero address is of class %d", got)
	}
}

// wrappings lists an address and the IPv6 addresses that lead to it.
func wrappings(addr netip.Addr) []netip.Addr {
	all := []netip.Addr{addr}
	if !addr.Is4() {
		return all
	}
	for _, prefix := range []string{"::", "::ffff:", "::ffff:0:", "64:ff9b::"} {
		all = append(all, netip.MustParseAddr(prefix+addr.String()))
	}
	b := addr.As4()
	return append(all, netip.AddrFrom16([16]byte{0x20, 0x02, b[0], b[1], b[2], b[3], 15: 1}))
}
