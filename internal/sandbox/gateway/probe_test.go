package gateway

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"testing"

	"cordon/internal/sandbox/policy"
)

// fetch does what the agent does in a probe.
func (r *rig) fetch(urls []string) error {
	for _, raw := range urls {
		target, err := url.Parse(raw)
		if err != nil {
			return err
		}
		if conn, err := r.dial(target.Host + ":80"); err == nil {
			ask(conn, "GET "+target.Path, target.Host)
			_ = conn.Close()
		}
	}
	return nil
}

func (r *rig) sees(want Sighting, request func(urls []string) error) {
	r.t.Helper()
	if got, err := r.Probe(request); got != want || err != nil {
		r.t.Errorf("saw %+v, %v; want %+v", got, err, want)
	}
}

// leaky is a broken filter.
type leaky struct{ names, addresses bool }

func (l leaky) MayReach(string, uint16) bool { return l.names }
func (l leaky) Allows(f policy.Flow) bool {
	return (f.Name != "" && l.names) || (f.Name == "" && l.addresses)
}

var filtered = Sighting{ControlArrived: true, NameRefused: true, AddressRefused: true}

func TestProbe(t *testing.T) {
	r := newRig(t, nil)
	r.sees(filtered, r.fetch)
	r.set(policy.Allowlist, "a.example", "10.0.0.0/8")
	r.sees(filtered, r.fetch)
	r.set(policy.Public)
	r.sees(Sighting{ControlArrived: true, NameArrived: true, AddressArrived: true}, r.fetch)
	r.SetRules(leaky{names: true})
	r.sees(Sighting{ControlArrived: true, NameArrived: true, AddressRefused: true}, r.fetch)
	r.SetRules(leaky{addresses: true})
	r.sees(Sighting{ControlArrived: true, NameRefused: true, AddressArrived: true}, r.fetch)
	resolved, dialled := r.hosts.asked()
	same(t, "asked of the host", append(resolved, dialled...))
	same(t, "log", r.logged())
}

func TestOnlyTheControlIsExemptAndOnlyMeanwhile(t *testing.T) {
	r := newRig(t, nil)
	var control netip.AddrPort
	var kept net.Conn
	r.sees(filtered, func(urls []string) error {
		control, _ = r.find(controlName + ":80")
		kept = r.open(control.String())
		same(t, "during", []string{ask(kept, "GET /", controlName)}, "204")
		if _, err := r.dial("a.example:80"); err == nil {
			t.Error("another name is exempt")
		}
		return r.fetch(urls)
	})
	same(t, "after", []string{ask(kept, "GET /", controlName)}, "closed")
	for _, target := range []string{control.String(), controlName + ":80"} {
		if _, err := r.dial(target); err == nil {
			t.Errorf("%s is still exempt", target)
		}
	}
	same(t, "log", r.logged(), "dns a.example:53 x1 "+notAllowed, "tcp "+controlName+":80 x1 "+notAllowed, "dns "+controlName+":53 x1 "+notAllowed)
}

func TestAProbeCannotBeFaked(t *testing.T) {
	r := newRig(t, nil)
	var earlier []string
	r.sees(filtered, func(urls []string) error {
		earlier = urls
		return r.fetch(urls)
	})
	r.sees(Sighting{}, func([]string) error { return r.fetch(earlier[:1]) })

	// Refusals that the rules had no part in say nothing of the rules.
	r.set(policy.Public)
	r.sees(Sighting{}, func([]string) error {
		r.cable.send(datagram(netip.AddrPortFrom(forbiddenAddr, 80), nil))
		r.stray()
		conn := r.open("a.example:80")
		same(t, "answer", []string{ask(conn, "GET /", forbiddenName)}, "closed")
		return conn.Close()
	})
	r.awaitIdle()
	r.fill("a.example", maxFlows)
	r.sees(Sighting{NameArrived: true, AddressArrived: true}, func(urls []string) error { return r.fetch(urls[1:]) })

	failure := errors.New("the agent died")
	if _, err := r.Probe(func([]string) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("a failed request gave %v", err)
	}
}
