package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"cordon/internal/ecosystem/catalog"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/host/hostnet"
	"cordon/internal/plain"
	"cordon/internal/sandbox/policy"
)

// registry is where a preset leads outside a check: the host's own registry, with no mirror.
type registry struct {
	entries    []string
	env, files map[string]string
	asked      time.Time
}

// registries remembers the answers for a minute, since each costs a program's start.
type registries struct {
	mu    sync.Mutex
	known map[string]*registry
}

// find returns nil for an entry that is no preset.
func (r *registries) find(ctx context.Context, name string) (*registry, error) {
	e := catalog.Named(strings.TrimPrefix(name, "@"))
	if e == nil || e.Preset() != name {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.known[name]; known != nil && time.Since(known.asked) < time.Minute {
		return known, nil
	}
	anonymous := mirror.New(hostnet.System{}, nil)
	defer anonymous.Close()
	addresses, err := e.HostRegistry(ctx, anonymous)
	if err != nil {
		return nil, err
	}
	found := &registry{asked: time.Now()}
	for _, address := range addresses {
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
		if found.entries == nil && e.RegistryEnv != nil {
			found.env = e.RegistryEnv(u.String())
		} else if found.entries == nil {
			found.files = e.RegistryFiles(u.String())
		}
		found.entries = plain.Union(found.entries, []string{net.JoinHostPort(host, port)})
	}
	if r.known == nil {
		r.known = map[string]*registry{}
	}
	r.known[name] = found
	return found, nil
}

// writePresetFiles writes in root's home and the ordinary user's. A file that is there already stays.
func (b *box) writePresetFiles(ctx context.Context, files map[string]string) error {
	for name, content := range files {
		for home, user := range map[string]string{b.image.Home: "", "/root": "0:0"} {
			file := b.sandbox.At(path.Join(home, name), user)
			if _, err := file.Stat(ctx); err == nil {
				continue
			} else if _, err := file.Write(ctx, strings.NewReader(content)); err != nil {
				return b.explain(err)
			}
		}
	}
	return nil
}
