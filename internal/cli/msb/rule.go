package msb

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/sandbox/policy"
)

// rule is ACTION[:DIRECTION]@TARGET[:PROTOCOL[:PORTS]].
type rule struct {
	// flag is the rule as the user gave it.
	flag                string
	allow               bool
	direction, protocol string
	// The target is a group, a name or a block.
	group, name string
	suffix      bool
	block       netip.Prefix
	low, high   uint16
}

var (
	ruleText = regexp.MustCompile(`^(allow|deny)(?::(egress|ingress|any))?@(\[[^\]]*\]|[^:\[\]]+)(?::([^:]+)(?::([^:]+))?)?$`)
	groups   = strings.Fields("any dns public private loopback link-local meta multicast host")
)

func parseRule(text string) (r rule, err error) {
	match := ruleText.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return r, errors.New("write allow@HOST[:tcp[:PORTS]], with an IPv6 address in brackets")
	}
	r = rule{allow: match[1] == "allow", direction: cmp.Or(match[2], "egress"), protocol: cmp.Or(match[4], "any"), low: 1, high: 65535}
	if !slices.Contains([]string{"any", "tcp", "udp", "icmpv4", "icmpv6"}, r.protocol) {
		return r, fmt.Errorf("%q is no protocol; ports follow one, as in %s:tcp:443", r.protocol, match[3])
	}
	if ports := cmp.Or(match[5], "any"); ports != "any" {
		first, last, isRange := strings.Cut(ports, "-")
		if !isRange {
			last = first
		}
		low, badLow := strconv.ParseUint(first, 10, 16)
		high, badHigh := strconv.ParseUint(last, 10, 16)
		if badLow != nil || badHigh != nil || high == 0 || low > high {
			return r, fmt.Errorf("%q is neither a port nor a range LOW-HIGH", ports)
		}
		r.low, r.high = uint16(max(low, 1)), uint16(high)
	}
	return r, r.setTarget(match[3])
}

func (r *rule) setTarget(text string) (err error) {
	if slices.Contains(groups, text) {
		r.group = text
		return nil
	} else if text[0] == '@' {
		r.name = text // A preset, which the service knows.
		return nil
	}
	address := strings.Trim(text, "[]")
	if addr, err := netip.ParseAddr(address); err == nil {
		address += "/" + strconv.Itoa(addr.BitLen())
	}
	block, err := netip.ParsePrefix(address)
	if text[0] == '[' && (!block.Addr().Is6() || block.Addr().Is4In6()) {
		return errors.New("brackets are for an IPv6 address or block")
	} else if err == nil {
		r.block = block.Masked()
		return nil
	}
	name, exact := strings.CutPrefix(text, "domain=")
	if !exact {
		name, r.suffix = strings.CutPrefix(text, "*.")
		if !r.suffix {
			name, r.suffix = strings.CutPrefix(text, "suffix=")
		}
	}
	r.name, err = policy.Normalize(name)
	switch {
	case err != nil:
		return fmt.Errorf("%q is no host name, address or block", text)
	case r.name == policy.HostLoopback && !r.suffix:
		r.name, r.group = "", "host"
	case exact || strings.Contains(r.name, "."):
	case r.suffix:
		return errors.New("a suffix needs two labels or more")
	default:
		return fmt.Errorf("%q is none of the groups (%s); for a host of that name, write domain=%[1]s", text, strings.Join(groups, ", "))
	}
	return nil
}

var privateBlocks = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"}

func (r rule) anyPort() bool { return r.low == 1 && r.high == 65535 }

// entries lists what a rule that allows adds to a policy, apart from its mode.
func (r rule) entries() (entries []string, err error) {
	switch {
	case r.direction != "egress":
		return nil, errNoIngress
	case r.group == "dns":
		return nil, nil // The gateway answers for every name that is allowed.
	case r.protocol != "any" && r.protocol != "tcp":
		return nil, errors.New("only TCP leaves a sandbox")
	case strings.HasPrefix(r.name, "@") && r.anyPort():
		return []string{r.name}, nil
	case r.group == "any":
		return nil, errEverything
	case r.group == "public" && !r.anyPort():
		return nil, errors.New("public hosts are allowed on every port or none; name the hosts instead")
	case r.group == "public":
	case r.group == "private":
		entries = slices.Clone(privateBlocks)
	case r.group == "host":
		entries = []string{policy.HostLoopback}
	case r.group != "":
		return nil, errors.New("no sandbox reaches those addresses; for a port on this machine, write allow@host:tcp:PORT")
	case r.suffix:
		entries = []string{r.name, "*." + r.name}
	case r.name != "":
		entries = []string{r.name}
	case r.block.IsSingleIP():
		entries = []string{r.block.Addr().String()}
	default:
		entries = []string{r.block.String()}
	}
	ports := fmt.Sprintf("%d-%d", r.low, r.high)
	if r.anyPort() {
		ports = "*"
	} else if r.low == r.high {
		ports = fmt.Sprint(r.low)
	}
	for i, host := range entries {
		if strings.Contains(host, ":") {
			host = "[" + host + "]"
		}
		entries[i] = host + ":" + ports
	}
	return entries, nil
}

// covers reports whether r surely matches every flow that other does.
func (r rule) covers(other rule) bool {
	return r.low <= other.low && other.high <= r.high && r.coversTarget(other)
}

func (r rule) coversTarget(other rule) bool {
	switch {
	case r.group != "":
		return r.group == "any" || r.group == other.group
	case r.suffix:
		return strings.HasSuffix("."+other.name, "."+r.name)
	case r.name != "":
		return r.name == other.name && !other.suffix
	}
	return r.block.Overlaps(other.block) && r.block.Bits() <= other.block.Bits()
}

// mayMeet reports whether r, which denies, could match a flow that allowed lets
// through. A name may lead to any address, so a doubt counts as yes.
func (r rule) mayMeet(allowed rule) bool {
	switch {
	case r.group == "dns":
		return allowed.name != "" || allowed.group == "public" || allowed.group == "host"
	case r.high < allowed.low || allowed.high < r.low:
		return false
	case r.group == "meta" || r.group == "link-local" || r.group == "multicast":
		return false // No policy reaches these.
	case r.name != "" && allowed.name != "", r.block.IsValid() && allowed.block.IsValid(), r.group != "" && allowed.group != "":
		return r.coversTarget(allowed) || allowed.coversTarget(r)
	}
	return true
}
