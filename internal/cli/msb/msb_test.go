package msb

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"cordon/internal/sandbox/policy"
)

func table[T any](t *testing.T, parse func(string) (T, error), cases map[string]string, refused ...string) {
	t.Helper()
	for text, want := range cases {
		if got, err := parse(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range refused {
		if got, err := parse(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestValues(t *testing.T) {
	table(t, MiB, map[string]string{"512": "512", "512m": "512", "1G": "1024", "1.5g": "1536"},
		"", "0", "0.0001G", "1.5M", "1GB", "1GiB", "64K", "-1G", "99999999999999999999G")
	table(t, Seconds, map[string]string{"30": "30", "8m": "480", "2H": "7200"}, "", "0", "1h30m", "1.5s", "500ms", "-1s", "999999999h")
	table(t, Duration, map[string]string{"0": "0s", "500ms": "500ms"})
	now := time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	table(t, func(text string) (time.Duration, error) {
		moment, err := Moment(text, now)
		return now.Sub(moment), err
	}, map[string]string{"1d": "24h0m0s", "2026-01-02T00:00:00+01:00": "1h0m0s"}, "yesterday")
	table(t, func(text string) (string, error) {
		name, limit, err := Rlimit(text)
		return fmt.Sprint(name, limit), err
	}, map[string]string{"NPROC=64": "nproc{64 64}", "core=0:5": "core{0 5}"}, "nproc", "files=1", "nofile=2:1", "nofile=-1", "nofile=1:2:3")
	if got := Script(`echo a\nprintf '\\n'`, "bash"); got != "#!/usr/bin/env bash\necho a\nprintf '\\n'\n" {
		t.Errorf("script: %q", got)
	}
}

func TestNetwork(t *testing.T) {
	rules := func(list string, profiles ...string) Network {
		return Network{Rules: []string{list}, Profiles: profiles}
	}
	for _, c := range []struct {
		flags Network
		// want is the policy, or after "!" a part of the error.
		want string
	}{
		{Network{}, "public"},
		{Network{None: true}, "deny"},
		{Network{DefaultIngress: "deny"}, "deny"},
		{Network{Profiles: []string{"none"}}, "deny"},
		{Network{Profiles: []string{""}}, "deny"},
		{rules(""), "deny"},
		{Network{Profiles: []string{"public, host"}}, "public host.cordon.internal:*"},
		{Network{Default: "deny", Rules: []string{"allow@a.test:tcp:443"}}, "allowlist a.test:443"},
		{rules(" allow@A.test ,,allow:egress@domain=db:any:1-9,allow@dns"), "allowlist a.test:* db:1-9"},
		{rules("allow@*.a.test:tcp:22,allow@suffix=b.test"), "allowlist a.test:22 *.a.test:22 b.test:* *.b.test:*"},
		{rules("allow@192.0.2.1,allow@[2001:db8::/32]:tcp:443,allow@host:tcp:80"), "allowlist 192.0.2.1:* [2001:db8::/32]:443 host.cordon.internal:80"},
		{rules("allow@private:tcp:5"), "allowlist 10.0.0.0/8:5 172.16.0.0/12:5 192.168.0.0/16:5 100.64.0.0/10:5 [fc00::/7]:5"},

		{rules("deny@a.test"), "deny"},
		{rules("allow@a.test,deny@a.test"), "allowlist a.test:*"},
		{rules("deny@*.a.test,allow@a.test,allow@x.a.test,allow@xa.test"), "allowlist xa.test:*"},
		{rules("deny@10.0.0.0/8,allow@10.1.0.0/16,allow@11.0.0.0/8"), "allowlist 11.0.0.0/8:*"},
		{rules("deny@any", "public"), "deny"},
		{rules("deny@any:udp,deny:ingress@any,deny@meta,deny@private", "public"), "public"},
		{rules("deny@a.test:tcp:22,allow@a.test:tcp:443"), "allowlist a.test:443"},
		{rules("deny@a.test:tcp:22,allow@a.test"), "!exception"},
		{rules("deny@x.a.test,allow@*.a.test"), "!exception"},
		{rules("deny@10.1.0.0/16,allow@10.0.0.0/8"), "!exception"},
		{rules("deny@private,allow@a.test"), "!exception"},
		{rules("deny@a.test", "public"), "!exception to --net public"},
		{rules("deny@dns:udp", "public"), "!exception"},

		{rules("allow@a.test:443"), "!a.test:tcp:443"},
		{rules("allow@a.test:tcp:443:1"), "!write allow@"},
		{rules("allow@a.test:tcp:9-1"), "!neither a port"},
		{rules("allow@a.test:tcp:0"), "!neither a port"},
		{rules("allow@a.test:udp:53"), "!only TCP"},
		{rules("allow:any@a.test"), "!enters"},
		{rules("allow@*.com"), "!two labels"},
		{rules("allow@pubic"), "!none of the groups"},
		{rules("allow@[192.0.2.1]"), "!brackets"},
		{rules("allow@2001:db8::1"), "!brackets"},
		{rules("allow@public:tcp:443"), "!every port"},
		{rules("allow@meta"), "!no sandbox reaches"},
		{Network{Profiles: []string{"all"}}, "!--net all: no policy"},
		{Network{Profiles: []string{"none,public"}}, "!none alone"},
		{Network{Default: "allow"}, "!--net-default allow"},
		{Network{None: true, Profiles: []string{"public"}}, "!exclude"},
	} {
		p, err := c.flags.Policy()
		if part, refused := strings.CutPrefix(c.want, "!"); refused {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%+v: got %v, %v; want an error with %q", c.flags, p, err, part)
			}
			continue
		}
		if got := strings.Join(append([]string{string(p.Mode)}, p.Allow...), " "); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v; want %q", c.flags, got, err, c.want)
		}
		if _, err := p.Compile(nil); err != nil {
			t.Errorf("%+v: %v", c.flags, err)
		}
	}
}

// Whatever two rules give, it lets nothing through that the first denies.
func TestTheFirstRuleWins(t *testing.T) {
	var targets []string
	for _, host := range []string{"a.test", "x.a.test", "*.a.test", "*.x.a.test", "203.0.113.7", "203.0.113.0/24", "public"} {
		targets = append(targets, host, host+":tcp:443", host+":tcp:400-500")
	}
	allows := func(list string, f policy.Flow) bool {
		p, _ := Network{Rules: []string{list}}.Policy()
		rules, err := p.Compile(nil)
		if err != nil {
			t.Fatal(err)
		}
		return rules.Allows(f)
	}
	passed := 0
	for _, name := range []string{"", "a.test", "x.a.test", "y.x.a.test"} {
		for _, port := range []uint16{22, 443, 450} {
			f := policy.Flow{Name: name, Addr: netip.MustParseAddr("203.0.113.7"), Port: port}
			for _, denied := range targets {
				for _, allowed := range targets {
					if !allows("deny@"+denied+",allow@"+allowed, f) {
						continue
					}
					if passed++; allows("allow@"+denied, f) {
						t.Errorf("deny@%s,allow@%s lets %+v through", denied, allowed, f)
					}
				}
			}
		}
	}
	if passed == 0 {
		t.Error("no pair let anything through")
	}
}
