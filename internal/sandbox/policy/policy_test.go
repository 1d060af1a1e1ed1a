package policy

import (
	"net/netip"
	"strings"
	"testing"
)

var (
	own     = []netip.Addr{netip.MustParseAddr("203.0.113.9"), netip.MustParseAddr("10.0.0.9"), netip.MustParseAddr("2001:db8::9")}
	presets = Presets{"@npm": {"npm.cordon.internal:80", "cdn.example"}, "@broken": {"a b"}}
)

func compile(t *testing.T, mode Mode, entries ...string) Rules {
	t.Helper()
	rules, err := Policy{Mode: mode, Allow: entries}.Compile(presets)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// flowTo reads "address:port" or "name address:port".
func flowTo(text string) Flow {
	name, target, named := strings.Cut(text, " ")
	if !named {
		name, target = "", text
	}
	to := netip.MustParseAddrPort(target)
	return Flow{Name: name, Addr: to.Addr(), Port: to.Port(), Own: own}
}

func TestAllows(t *testing.T) {
	for _, c := range []struct {
		mode                   Mode
		entry, allowed, missed string
	}{
		{Allowlist, "a.example", "a.example 192.0.2.1:80", "a.example 192.0.2.1:81"},
		{Allowlist, "a.example", "a.example 192.0.2.1:443", "b.a.example 192.0.2.1:443"},
		{Allowlist, "a.example", "a.example 192.0.2.1:443", "a.example.test 192.0.2.1:443"},
		{Allowlist, "a.example", "a.example 192.0.2.1:443", "192.0.2.1:443"},
		{Allowlist, "a.example:22", "a.example 192.0.2.1:22", "a.example 192.0.2.1:443"},
		{Allowlist, " A.Example. ", "a.example 192.0.2.1:80", "aa.example 192.0.2.1:80"},
		{Allowlist, "bücher.example", "xn--bcher-kva.example 192.0.2.1:80", "bucher.example 192.0.2.1:80"},
		{Allowlist, "a.example", "a.example 10.0.0.1:80", "a.example 169.254.1.1:80"},
		{Allowlist, "a.example", "a.example 127.0.0.1:80", "a.example 0.0.0.0:80"},
		{Allowlist, "a.example", "a.example [::1]:80", "a.example [::]:80"},

		{Allowlist, "*.a.example", "b.a.example 192.0.2.1:80", "a.example 192.0.2.1:80"},
		{Allowlist, "*.a.example", "c.b.a.example 192.0.2.1:80", "ba.example 192.0.2.1:80"},
		{Allowlist, "*.A.example.:22", "b.a.example 192.0.2.1:22", "b.a.example 192.0.2.1:80"},
		{Allowlist, "*.example", "a.example 11.0.0.1:80", "a.example 10.0.0.1:80"},
		{Allowlist, "*.example", "a.example 128.0.0.1:80", "a.example 127.0.0.1:80"},
		{Allowlist, "*.example", "a.example 203.0.113.8:80", "a.example 203.0.113.9:80"},
		{Allowlist, "*.internal", "a.internal 192.0.2.1:80", "npm.cordon.internal 192.0.2.1:80"},

		{Allowlist, "192.0.2.1", "192.0.2.1:5432", "192.0.2.2:5432"},
		{Allowlist, "192.0.2.1", "192.0.2.1:80", "a.example 192.0.2.1:80"},
		{Allowlist, "192.0.2.1", "192.0.2.1:1", "192.0.2.1:0"},
		{Allowlist, "192.0.2.1:22", "192.0.2.1:22", "192.0.2.1:80"},
		{Allowlist, "[2001:DB8::1]:22", "[2001:db8::1]:22", "[2001:db8::1]:23"},
		{Allowlist, "::ffff:192.0.2.1", "192.0.2.1:80", "192.0.2.2:80"},
		{Allowlist, "192.0.2.77/25", "192.0.2.127:80", "192.0.2.128:80"},
		{Allowlist, "::ffff:192.0.2.0/121", "192.0.2.127:80", "192.0.2.128:80"},
		{Allowlist, "192.0.2.0/24:22", "[::ffff:192.0.2.1]:22", "192.0.2.1:80"},
		{Allowlist, "10.0.0.0/8", "10.0.0.8:80", "10.0.0.9:80"},
		{Allowlist, "10.0.0.9", "10.0.0.9:80", "10.0.0.8:80"},
		{Allowlist, "10.0.0.0/7", "11.0.0.1:80", "10.0.0.1:80"},
		{Allowlist, "100.64.0.0/10", "100.100.100.201:80", "100.100.100.200:80"},
		{Allowlist, "0.0.0.0/0", "192.0.2.1:80", "127.0.0.1:80"},
		{Allowlist, "0.0.0.0/0", "192.0.2.1:80", "[2001:db8::1]:80"},
		{Allowlist, "::/0", "[64:ff9b::192.0.2.1]:80", "[64:ff9b::10.0.0.1]:80"},

		{Allowlist, "@NPM", "npm.cordon.internal 127.0.0.1:80", "npm.cordon.internal 127.0.0.1:443"},
		{Allowlist, "@npm", "cdn.example 192.0.2.1:443", "go.cordon.internal 127.0.0.1:80"},
		{Allowlist, "host.cordon.internal:5432", "host.cordon.internal 127.0.0.1:5432", "host.cordon.internal 127.0.0.1:80"},

		{Public, "", "a.example 192.0.2.1:22", "a.example 192.168.0.1:22"},
		{Public, "", "100.128.0.1:80", "100.64.0.1:80"},
		{Public, "", "[2001:db8::8]:80", "[2001:db8::9]:80"},
		{Public, "", "a.internal 192.0.2.1:80", "host.cordon.internal 192.0.2.1:80"},
		{Public, "db.example", "db.example 10.0.0.1:80", "db.example 10.0.0.1:22"},
	} {
		var entries []string
		if c.entry != "" {
			entries = []string{c.entry}
		}
		rules, allowed := compile(t, c.mode, entries...), flowTo(c.allowed)
		if !rules.Allows(allowed) {
			t.Errorf("%s %q refuses %s", c.mode, c.entry, c.allowed)
		}
		if rules.Allows(flowTo(c.missed)) {
			t.Errorf("%s %q allows %s", c.mode, c.entry, c.missed)
		}
		if (Rules{}).Allows(allowed) || compile(t, "").Allows(allowed) || compile(t, Deny).Allows(allowed) || compile(t, Allowlist).Allows(allowed) {
			t.Errorf("a policy with no entries allows %s", c.allowed)
		}
		if allowed.Addr = (netip.Addr{}); rules.Allows(allowed) {
			t.Errorf("%s %q allows a flow with no address", c.mode, c.entry)
		}
	}
}

func TestMayReach(t *testing.T) {
	listed, public := compile(t, Allowlist, "a.example:22", "*.b.example", "0.0.0.0/0"), compile(t, Public, "@npm")
	for _, c := range []struct {
		rules Rules
		name  string
		port  uint16
		want  bool
	}{
		{listed, "a.example", AnyPort, true}, {Rules{}, "a.example", AnyPort, false},
		{listed, "a.example", 22, true}, {listed, "a.example", 80, false},
		{listed, "x.b.example", AnyPort, true}, {listed, "b.example", AnyPort, false},
		{public, "c.example", 22, true}, {listed, "c.example", 22, false},
		{public, "npm.cordon.internal", 80, true}, {public, HostLoopback, AnyPort, false},
	} {
		if got := c.rules.MayReach(c.name, c.port); got != c.want {
			t.Errorf("%+v may reach %s:%d = %v", c.rules, c.name, c.port, got)
		}
	}
}

func TestCompileNamesTheMistake(t *testing.T) {
	for _, c := range []struct{ good, bad, says string }{
		{"a", "", "not a host name"},
		{"a.example.", "a.example..", "not a host name"},
		{"a_b.example", "a b.example", "not a host name"},
		{"a-.example", "-a.example", "not a host name"},
		{"*.example", "*", "not a host name"},
		{"*.a.example", "a.*.example", "not a host name"},
		{"*.a.example", "*a.example", "not a host name"},
		{"a.example", "a.example/path", "not a host name"},
		{"a.example", "me@a.example", "not a host name"},
		{strings.Repeat("a", 63), strings.Repeat("a", 64), "not a host name"},
		{strings.Repeat("a.", 126) + "a", strings.Repeat("a.", 126) + "aa", "not a host name"},
		{"192.0.2.1", "192.0.2", "not a host name"},
		{"192.0.2.1", "192.0.2.01", "not a host name"},
		{"192.0.2.0/32", "192.0.2.0/33", "not a host name"},
		{"2001:db8::1", "2001:db8::1%eth0", "not a host name"},
		{"a.example:1", "a.example:0", "not a port"},
		{"a.example:65535", "a.example:65536", "not a port"},
		{"a.example:80", "a.example:", "not a port"},
		{"a.example:80", "a.example:http", "not a port"},
		{"a.example", "https://a.example", "without a scheme"},
		{"@npm", "@nmp", "no such preset"},
		{"@npm", "@broken", "not a host name"},
		{HostLoopback + ":80", HostLoopback, "name the port"},
		{"npm.cordon.internal", "*.cordon.internal", "in full"},
	} {
		compile(t, Allowlist, c.good)
		if _, err := (Policy{Mode: Allowlist, Allow: []string{c.good, c.bad}}).Compile(presets); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%q: got %v, want an error that says %q", c.bad, err, c.says)
		}
	}
	for _, p := range []Policy{{Mode: "Public"}, {Mode: Deny, Allow: []string{"a"}}, {Allow: []string{"a"}}} {
		if _, err := p.Compile(nil); err == nil {
			t.Errorf("%+v compiles", p)
		}
	}
}
