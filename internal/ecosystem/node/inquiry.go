package node

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// inquiry asks a project's registries what the audit needs to know.
type inquiry struct {
	*registry
	// hosts holds the hosts that the lockfile names for each package, other than this machine.
	hosts map[string]map[string]bool
	// public returns the host of the registry that npm uses when nothing is set.
	public func() string
}

func newInquiry(ctx context.Context, g *registry, entries []Locked) *inquiry {
	hosts := map[string]map[string]bool{}
	for _, entry := range entries {
		address, ok := FromRegistry(entry.Package, entry.Source)
		if !ok || address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback() {
			continue
		}
		if hosts[entry.Name] == nil {
			hosts[entry.Name] = map[string]bool{}
		}
		hosts[entry.Name][hostOf(address)] = true
	}
	return &inquiry{g, hosts, sync.OnceValue(func() string { return defaultHost(ctx) })}
}

// stray reports whether the lockfile takes a package from neither the configured registry
// nor the public one. That may be a private one of which this machine's settings know nothing.
func (g *inquiry) stray(name string, configured *url.URL) bool {
	for host := range g.hosts[name] {
		if host != hostOf(configured) && host != g.public() {
			return true
		}
	}
	return false
}

// Private implements ecosystem.Registry. A default registry with no credential is
// taken for a proxy of the public one. With a credential, only the registry can
// tell which packages need it.
func (g *inquiry) Private(ctx context.Context, pkg mirror.Download) (string, error) {
	up, err := g.upstream()
	if err != nil {
		return "", err
	}
	scope, _, _ := strings.Cut(pkg.Name, "/")
	if _, own := up.registries[scope+":registry"]; own {
		return "its scope has a registry of its own", nil
	}
	base, err := up.registryOf(pkg.Name)
	if err != nil || (!g.stray(pkg.Name, base) && up.access.Authorization(base, base.JoinPath(pkg.Name)) == "") {
		return "", err
	}
	response, err := g.get(ctx, pkg.Name, strings.Replace(pkg.Name, "/", "%2f", 1), abbreviated)
	switch {
	case errors.Is(err, mirror.ErrWithheld):
		return "its registry serves it only with a credential", nil
	case errors.Is(err, mirror.ErrNotFound):
		return "its lockfile names another registry, and the default one does not have it", nil
	case err != nil:
		return "", err
	}
	defer response.Body.Close()
	// A sign-in page comes with status 200 too.
	if first, _ := json.NewDecoder(response.Body).Token(); first != json.Delim('{') {
		return "", errors.New("the registry's answer is not a list of versions")
	}
	return "", nil
}

// Scripts implements ecosystem.Registry.
func (g *inquiry) Scripts(ctx context.Context, name string) map[string]ecosystem.Script {
	scripts := map[string]ecosystem.Script{}
	_ = g.withPackument(ctx, name, abbreviated, func(_ object, versions map[string]object) error {
		for version, manifest := range versions {
			var named object // A registry that does not abbreviate gives the scripts themselves.
			_ = json.Unmarshal(manifest["scripts"], &named)
			scripts[version] = ecosystem.ScriptIf(string(manifest["hasInstallScript"]) == "true" || named["preinstall"] != nil || named["install"] != nil || named["postinstall"] != nil)
		}
		return nil
	})
	return scripts
}
