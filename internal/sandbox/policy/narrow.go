package policy

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
)

// Narrow returns next, cut down to what r allows, or an error if next asks for more.
//
// Some of next cannot be judged until a flow comes: an exact name may resolve to a
// private address, which the wildcard or the public mode that it replaces never reached.
func (r Rules) Narrow(next Rules) (Rules, error) {
	if next.public && !r.public {
		return Rules{}, errors.New("mode public allows more")
	}
	for _, old := range r.denied {
		if next.public && !slices.ContainsFunc(next.denied, func(b netip.Prefix) bool { return b.Contains(old.Addr()) && b.Bits() <= old.Bits() }) {
			return Rules{}, fmt.Errorf("%s is no longer denied", old)
		}
	}
	narrowed := Rules{public: next.public, publicOnly: r.publicOnly || next.publicOnly, denied: next.denied}
	for _, e := range next.entries {
		// Cut down to public addresses, such an entry would allow nothing that was asked for.
		highest := PublicAddr
		if !e.mayBePublic() {
			highest = max(e.floor, PrivateAddr)
		}
		for e.floor <= highest && !r.covers(e) {
			e.floor++
		}
		if e.floor > highest {
			return Rules{}, fmt.Errorf("%s allows more", e.written)
		}
		narrowed.entries = append(narrowed.entries, e)
	}
	return narrowed, nil
}

// covers reports whether r allows all that e does, with several entries if need be.
func (r Rules) covers(e entry) bool {
	if r.public && e.floor == PublicAddr && !isInternal(e.name) && !slices.ContainsFunc(r.denied, e.mayEnter) {
		return true
	}
	var have [][2]int
	for _, old := range r.entries {
		if old.takesIn(e) && old.floor <= e.floor {
			have = append(have, old.ports()...)
		}
	}
	slices.SortFunc(have, func(a, b [2]int) int { return a[0] - b[0] })
	for _, want := range e.ports() {
		for _, ports := range have {
			if ports[0] <= want[0] && want[0] <= ports[1] {
				want[0] = ports[1] + 1
			}
		}
		if want[0] <= want[1] {
			return false
		}
	}
	return true
}

// mayEnter reports whether the entry could lead into a block. A name may resolve
// to any address, and an IPv6 address may wrap an IPv4 one.
func (e entry) mayEnter(block netip.Prefix) bool {
	wraps := e.block.Overlaps(sixToFour) || slices.ContainsFunc(endInIPv4, e.block.Overlaps)
	return !e.block.IsValid() || e.block.Overlaps(block) || (wraps && block.Addr().Is4())
}

func (e entry) ports() [][2]int {
	switch {
	case e.firstPort != 0:
		return [][2]int{{int(e.firstPort), int(e.lastPort)}}
	case e.block.IsValid():
		return [][2]int{{1, math.MaxUint16}}
	}
	return [][2]int{{80, 80}, {443, 443}}
}

func (e entry) takesIn(other entry) bool {
	switch {
	case e.block.IsValid() || other.block.IsValid():
		return e.block.Contains(other.block.Addr()) && e.block.Bits() <= other.block.Bits()
	case other.wildcard:
		return e.wildcard && (e.name == other.name || e.matchesName(other.name))
	}
	return e.matchesName(other.name)
}

func (e entry) mayBePublic() bool {
	if e.block.IsSingleIP() {
		return Classify(e.block.Addr(), nil) == PublicAddr
	} else if e.block.IsValid() {
		return !insidePrivate(e.block)
	}
	return !isInternal(e.name)
}
