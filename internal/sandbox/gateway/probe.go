package gateway

import (
	"crypto/rand"
	"net/http"
	"net/netip"

	"cordon/internal/sandbox/policy"
)

// The stand-ins for public hosts. Flows to them meet the same decision as any
// other, and are then answered here instead of being dialled.
const (
	controlName   = "control.cordon-proof.example"
	forbiddenName = "forbidden.cordon-proof.example"
)

var forbiddenAddr = netip.MustParseAddr("198.18.255.1")

func isStandIn(name string) bool { return name == controlName || name == forbiddenName }

// Sighting is what the gateway saw during a probe.
type Sighting struct {
	ControlArrived                 bool
	NameArrived, NameRefused       bool
	AddressArrived, AddressRefused bool
}

type probe struct {
	// nonce tells the probe's control from any other request to that name.
	nonce string
	seen  Sighting
}

// Probe calls request, which must make the guest fetch the URLs, and returns
// what came of it. Meanwhile the control, and only it, is exempt from the rules.
func (g *Gateway) Probe(request func(urls []string) error) (Sighting, error) {
	g.probing.Lock()
	defer g.probing.Unlock()
	p := &probe{nonce: "/" + rand.Text()}
	g.mu.Lock()
	g.probe = p
	g.mu.Unlock()

	err := request([]string{"http://" + controlName + p.nonce, "http://" + forbiddenName + "/", "http://" + forbiddenAddr.String() + "/"})

	g.mu.Lock()
	defer g.mu.Unlock()
	g.probe = nil
	g.enforce()
	return p.seen, err
}

func (g *Gateway) rulesFor(name string) Rules {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.exempting(name)
}

// exempting returns the rules that apply to a name. The caller holds g.mu.
func (g *Gateway) exempting(name string) Rules {
	if g.probe != nil && name == controlName {
		return exempt{}
	}
	return g.rules
}

type exempt struct{}

func (exempt) MayReach(string, uint16) bool { return true }
func (exempt) Allows(policy.Flow) bool      { return true }

// see lets update change the sighting, if a probe is running.
func (g *Gateway) see(update func(*probe)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.probe != nil {
		update(g.probe)
	}
}

// noteArrival counts a forbidden connection as arrived as soon as the rules let
// it through. The caller holds g.mu.
func (g *Gateway) noteArrival(name string, addr netip.Addr) {
	if p := g.probe; p != nil {
		p.seen.NameArrived = p.seen.NameArrived || name == forbiddenName
		p.seen.AddressArrived = p.seen.AddressArrived || addr == forbiddenAddr
	}
}

// noteForProbe takes the probe's own decisions, which stay out of the log. Only
// a refusal by the rules proves anything about them.
func (g *Gateway) noteForProbe(d decision) (taken bool) {
	refused := d.reason == notAllowed || d.reason == badAddress
	if !refused && d.reason != "" {
		return false
	}
	g.see(func(p *probe) {
		switch d.host {
		case forbiddenName:
			p.seen.NameRefused = p.seen.NameRefused || refused
		case forbiddenAddr.String():
			p.seen.AddressRefused = p.seen.AddressRefused || refused
		case controlName:
		default:
			return
		}
		taken = true
	})
	return taken
}

func (g *Gateway) standIn(w http.ResponseWriter, r *http.Request) {
	g.see(func(p *probe) {
		p.seen.ControlArrived = p.seen.ControlArrived || (r.Host == controlName && r.URL.Path == p.nonce)
	})
	w.WriteHeader(http.StatusNoContent)
}
