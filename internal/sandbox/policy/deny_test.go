package policy

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// withDenied compiles "MODE ENTRY... - BLOCK...", and returns the rules as they are after being stored.
func withDenied(t *testing.T, text string) (stored Rules) {
	t.Helper()
	allow, deny, _ := strings.Cut(text, " - ")
	words := strings.Fields(allow)
	rules, err := Policy{Mode: Mode(words[0]), Allow: words[1:], Deny: strings.Fields(deny)}.Compile(nil)
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := json.Marshal(rules); json.Unmarshal(text, &stored) != nil {
		t.Fatalf("cannot read %s", text)
	}
	return stored
}

func TestDeniedBlocks(t *testing.T) {
	rules := withDenied(t, "public 11.0.0.2 11.0.0.3:22 a.example - 11.0.0.0/8")
	for _, addr := range wrappings(netip.MustParseAddr("11.0.0.1")) {
		if f := (Flow{Addr: addr, Port: 80}); rules.Allows(f) || !withDenied(t, "public - 12.0.0.0/8").Allows(f) {
			t.Errorf("%s is not held by its block alone", addr)
		}
	}
	for _, c := range []struct {
		name, addr string
		port       uint16
		want       bool
	}{
		{"b.example", "12.0.0.1", 80, true}, {"b.example", "11.0.0.1", 80, false},
		{"b.example", "11.0.0.2", 80, true}, {"a.example", "11.0.0.1", 80, true},
		{"b.example", "11.0.0.3", 22, true}, {"b.example", "11.0.0.3", 80, false},
	} {
		if rules.Allows(Flow{Name: c.name, Addr: netip.MustParseAddr(c.addr), Port: c.port}) != c.want {
			t.Errorf("%+v", c)
		}
	}
	for _, p := range []Policy{{Mode: Allowlist, Deny: []string{"11.0.0.1"}}, {Mode: Public, Deny: []string{"a.example"}}} {
		if _, err := p.Compile(nil); err == nil {
			t.Errorf("%+v compiled", p)
		}
	}
}

func TestNarrowingKeepsDeniedBlocks(t *testing.T) {
	locked := withDenied(t, "public - 11.0.0.0/8")
	for text, want := range map[string]bool{
		"public - 10.0.0.0/7": true, "public - 11.0.0.0/9": false, "public": false, "deny": true,
		"allowlist 12.0.0.1": true, "allowlist 11.0.0.1": false, "allowlist a.example": false, "allowlist 64:ff9b::b00:1": false,
	} {
		if _, err := locked.Narrow(withDenied(t, text)); (err == nil) != want {
			t.Errorf("to %q: %v", text, err)
		}
	}

	policies := rapid.Custom(func(r *rapid.T) Rules {
		some := func(from ...string) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(from), 0, 2).Draw(r, "words"), " ")
		}
		allow := some("a.example", "*.example", "0.0.0.0/0", "::/0", "11.0.0.0/8", "11.0.0.1:22", "12.0.0.1")
		if rapid.Bool().Draw(r, "public") {
			return withDenied(t, "public "+allow+" - "+some("11.0.0.0/8", "11.0.0.1", "0.0.0.0/1", "::/0"))
		}
		return withDenied(t, "allowlist "+allow)
	})
	addrs := slices.Concat(wrappings(netip.MustParseAddr("11.0.0.1")), wrappings(netip.MustParseAddr("12.0.0.1")))
	rapid.Check(t, func(r *rapid.T) {
		old := policies.Draw(r, "old")
		for _, asked := range rapid.SliceOfN(policies, 20, 20).Draw(r, "next") {
			next, _ := old.Narrow(asked)
			for _, addr := range addrs {
				for _, f := range []Flow{{Port: 22}, {Port: 80}, {Name: "a.example", Port: 22}, {Name: "a.example", Port: 80}} {
					if f.Addr = addr; next.Allows(f) && !old.Allows(f) {
						r.Fatalf("narrowing opened %+v", f)
					}
				}
			}
		}
	})
}
