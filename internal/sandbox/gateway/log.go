package gateway

import (
	"strings"
	"sync"

	"cordon/internal/report"
)

// MaxDecisions bounds the distinct decisions kept between two calls of Drain.
const MaxDecisions = 1000

// decision is one answer to the guest. An empty reason means allowed.
type decision struct {
	host     string
	port     uint16
	protocol string
	reason   string
	// twin marks an AAAA query. Resolvers send one beside each A query, and the
	// two are one attempt.
	twin bool
}

type decisions struct {
	mu      sync.Mutex
	order   []decision
	counts  map[decision]int
	dropped int
	// unreachable holds the allowed hosts that did not resolve or answer.
	unreachable map[string]bool
}

func (g *Gateway) record(d decision) {
	if g.noteForProbe(d) {
		return
	}
	// A copy, or the log would keep the whole of a long header alive.
	d.host = strings.Clone(d.host[:min(len(d.host), 255)])
	first := d
	first.twin = false

	l := &g.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = map[decision]int{}
	}
	if _, known := l.counts[first]; !known {
		if len(l.order) == MaxDecisions {
			l.dropped++
			return
		}
		l.order, l.counts[first] = append(l.order, first), 0
	}
	l.counts[d]++
}

func (g *Gateway) noteUnreachable(host string) {
	l := &g.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unreachable == nil {
		l.unreachable = map[string]bool{}
	}
	if len(l.unreachable) < MaxDecisions {
		l.unreachable[host] = true
	}
}

// Drain returns the decisions since the last call, in order of first appearance,
// and the number that did not fit.
func (g *Gateway) Drain() (all []report.Decision, dropped int) {
	l := &g.log
	l.mu.Lock()
	defer l.mu.Unlock()
	all, dropped = l.list(), l.dropped
	l.order, l.counts, l.dropped, l.unreachable = nil, nil, 0, nil
	return all, dropped
}

// Decisions is Drain, but forgets nothing.
func (g *Gateway) Decisions() (all []report.Decision, dropped int) {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	return g.log.list(), g.log.dropped
}

func (l *decisions) list() (all []report.Decision) {
	for _, d := range l.order {
		twin := d
		twin.twin = true
		all = append(all, report.Decision{
			Host: d.host, Port: d.port, Protocol: d.protocol, Allowed: d.reason == "", Reason: d.reason,
			Count: max(l.counts[d], l.counts[twin]), Unreachable: l.unreachable[d.host],
		})
	}
	return all
}
