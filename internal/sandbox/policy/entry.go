package policy

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

const (
	// InternalDomain holds the names that cordon itself answers for. Only an
	// exact entry reaches one.
	InternalDomain = ".cordon.internal"
	// HostLoopback names, with a port, that port on the host's loopback.
	HostLoopback = "host" + InternalDomain
)

// entry is a name, a wildcard or a block of addresses.
type entry struct {
	// written is the entry, or the preset, as the policy has it, and text is what was parsed.
	written, text string
	name          string
	wildcard      bool
	block         netip.Prefix
	// The ports are 0 when none was given: 80 and 443 for a name, any for an address.
	firstPort, lastPort uint16
	// floor is the lowest class of address that the entry reaches.
	floor Class
}

var (
	hostName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}$`)
	numeric  = regexp.MustCompile(`(^|\.)[0-9]+$`)
	idnaHost = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

// Normalize gives a host name the one form in which names are compared.
func Normalize(host string) (string, error) {
	name, err := idnaHost.ToASCII(strings.TrimSuffix(host, "."))
	if err != nil || len(name) > 253 || !hostName.MatchString(name) || numeric.MatchString(name) {
		return "", errors.New("not a host name; write host, *.host, host:port, an address or a CIDR block")
	}
	return name, nil
}

func isInternal(name string) bool { return strings.HasSuffix(name, InternalDomain) }

func parseEntry(text string) (e entry, err error) {
	if strings.Contains(text, "://") {
		return e, errors.New("write the host alone, without a scheme or a path")
	}
	if host, ports, err := net.SplitHostPort(text); err == nil {
		e.firstPort, e.lastPort, err = parsePorts(ports)
		if err != nil {
			return e, err
		}
		text = host
	}
	if block, ok := ParseBlock(text); ok {
		e.block = block
		return e, nil
	}
	text, e.wildcard = strings.CutPrefix(text, "*.")
	e.name, err = Normalize(text)
	if err != nil {
		return e, err
	}
	if e.wildcard && isInternal("."+e.name) {
		return e, errors.New("no wildcard reaches cordon's own names; write the name in full")
	}
	if e.name == HostLoopback && e.firstPort == 0 {
		return e, errors.New("name the port too, as in " + HostLoopback + ":5432")
	}
	return e, nil
}

// ParseBlock reads an address or a CIDR block.
func ParseBlock(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), true
	}
	block, err := netip.ParsePrefix(text)
	// Flows are matched by their unmapped address.
	block = block.Masked()
	if block.Addr().Is4In6() {
		block = netip.PrefixFrom(block.Addr().Unmap(), block.Bits()-96)
	}
	return block, err == nil
}

// parsePorts reads N, LOW-HIGH or *.
func parsePorts(text string) (first, last uint16, err error) {
	if text == "*" {
		return 1, math.MaxUint16, nil
	}
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	a, errLow := strconv.ParseUint(low, 10, 16)
	b, errHigh := strconv.ParseUint(high, 10, 16)
	if errLow != nil || errHigh != nil || a == 0 || a > b {
		return 0, 0, fmt.Errorf("%q is not a port", text)
	}
	return uint16(a), uint16(b), nil
}

func (e entry) matchesName(name string) bool {
	if e.wildcard {
		return strings.HasSuffix(name, "."+e.name) && !isInternal(name)
	}
	return name != "" && name == e.name
}

func (e entry) matchesPort(port uint16) bool {
	if e.firstPort != 0 {
		return e.firstPort <= port && port <= e.lastPort
	}
	return e.block.IsValid() || port == 80 || port == 443
}

// lowest is the floor of an entry as it is written.
func (e entry) lowest() Class {
	switch {
	case e.block.IsSingleIP():
		return OwnAddr
	case e.block.IsValid() && insidePrivate(e.block):
		return PrivateAddr
	case e.block.IsValid() || e.wildcard:
		// Whoever owns a domain under a wildcard can point it anywhere, and a
		// block that also covers public addresses is a wildcard.
		return PublicAddr
	}
	return LoopbackAddr // Private registries have private addresses.
}

func (e entry) allows(f Flow, class Class) bool {
	switch {
	case !e.matchesPort(f.Port) || class < e.floor:
		return false
	case e.block.IsValid():
		return f.Name == "" && e.block.Contains(f.Addr.Unmap())
	}
	return e.matchesName(f.Name)
}
