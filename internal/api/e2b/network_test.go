package e2b

import (
	"fmt"
	"strings"
	"testing"
)

func TestEgress(t *testing.T) {
	for _, c := range []struct{ allow, deny, want string }{
		{"", "", "public [] []"},
		{"", allTraffic, "deny [] []"},
		{"", "128.0.0.0/1 0.0.0.0/2 64.0.0.0/2", "deny [] []"},
		{"", "128.0.0.0/1 0.0.0.0/2", "public [] [128.0.0.0/1 0.0.0.0/2 ::/0]"},
		{"11.0.0.1", "11.0.0.9/8", "public [11.0.0.1] [11.0.0.0/8 ::/0]"},
		{"a.example *.b.example 10.1.0.0/16", allTraffic, "allowlist [a.example *.b.example 10.1.0.0/16] []"},
		{allTraffic, allTraffic, "public [0.0.0.0/0] []"},
		{"11.0.0.0/8", allTraffic, "allowlist [11.0.0.0/8] []"},

		{"10.0.0.0/7", allTraffic, "allowOut: 10.0.0.0/7 would open 10.0.0.0/8"},
		{"126.0.0.0/7", allTraffic, "allowOut: 126.0.0.0/7 would open 127.0.0.0/8"},
		{"169.254.1.1", allTraffic, "allowOut: 169.254.1.1/32 would open"},
		{"a.example", "", "allowOut: the name a.example restricts nothing"},
		{"a.example", "11.0.0.0/8", "allowOut: the name a.example restricts nothing"},
		{"a.example:22", allTraffic, `allowOut: "a.example:22" is not`},
		{"@npm", allTraffic, `allowOut: "@npm" is not`},
		{"*", allTraffic, `allowOut: "*" is not`},
		{"HOST.cordon.internal.", allTraffic, `allowOut: "HOST.cordon.internal." is not`},
		{"", "a.example", `denyOut: "a.example" is not`},
	} {
		e, err := Outbound{AllowOut: strings.Fields(c.allow), DenyOut: strings.Fields(c.deny)}.egress(nil)
		got := fmt.Sprint(e.Mode, " ", e.Allow, e.Deny)
		if err != nil {
			got = err.Error()
		} else if _, err := e.Policy().Compile(nil); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
