package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"cordon/internal/ecosystem/gomod"
	"cordon/internal/ecosystem/node"
	"cordon/internal/sandbox/policy"
)

// registry is where a preset leads outside a check: the host's own registry, with no mirror.
type registry struct {
	entry string
	env   map[string]string
	asked time.Time
}

var presets = map[string]struct {
	ask func(context.Context) (string, error)
	env func(address string) map[string]string
}{
	"@npm": {node.HostRegistry, func(address string) map[string]string {
		return map[string]string{"npm_config_registry": address, "npm_config_replace_registry_host": "always"}
	}},
	"@go": {gomod.HostProxy, func(address string) map[string]string { return map[string]string{"GOPROXY": address} }},
}

// registries remembers the answers for a minute, since each costs a program's start.
type registries struct {
	mu    sync.Mutex
	known map[string]*registry
}

// find returns nil for an entry that is no preset.
func (r *registries) find(ctx context.Context, name string) (*registry, error) {
	preset, ok := presets[name]
	if !ok {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.known[name]; known != nil && time.Since(known.asked) < time.Minute {
		return known, nil
	}
	address, err := preset.ask(ctx)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("its registry is not an http or https address")
	}
	host, port := u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if addr, _ := netip.ParseAddr(host); addr.IsLoopback() || host == "localhost" {
		host = policy.HostLoopback
		u.Host = net.JoinHostPort(host, port)
	}
	u.User, u.RawQuery = nil, ""
	if r.known == nil {
		r.known = map[string]*registry{}
	}
	r.known[name] = &registry{entry: net.JoinHostPort(host, port), env: preset.env(u.String()), asked: time.Now()}
	return r.known[name], nil
}
