package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"cordon/internal/api/rest"
	"cordon/internal/check"
	"cordon/internal/check/source"
	"cordon/internal/plain"
	"cordon/internal/sandbox"
	"cordon/internal/service/fleet"
	"cordon/internal/service/queue"
	"cordon/internal/service/sandboxes"
)

// checksOptions is the part of serve that queues checks.
type checksOptions struct {
	limits      queue.Limits
	credentials source.Request
	queue       *queue.Queue
	hooks       hooksOptions
	temporal    fleet.TemporalOptions
}

func (c *checksOptions) addFlags(f *pflag.FlagSet) {
	limitFlag(f, &c.limits.Running, strconv.Atoi, "max-checks", "2", "1", "run this `NUMBER` of checks at once")
	limitFlag(f, &c.limits.Waiting, strconv.Atoi, "max-queued", "1000", "0", "refuse a check once this `NUMBER` wait")
	limitFlag(f, &c.limits.UploadBytes, plain.Size, "max-upload", "1G", "1M", "refuse uploaded commits past this `SIZE`")
	limitFlag(f, &c.limits.Keep, strconv.Atoi, "keep-checks", "10000", "1", "keep at most this `NUMBER` of finished checks")
	limitFlag(f, &c.limits.KeepFor, time.ParseDuration, "keep-checks-for", "720h", "1s", "keep a finished check for this `TIME`")
	limitFlag(f, &c.limits.KeepBytes, plain.Size, "keep-checks-size", "20G", "1M", "keep this `SIZE` of reports, logs and artifacts")
	addMachineFlags(f, &c.credentials)
	addTemporalFlags(f, &c.temporal)
	c.temporal.TaskQueue = "cordon"
	f.Func("temporal-queue", "the `NAME` of its task queue, which no other service may use (default cordon)", func(text string) error {
		// Temporal would refuse every check for these names, or keeps them for itself.
		name := strings.TrimSpace(text)
		if c.temporal.TaskQueue = name; name == "" || len(name) > 200 || strings.ContainsAny(name[:1], "_/") {
			return errors.New("give a name of up to 200 bytes that starts with neither _ nor /")
		}
		return nil
	})
	limitFlag(f, &c.temporal.WorkerTimeout, time.ParseDuration, "worker-timeout", "20s", "3s", "run a check again once its worker has been silent for this `TIME`")
	c.hooks.addFlags(f)
}

// limitFlag refuses a bad value as it is parsed, and so before the service has begun to start.
func limitFlag[T cmp.Ordered](f *pflag.FlagSet, to *T, parse func(string) (T, error), name, preset, least, usage string) {
	*to, _ = parse(preset)
	floor, _ := parse(least)
	f.Func(name, usage+" (default "+preset+")", func(text string) (err error) {
		if *to, err = parse(strings.TrimSpace(text)); err != nil || *to < floor {
			return fmt.Errorf("give a value such as %s, and at least %s", preset, least)
		}
		return nil
	})
}

// start opens the queue and adds its routes. stop returns once no check runs.
func (c *checksOptions) start(o *serveOptions, boxes *sandboxes.Sandboxes, routes *rest.Server) (stop func(), err error) {
	base := check.Options{Source: c.credentials, Audit: o.audit, Model: o.model, Engine: o.service.Engines[0], Store: o.service.Store, Network: o.service.Network}
	if err := base.Validate(); err != nil {
		return nil, err
	}
	config := queue.Config{
		Limits: c.limits, DB: o.service.DB, Base: base, Engines: o.service.Engines, Lend: lendTo(boxes),
		ReadToken: c.hooks.readToken, TaskQueue: c.temporal.TaskQueue, Version: o.Version, Log: o.service.Log,
	}
	// No worker could reach a service that was started on demand.
	if c.temporal.Log = o.service.Log; c.temporal.Address != "" && !o.onDemand {
		if config.Scheduler, err = o.DialTemporal(c.temporal); err != nil {
			return nil, err
		}
	}
	c.queue, err = queue.Open(config)
	if err != nil {
		return nil, err
	}
	routes.ServeChecks(c.queue)
	o.service.Metrics.NewGauge("cordon_checks_queued", func() float64 { waiting, _ := c.queue.Counts(); return float64(waiting) })
	o.service.Metrics.NewGauge("cordon_checks_running", func() float64 { _, running := c.queue.Counts(); return float64(running) })
	o.service.Metrics.NewGauge("cordon_workers", func() float64 { return float64(len(c.queue.Workers())) })
	stopHooks, err := c.hooks.start(o, c, routes)
	if err != nil {
		c.queue.Close()
		return nil, err
	}
	c.queue.Start()
	return func() { stopHooks(); c.queue.Close() }, nil
}

// shellTime bounds the loan of a failed stage's sandbox, whose borrower may be gone.
const shellTime = 30 * time.Minute

func lendTo(boxes *sandboxes.Sandboxes) queue.Lend {
	return func(ctx context.Context, checkID string, box *sandbox.Sandbox, command sandbox.Command, listed func(string)) error {
		lent, gone, err := boxes.Adopt(box, command, map[string]string{"check": checkID}, shellTime)
		if err != nil {
			return err
		}
		listed(lent.ID)
		select {
		case <-gone:
		case <-ctx.Done():
			_, err = boxes.Delete(context.WithoutCancel(ctx), lent.ID)
		}
		return err
	}
}

// busy reports whether a check is queued or running.
func (c *checksOptions) busy() bool {
	waiting, running := c.queue.Counts()
	return waiting+running > 0
}
