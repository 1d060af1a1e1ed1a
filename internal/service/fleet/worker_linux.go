package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/host/retry"
	"cordon/internal/service/queue"
)

const (
	// pulse is how often a worker calls the service with nothing new to say.
	pulse = 5 * time.Second
	// A worker cannot tell a service that is down from one that only it cannot reach, and while it sends
	// heartbeats no other gets its check. So it waits only this long to begin, and to hand work in.
	beginPatience = 30 * time.Second
	patience      = 15 * time.Minute
)

// Worker runs checks for a service.
type Worker struct {
	api.WorkerState
	Service  *client.Client
	Temporal Temporal
	Runner   queue.Runner
	// DrainFor is how long its checks may go on once it is to stop. Then they are given back.
	DrainFor time.Duration
	Log      *slog.Logger
}

// Run works until stop ends, or the service turns it away, and then drains.
func (w *Worker) Run(stop context.Context) error {
	var fleet api.Fleet
	err := w.retryFor(stop, 0, func() (err error) { fleet, err = w.checkIn(stop, false); return err })
	if stop.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	w.Log.Info("working", "worker", w.Name, "slots", w.Slots, "task_queue", fleet.TaskQueue, "version", w.Version)

	taking, drain := context.WithCancel(stop)
	defer drain()
	living, die := context.WithCancel(context.WithoutCancel(stop))
	defer die()
	running, abort := context.WithCancel(living)
	defer abort()
	context.AfterFunc(taking, func() {
		w.Log.Info("draining")
		time.AfterFunc(w.DrainFor, abort)
	})
	refusal := make(chan error)
	go func() { refusal <- w.stayListed(living, taking, fleet, drain) }()

	err = w.Temporal.Work(taking, fleet.TaskQueue, w.Name, w.Slots, func(ctx context.Context, id string) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(running, cancel)()
		return w.attempt(ctx, taking, id)
	})
	die()
	err = errors.Join(err, <-refusal)
	last, cancel := finalTry(stop)
	defer cancel()
	_ = w.Service.CheckOut(last, w.Name) // Or it drops off the list for its silence.
	return err
}

// finalTry is for a call that is worth one try, after ctx has ended.
func finalTry(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), pulse)
}

func (w *Worker) checkIn(ctx context.Context, draining bool) (api.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*pulse)
	defer cancel()
	state := w.WorkerState
	state.Draining = draining
	return w.Service.CheckIn(ctx, state)
}

// stayListed checks in for as long as living lasts. It returns why it called drain, if it did.
func (w *Worker) stayListed(living, taking context.Context, fleet api.Fleet, drain func()) (refusal error) {
	for draining := taking.Done(); ; {
		select {
		case <-time.After(pulse):
		case <-draining:
			draining = nil
		case <-living.Done():
			return refusal
		}
		now, err := w.checkIn(living, taking.Err() != nil)
		if err == nil && now != fleet {
			refusal = fmt.Errorf("the service has moved to the task queue %q; start the worker again", now.TaskQueue)
		} else if err != nil && !transient(err) {
			refusal = err
		}
		if refusal != nil {
			drain()
		}
	}
}

// transient reports whether the same call to the service may work later.
func transient(err error) bool {
	switch api.AsError(err).Code { // An error that is not the service's own counts as Internal.
	case api.Internal, api.Unavailable, api.Full, api.DiskFull:
		return true
	}
	return false
}

// retry repeats a call until the service gives a lasting answer, or patience runs out.
func (w *Worker) retry(ctx context.Context, call func() error) error {
	return w.retryFor(ctx, patience, call)
}

func (w *Worker) retryFor(ctx context.Context, most time.Duration, call func() error) error {
	logging := rate.Sometimes{Interval: time.Minute}
	return retry.Backoff{First: 100 * time.Millisecond, Longest: 2 * time.Second, For: most, Transient: transient, Notify: func(err error) {
		logging.Do(func() { w.Log.Warn("waiting for the service", "error", err) })
	}}.Do(ctx, call)
}
