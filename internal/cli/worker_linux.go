package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/service/fleet"
)

type workerOptions struct {
	Process
	worker   fleet.Worker
	temporal fleet.TemporalOptions
	service  connection
	engine   engineOptions
	level    slog.Level
}

func newWorkerCommand(p Process) *cobra.Command {
	o := &workerOptions{Process: p}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a service's checks, as Temporal hands them out",
		Long: `Run the checks of a "cordon serve --temporal", as Temporal hands them out.

It reports to CORDON_URL with the key in CORDON_API_KEY. On SIGTERM it takes no
more checks, and exits once those that it has are done.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	f, base := cmd.Flags(), &o.worker.Runner.Base
	f.SortFlags = false
	addTemporalFlags(f, &o.temporal)
	o.service.addFlags(f)
	f.Lookup("url").Usage = "the `URL` of the service"
	f.StringVar(&o.worker.Name, "worker-name", "", "its `NAME` in lists and logs (default: HOST:PID)")
	limitFlag(f, &o.worker.Slots, strconv.Atoi, "max-checks", "2", "1", "run this `NUMBER` of checks at once")
	limitFlag(f, &o.worker.DrainFor, time.ParseDuration, "drain-timeout", "30m", "0s", "after SIGTERM, give back the checks that still run after this `TIME`")
	// A forge's token can write, so a worker has no flag for one, and never reads its variable.
	sources := pflag.NewFlagSet("", pflag.ContinueOnError)
	addMachineFlags(sources, &base.Source)
	sources.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "git-") {
			f.AddFlag(flag)
		}
	})
	addAuditFlags(f, &base.Audit)
	addModelFlags(f, &base.Model)
	f.TextVar(&o.level, "log-level", slog.LevelInfo, "log from this `LEVEL` up: debug, info, warn or error")
	o.engine.addFlags(f)
	return cmd
}

func addTemporalFlags(f *pflag.FlagSet, to *fleet.TemporalOptions) {
	f.Func("temporal", "workers run the checks, by way of the Temporal server at `HOST:PORT`", func(text string) error {
		to.Address = strings.TrimSpace(text)
		if host, port, err := net.SplitHostPort(to.Address); to.Address != "" && (err != nil || strings.Contains(host, "/") || portOf(port) == 0) {
			return errors.New("give Temporal's address as HOST:PORT, such as localhost:7233")
		}
		return nil
	})
	f.StringVar(&to.Namespace, "temporal-namespace", "", "its `NAMESPACE` (default: TEMPORAL_NAMESPACE, or \"default\")")
}

// portOf is 0 if text is no port.
func portOf(text string) uint16 {
	if port, err := strconv.ParseUint(text, 10, 16); err == nil {
		return uint16(port)
	}
	return 0
}

// becomeFleet replaces this process with cordon-fleet, if the command needs Temporal and this program lacks it.
func becomeFleet(p Process, cmd *cobra.Command) error {
	if onDemand, _ := cmd.Flags().GetBool("on-demand"); onDemand || p.DialTemporal != nil || !cmd.Flags().Changed("temporal") {
		return nil
	}
	dir, err := programsDir()
	if err == nil {
		program := filepath.Join(dir, "cordon-fleet")
		err = fmt.Errorf("--temporal needs %s, which is installed with cordon: %w", program, syscall.Exec(program, append([]string{program}, p.Args...), os.Environ()))
	}
	return &exit{exitFailed, err}
}

func (o *workerOptions) run(ctx context.Context) error {
	if err := o.wire(ctx); err != nil {
		return err
	}
	// A worker that can start no sandbox would take every check, only to call it inconclusive.
	if err := engine.Preflight(o.worker.Runner.Base.Engine); err != nil {
		return &exit{exitFailed, fmt.Errorf("no sandbox can start on this machine: %w", err)}
	}
	err := o.worker.Run(ctx)
	if _, refused := errors.AsType[*api.Error](err); err != nil && !refused {
		return &exit{exitFailed, err}
	}
	return err
}

func (o *workerOptions) wire(ctx context.Context) (err error) {
	if o.temporal.Address == "" || o.service.url == "" {
		return errors.New("a worker needs Temporal's address (--temporal, CORDON_TEMPORAL) and the service's (--url, CORDON_URL), with its key in CORDON_API_KEY")
	}
	w, base := &o.worker, &o.worker.Runner.Base
	host, _ := os.Hostname()
	w.Name, w.Version = cmp.Or(strings.TrimSpace(w.Name), fmt.Sprint(host, ":", os.Getpid())), o.Version
	w.Log = slog.New(slog.NewJSONHandler(o.Stderr, &slog.HandlerOptions{Level: o.level}))
	if w.Service, err = client.New(o.service.url, o.service.key); err != nil {
		return err
	} else if base.Store, err = store.Open(o.service.home); err != nil {
		return err
	} else if w.Runner.Engines, err = o.engine.open(o.service.home, exitFailed); err != nil {
		return err
	}
	service, _ := url.Parse(strings.TrimSpace(o.service.url))
	host, port, _ := net.SplitHostPort(o.temporal.Address)
	base.Engine, base.Network = w.Runner.Engines[0], keptFrom(ctx, hostnet.System{}, host, port)
	base.Network = keptFrom(ctx, base.Network, service.Hostname(), cmp.Or(service.Port(), map[string]string{"http": "80", "https": "443"}[service.Scheme]))
	if err := base.Validate(); err != nil {
		return err
	}
	if base.Source.Token != "" && len(base.Source.TokenHosts) == 0 {
		w.Log.Warn("checks from webhooks will not get the git token; name its host with --git-token-host")
	}
	o.temporal.Log = w.Log
	w.Temporal, err = o.DialTemporal(o.temporal)
	return err
}

// keptFrom keeps every sandbox from a server that may be on this machine, whatever its check allows.
func keptFrom(ctx context.Context, network hostnet.Network, host, port string) hostnet.Network {
	guard := hostnet.Guarded{Network: network, Port: portOf(port)}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil || slices.ContainsFunc(addrs, func(a netip.Addr) bool { return hostnet.Forbids(guard, netip.AddrPortFrom(a, guard.Port)) }) {
		return guard
	}
	return network
}
