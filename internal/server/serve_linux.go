package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/net/http/httpguts"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/api/e2b"
	"cordon/internal/api/mcp"
	"cordon/internal/api/rest"
	"cordon/internal/api/web"
	"cordon/internal/check"
	"cordon/internal/report"
	"cordon/internal/sandbox/gateway"
	"cordon/internal/service/db"
	"cordon/internal/service/fleet"
	"cordon/internal/service/keys"
	"cordon/internal/service/queue"
	"cordon/internal/service/sandboxes"
)

// Service describes `cordon serve`.
type Service struct {
	Machine
	Listen, CertFile, KeyFile string
	// NoTLS lets Listen be an address beyond loopback with no certificate.
	NoTLS       bool
	Key, Domain string
	Capacity    sandboxes.Capacity
	Spares      int
	Limits      queue.Limits
	Hooks       Hooks
	Fleet       Fleet
	// OnDemand opens no port, and stops when idle. Such a service shows Settings in its health.
	OnDemand bool
	Settings map[string]string
	Version  string
	Log      *slog.Logger

	// These are filled in as the parts are made.
	base  check.Options
	parts sandboxes.Options
	queue *queue.Queue
	url   string
}

// Fleet says where Temporal is, if workers are to run the checks.
type Fleet struct {
	fleet.TemporalOptions
	Dial func(fleet.TemporalOptions) (fleet.Temporal, error)
}

// Run serves until ctx ends, or a caller asks it to stop.
func (s *Service) Run(ctx context.Context) error {
	if err := s.configure(); err != nil {
		return err
	}
	folder := sandboxes.Folder(s.base.Store.ServiceFolder())
	lock, err := s.claim(ctx, folder)
	if lock == nil {
		return err
	}
	defer lock.Close()
	var listeners []net.Listener
	if !s.OnDemand {
		port, err := s.openPort(folder)
		if err != nil {
			return err
		}
		defer port.Close()
		listeners = append(listeners, port)
	}
	if err := s.serve(ctx, folder, listeners); err != nil {
		return Failure{err}
	}
	return nil
}

func (s *Service) configure() (err error) {
	if s.Capacity.MaxSandboxes < 1 || s.Capacity.MaxMemoryMiB < 128 {
		return errors.New("--max-sandboxes and --max-memory must leave room for one sandbox of 128M")
	}
	if !httpguts.ValidHostHeader(s.Domain) || strings.HasPrefix(s.Domain, "*") || strings.HasPrefix(s.Domain, ".") {
		return fmt.Errorf("--domain: %q is not a name such as sandboxes.example.com, with or without a port", s.Domain)
	}
	metrics.ExposeMetadata(true)
	s.parts = sandboxes.Options{Capacity: s.Capacity, Log: s.Log, Metrics: metrics.NewSet()}
	s.base, s.parts.Engines, err = s.Open()
	if err != nil {
		return err
	}
	// No event can reach a service that was started on demand.
	if err := s.base.Validate(); err != nil || s.OnDemand {
		return err
	}
	err = s.Hooks.configure(s.Source.Forge, s.parts.Engines)
	s.base.Trust = append(s.base.Trust, s.Hooks.listed()...)
	return err
}

func (s *Service) serve(ctx context.Context, folder sandboxes.Folder, listeners []net.Listener) (err error) {
	s.parts.Store, s.parts.Network = s.base.Store, s.base.Network
	s.parts.DB, err = db.Open(folder.Database())
	if err != nil {
		return err
	}
	defer s.parts.DB.Close()
	secret, err := folder.Secret()
	if err != nil {
		return err
	}
	s.parts.Authority, err = gateway.NewAuthority(secret)
	if err != nil {
		return err
	}
	boxes, err := sandboxes.Open(s.parts)
	if err != nil {
		return err
	}
	defer boxes.Close()
	proof, err := boxes.VerifyStart(ctx)
	if err != nil {
		return err
	}

	ring, err := keys.Open(ctx, s.parts.DB)
	if err != nil {
		return err
	}

	boxes.KeepSpares(min(s.Spares, s.Capacity.MaxSandboxes))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	idle := func() bool { return s.OnDemand && boxes.Count() == 0 && !s.hasChecks() }
	routes := rest.New(rest.Options{
		Key: s.Key, Keys: ring, Sandboxes: boxes, Log: s.Log, Metrics: s.parts.Metrics,

		Other:  e2b.New(e2b.Options{Key: s.Key, Keys: ring, Secret: secret, Domain: s.Domain, Sandboxes: boxes, Log: s.Log}).Route,
		Health: func() api.Health { return s.health(ctx, proof) },
		Shutdown: func(ifIdle bool) error {
			if ifIdle && !idle() {
				return api.Errorf(api.Conflict, "the service is in use")
			}
			stop(errors.New("asked to"))
			return nil
		},
	})
	routes.ServeActions(s.Audit)
	routes.ServeInfer(s.Model)
	routes.Mount("/mcp", mcp.New(s.Version, func(ctx context.Context) (*client.Client, error) {
		return client.LocalAs(folder.Dial, keys.Of(ctx).ID), nil // The socket by itself has every right.
	}).Handler())
	stopChecks, err := s.startChecks(boxes, routes)
	if err != nil {
		return err
	}
	routes.ServeReports(s.queue.Get)
	web.Mount(routes.MountOpen)
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	socket, err := folder.Listen()
	if err != nil {
		stopChecks()
		return err
	}
	for _, listener := range append(listeners, socket) {
		go func() { stop(server.Serve(listener)) }()
	}
	if s.OnDemand {
		go stopWhenIdle(ctx, routes, idle, stop)
	}
	go s.keepCachesBounded(ctx)
	s.Log.Info("serving", "url", s.url, "version", s.Version, "egress", proof)

	<-ctx.Done()
	s.Log.Info("stopping")
	stopChecks()
	boxes.Close()
	// The requests that are left have only their last words to send.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace)
	return server.Close()
}

// keepCachesBounded is for the images that sandboxes pull, on a service where no check runs to do it.
func (s *Service) keepCachesBounded(ctx context.Context) {
	for tick := time.Tick(15 * time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := s.base.Store.Tidy(); err != nil {
			s.Log.Error("cannot bound the caches", "error", err)
		}
	}
}

func (s *Service) health(ctx context.Context, proof report.ProofState) api.Health {
	h := api.Health{Status: "ok", Version: s.Version, Egress: string(proof)}
	if s.OnDemand {
		h.Settings = s.Settings
	}
	if ctx.Err() != nil {
		h.Status = "stopping"
	}
	return h
}
