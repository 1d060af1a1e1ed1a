package policy

import (
	"errors"
	"fmt"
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
	name     string
	wildcard bool
	block    netip.Prefix
	// port is 0 when none was given: 80 and 443 for a name, any for an address.
	port uint16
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
	switch {
	case strings.HasPrefix(text, "@"):
		return e, errors.New("no such preset here")
	case strings.Contains(text, "://"):
		return e, errors.New("write the host alone, without a scheme or a path")
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return e, fmt.Errorf("%q is not a port", port)
		}
		text, e.port = host, uint16(n)
	}
	if block, err := netip.ParsePrefix(text); err == nil {
		// Flows are matched by their unmapped address.
		if e.block = block.Masked(); e.block.Addr().Is4In6() {
			e.block = netip.PrefixFrom(e.block.Addr().Unmap(), e.block.Bits()-96)
		}
		return e, nil
	}
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		e.block = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		return e, nil
	}
	text, e.wildcard = strings.CutPrefix(text, "*.")
	if e.name, err = Normalize(text); err != nil {
		return e, err
	}
	if e.wildcard && isInternal("."+e.name) {
		return e, errors.New("no wildcard reaches cordon's own names; write the name in full")
	}
	if e.name == HostLoopback && e.port == 0 {
		return e, errors.New("name the port too, as in " + HostLoopback + ":5432")
	}
	return e, nil
}

func (e entry) matchesName(name string) bool {
	if e.wildcard {
		return strings.HasSuffix(name, "."+e.name) && !isInternal(name)
	}
	return name != "" && name == e.name
}

func (e entry) matchesPort(port uint16) bool {
	if e.port != 0 {
		return port == e.port
	}
	return e.block.IsValid() || port == 80 || port == 443
}

func (e entry) allows(f Flow, class Class) bool {
	switch {
	case !e.matchesPort(f.Port):
		return false
	case !e.block.IsValid():
		// Private registries have private addresses, but whoever owns a domain
		// under a wildcard can point it anywhere.
		return e.matchesName(f.Name) && (class == PublicAddr || (!e.wildcard && class != SpecialAddr))
	case f.Name != "" || !e.block.Contains(f.Addr.Unmap()):
		return false
	case class == PrivateAddr:
		// A block that also covers public addresses is a wildcard.
		return insidePrivate(e.block)
	case class == OwnAddr:
		return e.block.IsSingleIP()
	}
	return class == PublicAddr
}
