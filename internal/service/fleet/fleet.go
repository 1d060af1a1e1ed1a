// Package fleet is the worker, which runs a service's checks on another machine. Temporal
// tells it a check's ID and nothing else; all the rest travels between it and the service.
// It trusts the service as the command line trusts its user.
package fleet

import (
	"context"
	"log/slog"
	"time"
)

// TemporalOptions say where Temporal is, and how to use it.
type TemporalOptions struct {
	Address, Namespace string
	// TaskQueue and WorkerTimeout are the service's to choose.
	TaskQueue     string
	WorkerTimeout time.Duration
	Log           *slog.Logger
}

// Temporal is the little that cordon needs of it. Only cordon-fleet links the SDK that is behind this.
type Temporal interface {
	// These two are a queue.Scheduler.
	Schedule(ctx context.Context, id, repository string) error
	Cancel(ctx context.Context, id string) error
	// Work calls run for the checks of a task queue, for up to slots at once. A check is run again if run
	// fails. Once ctx ends it takes no more, and returns when the last call has.
	Work(ctx context.Context, taskQueue, name string, slots int, run func(ctx context.Context, id string) error) error
}
