package msb

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/sandbox/policy"
)

// Network holds the network flags as they were given.
type Network struct {
	// Rules and Profiles are --net-rule and --net. Each value is a list with commas.
	Rules, Profiles                        []string
	None                                   bool
	Default, DefaultEgress, DefaultIngress string
}

var (
	errNoIngress  = errors.New("no connection ever enters a sandbox")
	errEverything = errors.New("no policy allows every address; use --net public, or public,private,host")
)

// Policy returns a policy that allows no more than the flags do. The first rule
// that matches wins, so a rule that denies takes away from the later ones. A policy
// cannot list exceptions: taking away part of a rule is an error.
func (n Network) Policy() (policy.Policy, error) {
	rules, err := n.rules()
	if err != nil {
		return policy.Policy{}, err
	}
	p := policy.Policy{Mode: policy.Deny}
	var denied []rule
	for _, r := range rules {
		if !r.allow {
			// What enters, and what is not TCP, is denied anyway.
			if r.direction != "ingress" && (r.protocol == "any" || r.protocol == "tcp" || r.group == "dns") {
				denied = append(denied, r)
			}
			continue
		}
		entries, err := r.entries()
		if err != nil {
			return policy.Policy{}, fmt.Errorf("%s: %w", r.flag, err)
		}
		if r.group == "dns" || slices.ContainsFunc(denied, func(d rule) bool { return d.covers(r) }) {
			continue
		}
		if i := slices.IndexFunc(denied, func(d rule) bool { return d.mayMeet(r) }); i >= 0 {
			return policy.Policy{}, fmt.Errorf("%s would be an exception to %s, and a policy has none; allow only what is needed", denied[i].flag, r.flag)
		}
		p.Allow = append(p.Allow, entries...)
		if r.group == "public" {
			p.Mode = policy.Public
		} else if p.Mode == policy.Deny {
			p.Mode = policy.Allowlist
		}
	}
	return p, nil
}

// rules lists the explicit rules and then those of the profiles. Whatever none matches is denied.
func (n Network) rules() (rules []rule, err error) {
	baselines := 0
	for _, given := range []bool{n.Profiles != nil, n.None, n.Default != "", cmp.Or(n.DefaultEgress, n.DefaultIngress) != ""} {
		if given {
			baselines++
		}
	}
	profiles := items(n.Profiles)
	switch {
	case baselines > 1:
		return nil, errors.New("--net, --no-net, --net-default and --net-default-egress or -ingress exclude one another")
	case n.Default == "allow":
		return nil, fmt.Errorf("--net-default allow: %w", errEverything)
	case n.DefaultEgress == "allow":
		return nil, fmt.Errorf("--net-default-egress allow: %w", errEverything)
	case n.DefaultIngress == "allow":
		return nil, fmt.Errorf("--net-default-ingress allow: %w", errNoIngress)
	case baselines == 0 && n.Rules == nil:
		profiles = []string{"public"}
	case slices.Equal(profiles, []string{"none"}):
		profiles = nil
	}
	for _, text := range items(n.Rules) {
		r, err := parseRule(text)
		r.flag = "--net-rule " + text
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.flag, err)
		}
		rules = append(rules, r)
	}
	for _, profile := range profiles {
		if !slices.Contains([]string{"public", "private", "host", "all"}, profile) {
			return nil, fmt.Errorf("--net %s: write any of public, private and host, or none alone", profile)
		}
		r, _ := parseRule("allow@" + strings.Replace(profile, "all", "any", 1))
		r.flag = "--net " + profile
		rules = append(rules, r)
	}
	return rules, nil
}

func items(lists []string) (all []string) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if item := strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}
