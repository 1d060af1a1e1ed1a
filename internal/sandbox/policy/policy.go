// Package policy decides where a sandbox may connect. It is pure: it resolves
// and dials nothing, and trusts no name or address that it is asked about.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Mode is the kind of a Policy.
type Mode string

// The modes. Public allows every public host, and its entries besides.
const (
	Deny      Mode = "deny"
	Allowlist Mode = "allowlist"
	Public    Mode = "public"
)

// Policy is an egress policy as users write it. The zero Policy denies.
type Policy struct {
	Mode  Mode     `json:"mode"`
	Allow []string `json:"allow,omitempty"`
	// Deny lists the addresses and blocks that Public leaves out. An entry of Allow wins.
	Deny []string `json:"deny,omitempty"`
	// PublicOnly keeps every entry from the host, its loopback and private addresses,
	// whatever a name resolves to. What the gateway answers itself, such as a mirror, stays in reach.
	PublicOnly bool `json:"public_only,omitempty" doc:"No entry reaches the host or a private network."`
}

// Presets maps an entry such as "@npm" to the entries that it stands for.
type Presets map[string][]string

// Rules is a compiled Policy. The zero Rules denies.
type Rules struct {
	public, publicOnly bool
	entries            []entry
	denied             []netip.Prefix
}

// Compile checks the policy and expands its presets.
func (p Policy) Compile(presets Presets) (Rules, error) {
	switch p.Mode {
	case Allowlist, Public:
	case Deny, "":
		if len(p.Allow) > 0 {
			return Rules{}, errors.New("a policy that denies takes no entries; use mode allowlist")
		}
	default:
		return Rules{}, fmt.Errorf("unknown egress mode %q; use deny, allowlist or public", p.Mode)
	}
	rules := Rules{public: p.Mode == Public, publicOnly: p.PublicOnly}
	for _, text := range p.Deny {
		block, ok := ParseBlock(strings.TrimSpace(text))
		if !ok || !rules.public {
			return Rules{}, fmt.Errorf("cannot deny %.100q: only mode public takes that, and only an address or a CIDR block", text)
		}
		rules.denied = append(rules.denied, block)
	}
	for _, written := range p.Allow {
		written = strings.ToLower(strings.TrimSpace(written))
		expanded, isPreset := presets[written]
		if !isPreset && strings.HasPrefix(written, "@") {
			known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(presets)), ", "), "none")
			return Rules{}, fmt.Errorf("cannot allow %q: no such preset; the ones here are %s", written, known)
		} else if !isPreset {
			expanded = []string{written}
		}
		for _, text := range expanded {
			e, err := parseEntry(text)
			if err != nil {
				return Rules{}, fmt.Errorf("cannot allow %q: %w", text, err)
			}
			e.written, e.text, e.floor = written, text, e.lowest()
			rules.entries = append(rules.entries, e)
		}
	}
	return rules, nil
}

// Flow is a TCP connection that a guest asks for.
type Flow struct {
	// Name is the normalised name that the guest looked up, or empty if it
	// connected to a bare address.
	Name string
	// Addr is the address that would be dialled.
	Addr netip.Addr
	Port uint16
	// Own lists the host machine's addresses.
	Own []netip.Addr
	// StandIn says that the gateway answers the flow itself and dials nothing, so that
	// neither a denied block nor PublicOnly holds it.
	StandIn bool
}

// AnyPort asks MayReach about a name on whichever port.
const AnyPort = 0

// MayReach reports whether a flow to the name could be allowed. A name for which
// it is false must not be resolved, because the look-up itself carries data out.
func (r Rules) MayReach(name string, port uint16) bool {
	if r.publicOnly && name == HostLoopback {
		return false
	}
	return (r.public && !isInternal(name)) || slices.ContainsFunc(r.entries, func(e entry) bool {
		return e.matchesName(name) && (port == AnyPort || e.matchesPort(port))
	})
}

// Allows decides on a flow.
func (r Rules) Allows(f Flow) bool {
	if !f.Addr.IsValid() || f.Port == AnyPort {
		return false
	}
	class := Classify(f.Addr, f.Own)
	if r.publicOnly && class != PublicAddr && !f.StandIn {
		return false
	}
	if r.public && class == PublicAddr && !isInternal(f.Name) && !r.denies(f) {
		return true
	}
	return slices.ContainsFunc(r.entries, func(e entry) bool { return e.allows(f, class) })
}

// denies reports whether a flow falls in a denied block, and in no allowed one.
func (r Rules) denies(f Flow) bool {
	addr := f.Addr.WithZone("").Unmap()
	if f.StandIn || (!anyContains(r.denied, addr) && !anyContains(r.denied, unwrap(addr))) {
		return false
	}
	return !slices.ContainsFunc(r.entries, func(e entry) bool { return e.block.Contains(addr) && e.matchesPort(f.Port) })
}

// PublicOnly returns the rules as they would be under Policy.PublicOnly.
func (r Rules) PublicOnly() Rules {
	r.publicOnly = true
	return r
}

// IsPublicOnly reports whether the rules are under Policy.PublicOnly.
func (r Rules) IsPublicOnly() bool { return r.publicOnly }

// PrivateEntry returns the first entry that is of use only for addresses that are not
// public, and so opens nothing under Policy.PublicOnly. It is empty if there is none.
func (r Rules) PrivateEntry() string {
	return r.first(func(e entry) bool { return e.name == HostLoopback || (!e.mayBePublic() && !isInternal(e.name)) })
}

// MayReachPrivate returns the first entry that could lead to an address that is not
// public, as an exact name can. It is empty if there is none.
func (r Rules) MayReachPrivate() string {
	return r.first(func(e entry) bool { return !r.publicOnly && e.floor < PublicAddr })
}

func (r Rules) first(matches func(entry) bool) string {
	if i := slices.IndexFunc(r.entries, matches); i >= 0 {
		return r.entries[i].written
	}
	return ""
}

// Denied returns the policy's Deny, in its plain form.
func (r Rules) Denied() (blocks []string) {
	for _, block := range r.denied {
		blocks = append(blocks, block.String())
	}
	return blocks
}
