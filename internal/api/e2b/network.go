package e2b

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"cordon/internal/api"
	"cordon/internal/sandbox/policy"
)

// Outbound is E2B's policy: all is allowed but DenyOut, and AllowOut wins over that.
type Outbound struct {
	AllowOut    []string          `json:"allowOut,omitempty" maxItems:"1000"`
	DenyOut     []string          `json:"denyOut,omitempty" maxItems:"1000"`
	Rules       map[string][]rule `json:"rules,omitempty" maxProperties:"1000"`
	EgressProxy any               `json:"egressProxy,omitempty"`
}

// rule sets headers in the requests to a host. It grants no access.
type rule struct {
	Transform *struct {
		Headers map[string]string `json:"headers,omitempty" maxProperties:"64"`
	} `json:"transform,omitempty"`
}

// takeSecrets returns the headers of the rules, and leaves stars in the place of their values.
func (o Outbound) takeSecrets() (map[string]api.Secret, error) {
	all := map[string]api.Secret{}
	for _, host := range slices.Sorted(maps.Keys(o.Rules)) {
		for _, r := range o.Rules[host] {
			if r.Transform == nil {
				continue
			}
			for name, value := range r.Transform.Headers {
				if len(all) == maxHeaders {
					return nil, api.Errorf(api.Invalid, "rules: they may set %d headers", maxHeaders)
				} else if strings.Contains(value, "${e2b.") {
					return nil, api.Errorf(api.Invalid, "rules: cordon stores no secrets and issues no tokens; give the value of %.80q itself", name)
				}
				all[fmt.Sprint("rule_", len(all))] = api.Secret{Value: value, SecretUse: api.SecretUse{Hosts: []string{host}, Header: name}}
				r.Transform.Headers[name] = "****"
			}
		}
	}
	return all, nil
}

const maxHeaders = 64

type network struct {
	Outbound
	// AllowPublicTraffic is true by default at E2B. Here an ID is no secret: lists and logs show it.
	AllowPublicTraffic bool   `json:"allowPublicTraffic" required:"false"`
	MaskRequestHost    string `json:"maskRequestHost,omitempty" maxLength:"300"`
	HTTPSPorts         []int  `json:"httpsPorts,omitempty" maxItems:"128"`
}

type networkUpdate struct {
	Outbound
	Internet *bool `json:"allow_internet_access,omitempty"`
}

// vet checks the inbound half.
func (n network) vet() error {
	if !httpguts.ValidHostHeader(n.hostFor("1")) {
		return api.Errorf(api.Invalid, "maskRequestHost: expected a host, as in localhost:${PORT}")
	} else if slices.ContainsFunc(n.HTTPSPorts, func(port int) bool { return port < 1 || port > 65535 }) {
		return api.Errorf(api.Invalid, "httpsPorts: expected ports from 1 to 65535")
	}
	return nil
}

func (n network) hostFor(port string) string {
	return strings.ReplaceAll(n.MaskRequestHost, "${PORT}", port)
}

// allTraffic is how E2B says "everywhere", IPv6 included.
const allTraffic = "0.0.0.0/0"

// egress is the policy that means the same, or an error if there is none.
func (o Outbound) egress(internet *bool) (e api.Egress, err error) {
	if o.EgressProxy != nil {
		return e, api.Errorf(api.Invalid, "egressProxy: cordon sends no sandbox's traffic through a proxy; leave it out")
	}

	var denied, allowed []netip.Prefix
	for _, entry := range o.DenyOut {
		block, ok := policy.ParseBlock(strings.TrimSpace(entry))
		if !ok {
			return e, api.Errorf(api.Invalid, "denyOut: %.200q is not an address or a CIDR block", entry)
		}
		denied = append(denied, block)
	}
	closed := isFalse(internet) || coverIPv4(denied)
	for _, entry := range o.AllowOut {
		entry = strings.TrimSpace(entry)
		if block, ok := policy.ParseBlock(entry); ok {
			allowed = append(allowed, block)
			err = vetBlock(block)
		} else if host, _, _ := net.SplitHostPort(entry); host != policy.HostLoopback { // With a port, it is no entry of E2B's.
			err = vetName(entry, closed)
		}
		if err != nil {
			return e, err
		}
		e.Allow = append(e.Allow, entry)
	}
	switch {
	case coverIPv4(allowed) || (!closed && len(denied) == 0):
		e.Mode = policy.Public
	case !closed:
		// E2B's sandboxes have no IPv6, so no list of theirs thinks of that way round it.
		e.Mode = policy.Public
		for _, block := range append(denied, netip.MustParsePrefix("::/0")) {
			e.Deny = append(e.Deny, block.String())
		}
	case len(e.Allow) > 0:
		e.Mode = policy.Allowlist
	default:
		e.Mode = policy.Deny
	}
	return e, nil
}

func vetBlock(block netip.Prefix) error {
	if part, has := policy.Unreached(block); has && block.Bits() > 0 {
		return api.Errorf(api.Invalid, "allowOut: %s would open %s, and cordon opens a private range only if it is listed by itself, and never a loopback, link-local or reserved one", block, part)
	}
	return nil
}

// vetName also keeps out what cordon's entries can say and E2B's cannot: ports and presets.
func vetName(entry string, closed bool) error {
	name, err := policy.Normalize(strings.TrimPrefix(entry, "*."))
	if err != nil || strings.HasSuffix("."+name, policy.InternalDomain) {
		return api.Errorf(api.Invalid, "allowOut: %.200q is not a host, *.host, an address or a CIDR block", entry)
	} else if !closed {
		return api.Errorf(api.Invalid, "allowOut: the name %s restricts nothing unless denyOut has %s (ALL_TRAFFIC)", entry, allTraffic)
	}
	return nil
}

// coverIPv4 reports whether the blocks together leave out no IPv4 address.
func coverIPv4(blocks []netip.Prefix) bool {
	var next uint64
	for _, block := range slices.SortedFunc(slices.Values(blocks), func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) }) {
		var first uint64
		for _, b := range block.Addr().AsSlice() {
			first = first<<8 | uint64(b)
		}
		if block.Addr().Is4() && first <= next {
			next = max(next, first+1<<(32-block.Bits()))
		}
	}
	return next == 1<<32
}

func (o Outbound) means(internet *bool, p policy.Policy) bool {
	e, err := o.egress(internet)
	return err == nil && e.Mode == p.Mode && slices.Equal(e.Allow, p.Allow) && slices.Equal(e.Deny, p.Deny)
}

func outboundOf(p policy.Policy) Outbound {
	if p.Mode == policy.Public {
		return Outbound{AllowOut: p.Allow, DenyOut: p.Deny}
	}
	return Outbound{AllowOut: p.Allow, DenyOut: []string{allTraffic}}
}

// updateNetwork replaces the outbound half whole.
func (s *Server) updateNetwork(w http.ResponseWriter, r *http.Request, asked networkUpdate) error {
	egress, err := asked.egress(asked.Internet)
	if err != nil {
		return err
	}
	headers, err := asked.takeSecrets()
	if err != nil {
		return err
	}
	info, err := s.Sandboxes.SetEgress(r.Context(), r.PathValue("id"), egress)
	if err == nil {
		err = s.Sandboxes.SetHeaders(r.Context(), info.ID, headers)
	}
	if err != nil {
		return err
	}
	a := annexOf(info)
	a.Network.Outbound, a.Internet = asked.Outbound, asked.Internet
	// The policy is in force whatever comes of this, and describe goes by the policy.
	_, _ = s.Sandboxes.SetAnnex(r.Context(), info.ID, a.String())
	return done(w, nil)
}
