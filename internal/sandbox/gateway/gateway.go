// Package gateway is a sandbox's only way out: a network stack in user space at
// the far end of the guest's card. It trusts no frame, name or header that the
// guest sends.
package gateway

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"cordon/internal/host/hostnet"
	"cordon/internal/sandbox/policy"
)

// Rules decides on names and flows. policy.Rules is the real one.
type Rules interface {
	MayReach(name string, port uint16) bool
	Allows(flow policy.Flow) bool
}

// Options says what lies beyond a gateway.
type Options struct {
	Network hostnet.Network
	// Services maps names under policy.InternalDomain to the handlers that answer
	// on their port 80, when the rules allow it.
	Services map[string]http.Handler
	// Known is what an earlier gateway's Names returned.
	Known []string
}

// Gateway serves one guest. It denies everything until it is given rules.
type Gateway struct {
	Options
	link  io.Closer
	stack *stack.Stack
	names names
	log   decisions
	// secrets is nil for a guest that has none.
	secrets atomic.Pointer[Secrets]

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	probing sync.Mutex

	// mu makes admitting a flow and changing the rules exclude each other.
	mu    sync.Mutex
	rules Rules
	flows map[*flow]struct{}
	probe *probe
}

// New starts a gateway on link, which carries one Ethernet frame in each Read
// and Write. The gateway closes it.
func New(link io.ReadWriteCloser, options Options) (*Gateway, error) {
	g := &Gateway{Options: options, link: link, rules: policy.Rules{}, flows: map[*flow]struct{}{}}
	g.ctx, g.stop = context.WithCancel(context.Background())
	for _, name := range options.Known {
		g.names.addr(name)
	}
	if err := g.startStack(link); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// SetRules replaces the rules. The flows that they forbid are closed when it returns.
func (g *Gateway) SetRules(rules Rules) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rules = rules
	g.enforce()
}

// enforce closes the flows that the rules forbid. The caller holds g.mu.
func (g *Gateway) enforce() {
	for f := range g.flows {
		if len(f.allowedBy(g.rules)) < len(f.addrs) {
			f.abort()
		}
	}
}

// enlist adds a goroutine that the stack started to the workers, unless Close has begun.
func (g *Gateway) enlist() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.workers.Add(1)
	return true
}

// Close ends every flow and the link.
func (g *Gateway) Close() {
	g.stop()
	g.SetRules(policy.Rules{})
	_ = g.link.Close()
	g.stack.Close()
	g.workers.Wait()
	g.stack.Wait()
}
