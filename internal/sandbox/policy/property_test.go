package policy

import (
	"math/rand"
	"net/netip"
	"slices"
	"testing"
	"testing/quick"
)

func TestProperties(t *testing.T) {
	broad := []string{"*.example", "*.a.example:22", "*.internal", "0.0.0.0/0", "::/0", "8.0.0.0/5", "128.0.0.0/1:80"}
	entries := append(slices.Clone(broad), "a.example", "b.a.example:22", "10.0.0.0/8", "@npm")
	names := []string{"", "a.example", "b.a.example", "b.test", "npm.cordon.internal"}
	networks := [][2]byte{{10, 0}, {11, 0}, {127, 0}, {169, 254}, {172, 16}, {192, 168}, {100, 64}, {0, 0}, {198, 51}}
	public := map[byte]bool{11: true, 198: true}

	allowed := 0
	property := func(picks [3]uint8, name, network, wrapping, port uint8, host [2]byte) bool {
		var listed []string
		for _, pick := range picks {
			listed = append(listed, entries[int(pick)%len(entries)])
		}
		first := networks[int(network)%len(networks)]
		forms := wrappings(netip.AddrFrom4([4]byte{first[0], first[1], host[0], host[1] | 2}))
		f := Flow{Name: names[int(name)%len(names)], Addr: forms[int(wrapping)%len(forms)], Port: []uint16{22, 80, 443}[port%3]}
		rules := compile(t, Allowlist, listed...)
		got := rules.Allows(f)
		if got {
			allowed++
		}
		switch {
		case got != slices.ContainsFunc(listed, func(e string) bool { return compile(t, Allowlist, e).Allows(f) }):
			t.Logf("%q is not the union of its entries for %+v", listed, f)
		case got && !compile(t, Public, listed...).Allows(f):
			t.Logf("public mode narrows %q for %+v", listed, f)
		case got && f.Name != "" && (!rules.MayReach(f.Name, f.Port) || !rules.MayReach(f.Name, AnyPort)):
			t.Logf("%q allows %+v but not its look-up", listed, f)
		case !public[first[0]] && compile(t, Public, broad...).Allows(f):
			t.Logf("a broad rule reaches %+v", f)
		default:
			return true
		}
		return false
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 2000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
	if allowed < 100 {
		t.Errorf("only %d flows were allowed, which shows little", allowed)
	}
}

func FuzzEntry(f *testing.F) {
	for _, seed := range []string{"a.example", "*.A.example.:22", "bücher.example", "xn--a", "0.0.0.0/0", "::ffff:0:0/96", "[::1]:80", "@npm", "\xff", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := Policy{Mode: Allowlist, Allow: []string{text}}.Compile(nil)
		if err != nil {
			if rules.public || len(rules.entries) > 0 {
				t.Fatalf("%q failed but left rules", text)
			}
			return
		}
		e := rules.entries[0]
		if e.block.IsValid() == (e.name != "") {
			t.Fatalf("%q is not one of a name and a block: %+v", text, e)
		}
		if again, err := Normalize(e.name); e.name != "" && again != e.name {
			t.Fatalf("%q gives %q, which normalises to %q, %v", text, e.name, again, err)
		}
		flow := Flow{Name: e.name, Port: e.firstPort}
		if e.firstPort == 0 {
			flow.Port = 443
		}
		if e.wildcard {
			flow.Name = "x." + e.name
		}
		if flow.Addr = netip.MustParseAddr("192.0.2.1"); e.name != "" && !rules.Allows(flow) {
			t.Fatalf("%q refuses %+v", text, flow)
		}
		if flow.Addr = netip.MustParseAddr("169.254.1.1"); rules.Allows(flow) {
			t.Fatalf("%q allows %+v", text, flow)
		}
	})
}
