package policy

import (
	"encoding/json"
	"net/netip"
	"testing"
)

func TestPublicOnlyHoldsWhateverAnEntrySays(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("203.0.113.9")}
	for _, c := range []struct {
		entry, name, addr string
		standIn, public   bool
		// useless says that the entry could never lead to a public address.
		useless bool
	}{
		{entry: HostLoopback + ":1-65535", name: HostLoopback, addr: "127.0.0.1", useless: true},
		{entry: "10.0.0.0/8", addr: "10.1.2.3", useless: true},
		{entry: "fd00::1", addr: "fd00::1", useless: true},
		{entry: "203.0.113.9", addr: "203.0.113.9"},
		{entry: "db.example", name: "db.example", addr: "127.0.0.1"},
		{entry: "db.example", name: "db.example", addr: "192.168.1.1"},
		{entry: "db.example", name: "db.example", addr: "::ffff:10.0.0.1"},
		{entry: "db.example", name: "db.example", addr: "203.0.113.9"},
		{entry: "db.example", name: "db.example", addr: "203.0.113.10", public: true},
		{entry: "203.0.113.10", addr: "203.0.113.10", public: true},
		{entry: "npm" + InternalDomain, name: "npm" + InternalDomain, addr: "127.0.0.1", standIn: true, public: true},
	} {
		flow := Flow{Name: c.name, Addr: netip.MustParseAddr(c.addr), Port: 80, Own: own, StandIn: c.standIn}
		free, err := Policy{Mode: Public, Allow: []string{c.entry}}.Compile(nil)
		if err != nil || !free.Allows(flow) || free.MayReachPrivate() != c.entry {
			t.Errorf("%+v: the control does not get through (%v)", c, err)
		}
		if useless := free.PrivateEntry() == c.entry; useless != c.useless {
			t.Errorf("%+v: PrivateEntry gave %q", c, free.PrivateEntry())
		}
		compiled, _ := Policy{Mode: Public, Allow: []string{c.entry}, PublicOnly: true}.Compile(nil)
		narrowed, err := compiled.Narrow(free)
		if err != nil {
			t.Fatal(err)
		}
		var stored Rules
		text, _ := json.Marshal(compiled)
		if err := json.Unmarshal(text, &stored); err != nil {
			t.Fatal(err)
		}
		for how, rules := range map[string]Rules{"compiled": compiled, "derived": free.PublicOnly(), "narrowed": narrowed, "stored": stored} {
			if rules.Allows(flow) != c.public || rules.MayReachPrivate() != "" || rules.MayReach(HostLoopback, AnyPort) {
				t.Errorf("%+v, %s: allowed is %v", c, how, rules.Allows(flow))
			}
		}
	}
}
