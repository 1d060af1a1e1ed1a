package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/host/hostnet"
	"cordon/internal/sandbox/engine"
	"cordon/internal/service/fleet"
)

// Worker describes `cordon worker`.
type Worker struct {
	Machine
	fleet.Worker
	Fleet Fleet
	// URL and Key are the service's.
	URL, Key string
}

// Run works until ctx ends, and then finishes the checks that it has.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.configure(ctx); err != nil {
		return err
	}
	// A worker that can start no sandbox would take every check, only to call it inconclusive.
	if err := engine.Preflight(w.Runner.Base.Engine); err != nil {
		return Failure{fmt.Errorf("no sandbox can start on this machine: %w", err)}
	}
	err := w.Worker.Run(ctx)
	if _, refused := errors.AsType[*api.Error](err); err != nil && !refused {
		return Failure{err}
	}
	return err
}

func (w *Worker) configure(ctx context.Context) (err error) {
	if w.Fleet.Address == "" || w.URL == "" {
		return errors.New("a worker needs Temporal's address (--temporal, CORDON_TEMPORAL) and the service's (--url, CORDON_URL), with its key in CORDON_API_KEY")
	}
	host, _ := os.Hostname()
	w.Name = cmp.Or(strings.TrimSpace(w.Name), fmt.Sprint(host, ":", os.Getpid()))
	w.Service, err = client.New(w.URL, w.Key)
	if err != nil {
		return err
	}
	base := &w.Runner.Base
	*base, w.Runner.Engines, err = w.Open()
	if err != nil {
		return err
	}
	service, _ := url.Parse(strings.TrimSpace(w.URL))
	host, port, _ := net.SplitHostPort(w.Fleet.Address)
	base.Network = keptFrom(ctx, base.Network, host, port)
	base.Network = keptFrom(ctx, base.Network, service.Hostname(), cmp.Or(service.Port(), map[string]string{"http": "80", "https": "443"}[service.Scheme]))
	if err := base.Validate(); err != nil {
		return err
	}
	if w.Source.Token != "" && len(w.Source.TokenHosts) == 0 {
		w.Log.Warn("checks from webhooks will not get the git token; name its host with --git-token-host")
	}
	w.Fleet.Log = w.Log
	w.Temporal, err = w.Fleet.Dial(w.Fleet.TemporalOptions)
	return err
}

// keptFrom keeps every sandbox from a server that may be on this machine, whatever its check allows.
func keptFrom(ctx context.Context, network hostnet.Network, host, port string) hostnet.Network {
	number, _ := strconv.ParseUint(port, 10, 16)
	guard := hostnet.Guarded{Network: network, Port: uint16(number)}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil || slices.ContainsFunc(addrs, func(a netip.Addr) bool { return hostnet.Forbids(guard, netip.AddrPortFrom(a, guard.Port)) }) {
		return guard
	}
	return network
}
