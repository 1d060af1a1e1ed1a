package policy

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func rulesOf(t *testing.T, text string) Rules {
	words := strings.Fields(text)
	return compile(t, Mode(words[0]), words[1:]...)
}

func TestNarrow(t *testing.T) {
	for _, c := range []struct{ locked, narrower, wider string }{
		{"deny", "deny", "allowlist a.example"},
		{"allowlist a.example", "allowlist A.example.:443", "public"},
		{"allowlist a.example", "allowlist a.example:80", "allowlist a.example:81"},
		{"allowlist a.example:80 a.example:443", "allowlist a.example", "allowlist a.example:*"},
		{"allowlist a.example:5-9 a.example:1-4", "allowlist a.example:2-8", "allowlist a.example:2-10"},
		{"allowlist *.example", "allowlist a.example *.b.example", "allowlist example"},
		{"allowlist a.example", "allowlist", "allowlist *.a.example"},
		{"allowlist 10.0.0.0/8", "allowlist 10.1.0.0/16 10.0.0.1:22", "allowlist 10.0.0.0/7"},
		{"allowlist 0.0.0.0/0", "allowlist 11.0.0.0/8", "allowlist 10.0.0.0/8"},
		{"public", "allowlist a.example:22 *.example 11.0.0.1", "allowlist 10.0.0.1"},
		{"public", "public a.example", "public " + HostLoopback + ":80"},
		{"public " + HostLoopback + ":80", "allowlist " + HostLoopback + ":80", "allowlist " + HostLoopback + ":81"},
	} {
		if _, err := rulesOf(t, c.locked).Narrow(rulesOf(t, c.narrower)); err != nil {
			t.Errorf("%q to %q: %v", c.locked, c.narrower, err)
		}
		if _, err := rulesOf(t, c.locked).Narrow(rulesOf(t, c.wider)); err == nil {
			t.Errorf("%q to %q passed for narrowing", c.locked, c.wider)
		}
	}
}

func TestNarrowingToANameOpensNoPrivateAddress(t *testing.T) {
	for locked, private := range map[string]bool{"public": false, "allowlist *.example": false, "allowlist a.example": true} {
		rules, err := rulesOf(t, locked).Narrow(rulesOf(t, "allowlist a.example"))
		to := func(addr string) bool {
			return rules.Allows(Flow{Name: "a.example", Addr: netip.MustParseAddr(addr), Port: 443})
		}
		if err != nil || !to("11.0.0.1") || to("10.0.0.1") != private {
			t.Errorf("from %q: %v, public %v, private %v", locked, err, to("11.0.0.1"), to("10.0.0.1"))
		}
	}
}

func TestNoChainOfNarrowingsAllowsMore(t *testing.T) {
	entries := []string{"*.example", "a.example", "a.example:*", "b.a.example:22", "0.0.0.0/0", "10.0.0.0/8", "10.0.0.1", "11.0.0.1:22-80", "@npm"}
	policies := rapid.Custom(func(r *rapid.T) Rules {
		mode := rapid.SampledFrom([]Mode{Allowlist, Public}).Draw(r, "mode")
		return compile(t, mode, rapid.SliceOfN(rapid.SampledFrom(entries), 0, 4).Draw(r, "allow")...)
	})
	var flows []Flow
	for _, name := range []string{"", "a.example", "b.a.example", "npm.cordon.internal"} {
		for _, addr := range []string{"10.0.0.1", "10.0.0.2", "11.0.0.1", "127.0.0.1"} {
			for _, port := range []uint16{22, 80, 443} {
				flow := Flow{Name: name, Addr: netip.MustParseAddr(addr), Port: port}
				flows = append(flows, flow, Flow{Name: name, Addr: flow.Addr, Port: port, Own: []netip.Addr{flow.Addr}})
			}
		}
	}
	for seed := range 500 {
		rules := policies.Example(seed)
		for step := range 6 {
			asked := policies.Example(1000 + 6*seed + step)
			next, err := rules.Narrow(asked)
			if err != nil {
				continue
			}
			for _, f := range flows {
				if next.Allows(f) != (rules.Allows(f) && asked.Allows(f)) && (next.Allows(f) || Classify(f.Addr, f.Own) == PublicAddr) {
					t.Fatalf("%+v narrowed to %+v gives %v for %+v", rules, asked, next.Allows(f), f)
				}
			}
			rules = next
		}
	}
}
