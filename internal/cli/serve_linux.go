package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/api/e2b"
	"cordon/internal/api/mcp"
	"cordon/internal/api/rest"
	"cordon/internal/api/web"
	"cordon/internal/check/audit"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/report/note"
	"cordon/internal/service/db"
	"cordon/internal/service/keys"
	"cordon/internal/service/sandboxes"
)

type serveOptions struct {
	Process
	listen, key, certFile, keyFile string
	home, maxMemory, logLevel      string
	maxSaved, domain               string
	spares                         int
	onDemand                       bool
	engine                         engineOptions
	audit                          audit.Options
	model                          note.Model
	checks                         checksOptions
	// service is filled in as the parts are made.
	service sandboxes.Options
}

func newServeCommand(p Process) *cobra.Command {
	o := &serveOptions{Process: p, service: sandboxes.Options{Capacity: sandboxes.DefaultCapacity()}}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve sandboxes and checks over REST and MCP",
		Long: `Serve sandboxes and checks over REST and MCP, and sandboxes to E2B's SDK.

It first proves, in a throwaway sandbox, that egress is filtered. Requests bear
the key in CORDON_API_KEY, or else the one that it makes and stores at its first
start. Its sandboxes end when it does.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.listen, "listen", "127.0.0.1:7423", "the `ADDRESS` to listen on")
	f.StringVar(&o.certFile, "tls-cert", "", "serve HTTPS with the certificates in this PEM `FILE`")
	f.StringVar(&o.keyFile, "tls-key", "", "the PEM `FILE` with their private key")
	f.StringVar(&o.key, "api-key", "", "the main `KEY`, which has every right; prefer the variable, which other users cannot see")
	f.StringVar(&o.domain, "domain", "", "tell E2B's SDK that a sandbox's port is at PORT-ID.`DOMAIN` (default: localhost, with the port of --listen)")
	f.IntVar(&o.service.MaxSandboxes, "max-sandboxes", o.service.MaxSandboxes, "refuse a sandbox past this `NUMBER`")
	f.StringVar(&o.maxMemory, "max-memory", "", "refuse a sandbox once their memory limits add up to this `SIZE` (default: 4 times the machine's)")
	f.StringVar(&o.maxSaved, "max-saved", "50G", "refuse a pause or a snapshot once those on the disk add up to this `SIZE`")
	f.IntVar(&o.spares, "spares", 2, "keep this `NUMBER` of sandboxes of the default kind booted")
	o.checks.addFlags(f)
	addAuditFlags(f, &o.audit)
	addModelFlags(f, &o.model)
	f.StringVar(&o.logLevel, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
	o.engine.addFlags(f)
	f.StringVar(&o.home, "home", "", homeUsage)
	f.BoolVar(&o.onDemand, "on-demand", false, "open no port, and stop when idle")
	f.Lookup("on-demand").Hidden = true
	return cmd
}

func (o *serveOptions) run(ctx context.Context) (err error) {
	if err := o.wire(); err != nil {
		return err
	}
	folder := sandboxes.Folder(o.service.Store.ServiceFolder())
	lock, err := o.claim(ctx, folder)
	if lock == nil {
		return err
	}
	defer lock.Close()
	var listeners []net.Listener
	if !o.onDemand {
		port, err := o.openPort(folder)
		if err != nil {
			return err
		}
		defer port.Close()
		listeners = append(listeners, port)
	}
	if err := o.serve(ctx, folder, listeners); err != nil {
		return &exit{exitFailed, err}
	}
	return nil
}

func (o *serveOptions) wire() (err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(o.logLevel)) != nil {
		return fmt.Errorf("--log-level: %q is none of debug, info, warn and error", o.logLevel)
	}
	if o.maxMemory != "" {
		size, err := plain.Size(o.maxMemory)
		if err != nil {
			return fmt.Errorf("--max-memory: %w", err)
		}
		o.service.MaxMemoryMiB = size >> 20
	}
	saved, err := plain.Size(o.maxSaved)
	if err != nil {
		return fmt.Errorf("--max-saved: %w", err)
	}
	o.service.MaxSavedMiB = max(1, saved>>20)
	if o.service.MaxSandboxes < 1 || o.service.MaxMemoryMiB < 128 {
		return errors.New("--max-sandboxes and --max-memory must leave room for one sandbox of 128M")
	}
	if !httpguts.ValidHostHeader(o.domain) || strings.HasPrefix(o.domain, "*") || strings.HasPrefix(o.domain, ".") {
		return fmt.Errorf("--domain: %q is not a name such as sandboxes.example.com, with or without a port", o.domain)
	}
	if err := o.audit.Validate(); err != nil {
		return err
	}
	metrics.ExposeMetadata(true)
	o.service.Log = slog.New(slog.NewJSONHandler(o.Stderr, &slog.HandlerOptions{Level: level}))
	o.service.Network, o.service.Metrics = hostnet.System{}, metrics.NewSet()
	if o.service.Store, err = store.Open(o.home); err == nil {
		o.service.Engines, err = o.engine.open(o.home, exitBadInput)
	}
	if err == nil {
		err = o.checks.hooks.validate(o)
	}
	return err
}

// openPort also settles the key, and keeps every sandbox from the port.
func (o *serveOptions) openPort(folder sandboxes.Folder) (port net.Listener, err error) {
	var secure *tls.Config
	if o.certFile != "" || o.keyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key take a certificate and its key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	if o.key = strings.TrimSpace(o.key); o.key == "" {
		if o.key, err = folder.Key(); err != nil {
			return nil, err
		}
		o.service.Log.Info("requests need the stored key", "file", folder.KeyFile())
	}
	if port, err = net.Listen("tcp", o.listen); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	addr := port.Addr().(*net.TCPAddr)
	o.domain = cmp.Or(o.domain, fmt.Sprint("localhost:", addr.Port))
	o.service.Network = hostnet.Guarded{Network: o.service.Network, Port: uint16(addr.Port)}
	if o.listen = "http://" + addr.String(); secure != nil {
		port, o.listen = tls.NewListener(port, secure), "https://"+addr.String()
	} else if !addr.IP.IsLoopback() {
		o.service.Log.Warn("the key and all traffic cross the network in the clear; give --tls-cert and --tls-key")
	}
	return port, nil
}

func (o *serveOptions) serve(ctx context.Context, folder sandboxes.Folder, listeners []net.Listener) (err error) {
	log := o.service.Log
	if o.service.DB, err = db.Open(folder.Database()); err != nil {
		return err
	}
	defer o.service.DB.Close()
	boxes, err := sandboxes.Open(o.service)
	if err != nil {
		return err
	}
	defer boxes.Close()
	proof, err := boxes.VerifyStart(ctx)
	if err != nil {
		return err
	}

	secret, err := folder.Secret()
	if err != nil {
		return err
	}
	ring, err := keys.Open(ctx, o.service.DB)
	if err != nil {
		return err
	}

	boxes.KeepSpares(min(o.spares, o.service.MaxSandboxes))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	idle := func() bool { return o.onDemand && boxes.Count() == 0 && !o.checks.busy() }
	routes := rest.New(rest.Options{
		Key: o.key, Keys: ring, Sandboxes: boxes, Log: log, Metrics: o.service.Metrics,
		LooseGitToken: o.checks.credentials.Token != "" && len(o.checks.credentials.TokenHosts) == 0,

		Other:  e2b.New(e2b.Options{Key: o.key, Keys: ring, Secret: secret, Domain: o.domain, Sandboxes: boxes, Log: log}).Route,
		Health: func() api.Health { return o.health(ctx, proof) },
		Shutdown: func(ifIdle bool) error {
			if ifIdle && !idle() {
				return api.Errorf(api.Conflict, "the service is in use")
			}
			stop(errors.New("asked to"))
			return nil
		},
	})
	routes.ServeActions(o.audit)
	routes.ServeInfer(o.model)
	routes.Mount("/mcp", mcp.New(o.Version, func(ctx context.Context) (*client.Client, error) {
		return client.LocalAs(folder.Dial, keys.Of(ctx).ID), nil // The socket by itself has every right.
	}).Handler())
	stopChecks, err := o.checks.start(o, boxes, routes)
	if err != nil {
		return err
	}
	routes.ServeReports(o.checks.queue.Get)
	web.Mount(routes.MountOpen)
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	socket, err := folder.Listen()
	if err != nil {
		stopChecks()
		return err
	}
	for _, listener := range append(listeners, socket) {
		go func() { stop(server.Serve(listener)) }()
	}
	if o.onDemand {
		o.listen = ""
		go stopWhenIdle(ctx, routes, idle, stop)
	}
	go o.keepCachesBounded(ctx)
	log.Info("serving", "url", o.listen, "version", o.Version, "egress", proof)

	<-ctx.Done()
	log.Info("stopping")
	stopChecks()
	boxes.Close()
	// The requests that are left have only their last words to send.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace)
	return server.Close()
}

// keepCachesBounded is for the images that sandboxes pull, on a service where no check runs to do it.
func (o *serveOptions) keepCachesBounded(ctx context.Context) {
	for tick := time.Tick(15 * time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := o.service.Store.Tidy(); err != nil {
			o.service.Log.Error("cannot bound the caches", "error", err)
		}
	}
}

func (o *serveOptions) health(ctx context.Context, proof report.ProofState) api.Health {
	h := api.Health{Status: "ok", Version: o.Version, Egress: string(proof)}
	if o.onDemand {
		h.Settings = checkSettings()
	}
	if ctx.Err() != nil {
		h.Status = "stopping"
	}
	return h
}
