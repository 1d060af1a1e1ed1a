package source

import (
	"context"
	"net/netip"
	"slices"

	"cordon/internal/host/hostnet"
	"cordon/internal/sandbox/policy"
)

// resolveChosen is the Permit for a server that the user chose. If only a proxy can resolve it, the address is never dialled.
func resolveChosen(ctx context.Context, host string, _ uint16) ([]netip.Addr, error) {
	if addrs, err := (hostnet.System{}).Resolve(ctx, host); err == nil {
		return addrs, nil
	}
	return []netip.Addr{{}}, nil
}

// admit enforces PublicOnly on one connection, which is to l at one of addrs.
func (req Request) admit(l location, addrs []netip.Addr) error {
	const needs = "it needs a key with the scope private-network, or a service that lists the server with --git-token-host"
	switch {
	case !req.PublicOnly || req.isConfigured(l):
		return nil
	case l.scheme == "ssh": // which resolves names by its own config
		return badInput("ssh to %s cannot be kept to public addresses; give an https URL, or else %s", l.host, needs)
	case !allPublic(addrs):
		return badInput("%s has no public address; %s", l.host, needs)
	}
	return nil
}

// isConfigured reports whether l is on a server that this machine's owner named, or is that server's ssh.
func (req Request) isConfigured(l location) bool {
	return slices.ContainsFunc(append(req.Forge.Origins(), req.TokenHosts...), func(origin string) bool {
		server, _ := parseLocation(origin + "/")
		return server.host == l.host && (server.port == l.port || l.scheme == "ssh" && l.port == defaultPorts["ssh"])
	})
}

// allPublic wants every address to be public, since a proxy could pick any of them.
func allPublic(addrs []netip.Addr) bool {
	own, err := hostnet.System{}.Own()
	return err == nil && !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return policy.Classify(a, own) != policy.PublicAddr })
}
