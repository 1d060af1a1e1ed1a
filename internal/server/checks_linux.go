package server

import (
	"context"
	"time"

	"cordon/internal/api/rest"
	"cordon/internal/sandbox"
	"cordon/internal/service/queue"
	"cordon/internal/service/sandboxes"
	"cordon/internal/service/webhook"
)

// startChecks opens the queue and the webhooks, and adds their routes. stop returns once no check runs.
func (s *Service) startChecks(boxes *sandboxes.Sandboxes, routes *rest.Server) (stop func(), err error) {
	var hooks *webhook.Hooks // It is open before any check runs.
	config := queue.Config{
		Limits: s.Limits, DB: s.parts.DB, Base: s.base, Engines: s.parts.Engines, OpenShell: shellIn(boxes),
		ReadToken: func(ctx context.Context, target string) (string, error) { return hooks.ReadToken(ctx, target) },
		TaskQueue: s.Fleet.TaskQueue, Version: s.Version, Log: s.Log,
	}
	// No worker could reach a service that was started on demand.
	if s.Fleet.Address != "" && !s.OnDemand {
		s.Fleet.Log = s.Log
		config.Scheduler, err = s.Fleet.Dial(s.Fleet.TemporalOptions)
		if err != nil {
			return nil, err
		}
	}
	s.queue, err = queue.Open(config)
	if err != nil {
		return nil, err
	}
	routes.ServeChecks(s.queue)
	s.parts.Metrics.NewGauge("cordon_checks_queued", func() float64 { waiting, _ := s.queue.Counts(); return float64(waiting) })
	s.parts.Metrics.NewGauge("cordon_checks_running", func() float64 { _, running := s.queue.Counts(); return float64(running) })
	s.parts.Metrics.NewGauge("cordon_workers", func() float64 { return float64(len(s.queue.Workers())) })
	hooks, err = s.openHooks(routes)
	if err != nil {
		s.queue.Close()
		return nil, err
	}
	s.queue.Start()
	return func() { hooks.Close(); s.queue.Close() }, nil
}

// shellTime bounds the life of a failed stage's sandbox, whose user may be gone.
const shellTime = 30 * time.Minute

func shellIn(boxes *sandboxes.Sandboxes) queue.OpenShell {
	return func(ctx context.Context, checkID string, box *sandbox.Sandbox, command sandbox.Command, listed func(string)) error {
		adopted, gone, err := boxes.Adopt(box, command, map[string]string{"check": checkID}, shellTime)
		if err != nil {
			return err
		}
		listed(adopted.ID)
		select {
		case <-gone:
		case <-ctx.Done():
			_, err = boxes.Delete(context.WithoutCancel(ctx), adopted.ID)
		}
		return err
	}
}

// hasChecks reports whether a check is queued or running.
func (s *Service) hasChecks() bool {
	waiting, running := s.queue.Counts()
	return waiting+running > 0
}
