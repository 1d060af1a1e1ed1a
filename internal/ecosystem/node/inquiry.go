package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// inquiry asks a project's registries what the audit needs to know.
type inquiry struct {
	*registry
	// hosts holds the hosts, other than this machine, that the repository names for
	// each package, and under each key of .npmrc's that sets a registry.
	hosts  map[string][]string
	public func(host string) bool
}

func newInquiry(ctx context.Context, g *registry, entries []Locked, named ...npmrc) *inquiry {
	hosts := map[string][]string{}
	add := func(key string, address *url.URL) {
		if address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback() {
			hosts[key] = append(hosts[key], hostOf(address))
		}
	}
	for _, entry := range entries {
		if address, ok := FromRegistry(entry.Package, entry.Source); ok {
			add(entry.Name, address)
		}
	}
	for _, rc := range named {
		for key, value := range rc {
			address, _ := url.Parse(value) // What is no address, such as a variable, could be any host.
			add(":"+key, cmp.Or(address, &url.URL{}))
		}
	}
	return &inquiry{g, hosts, publicHosts(ctx)}
}

// stray reports whether the repository takes a package from neither the configured registry
// nor the public one. That may be a private one of which this machine's settings know nothing.
func (g *inquiry) stray(name string, configured *url.URL) bool {
	return slices.ContainsFunc(slices.Concat(g.hosts[name], g.hosts[":"+scopeKey(name)], g.hosts[":registry"]), func(host string) bool {
		return host != hostOf(configured) && !g.public(host)
	})
}

// Private implements ecosystem.Registry. Any registry but the public one may serve
// private packages among the public ones, and those have a scope. The public
// registry signs what it serves, and a proxy passes the signatures on.
func (g *inquiry) Private(ctx context.Context, pkg mirror.Download) (string, error) {
	up, err := g.upstream()
	if err != nil {
		return "", err
	}
	if _, own := up.registries[scopeKey(pkg.Name)]; own {
		return "its scope has a registry of its own", nil
	}
	base, err := up.registryOf(pkg.Name)
	if err != nil {
		return "", err
	}
	needsSignature := strings.HasPrefix(pkg.Name, "@") && !g.public(hostOf(base))
	if !needsSignature && !g.stray(pkg.Name, base) && up.access.Authorization(base, base.JoinPath(pkg.Name)) == "" {
		return "", nil
	}
	response, err := g.get(ctx, pkg.Name, strings.Replace(pkg.Name, "/", "%2f", 1), abbreviated)
	switch {
	case errors.Is(err, mirror.ErrWithheld):
		return "its registry serves it only with a credential", nil
	case errors.Is(err, mirror.ErrNotFound):
		return "the default registry does not have it", nil
	case err != nil:
		return "", err
	}
	defer response.Body.Close()
	packument := json.NewDecoder(io.LimitReader(response.Body, maxPackumentSize))
	// A sign-in page comes with status 200 too.
	if first, _ := packument.Token(); first != json.Delim('{') {
		return "", errors.New("the registry's answer is not a list of versions")
	}
	if needsSignature && !signed(packument) {
		return "it has a scope, and its registry does not show it to be public", nil
	}
	return "", nil
}

// signed reads on in a list of versions, which can be megabytes long, only until one has a signature.
func signed(packument *json.Decoder) bool {
	for key, _ := packument.Token(); key != "versions"; key, _ = packument.Token() {
		if packument.Decode(new(json.RawMessage)) != nil {
			return false
		}
	}
	if open, _ := packument.Token(); open != json.Delim('{') {
		return false
	}
	for packument.More() {
		var manifest struct{ Dist struct{ Signatures []any } }
		if _, err := packument.Token(); err != nil || packument.Decode(&manifest) != nil {
			return false
		} else if len(manifest.Dist.Signatures) > 0 {
			return true
		}
	}
	return false
}

// Releases implements ecosystem.ReleaseRegistry. A field that is not of the usual form counts as absent.
func (g *inquiry) Releases(ctx context.Context, name string, detailed bool) map[string]ecosystem.Release {
	releases, accept := map[string]ecosystem.Release{}, abbreviated
	if detailed {
		accept = "application/json"
	}
	_ = g.withPackument(ctx, name, accept, func(whole object, versions map[string]object) error {
		var times object
		_ = json.Unmarshal(whole["time"], &times)
		for version, manifest := range versions {
			var scripts map[string]string
			var user struct{ Name string }
			var dist struct{ Attestations struct{ Provenance any } }
			var release ecosystem.Release
			for key, into := range map[string]any{"scripts": &scripts, "_npmUser": &user, "dist": &dist} {
				_ = json.Unmarshal(manifest[key], into)
			}
			_ = json.Unmarshal(times[version], &release.Published)
			var commands []string
			for _, event := range []string{"preinstall", "install", "postinstall"} {
				if scripts[event] != "" {
					commands = append(commands, event+": "+scripts[event])
				}
			}
			release.Script = ecosystem.ScriptIf(string(manifest["hasInstallScript"]) == "true" || len(commands) > 0)
			release.Command, release.Publisher, release.Provenance = strings.Join(commands, "; "), user.Name, dist.Attestations.Provenance != nil
			releases[version] = release
		}
		return nil
	})
	return releases
}
