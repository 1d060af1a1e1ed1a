// Package temporal makes each check a workflow of one activity. It trusts Temporal with
// the order of work and with IDs, and with nothing that a check reads or prints.
package temporal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"cordon/internal/host/retry"
	"cordon/internal/service/fleet"
	"cordon/internal/service/queue"
)

// Histories hold these names and the shape of input. A change to either, or to checkWorkflow's steps, takes new names.
const (
	workflowName = "cordon.check.v1"
	activityName = "cordon.run.v1"
)

// input is all that a history holds. The check's ID is the workflow's.
type input struct {
	WorkerTimeoutMS int64 `json:"worker_timeout_ms"`
}

// forever is past the end of any check, whose stages have their own limits.
const forever = 30 * 24 * time.Hour

type connection struct {
	fleet.TemporalOptions
	client client.Client
	// deciding is set by Schedule, which has one caller at a time.
	deciding bool
}

// Dial reads Temporal's own variables and config file, and connects at the first use.
func Dial(o fleet.TemporalOptions) (fleet.Temporal, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, fmt.Errorf("reading Temporal's settings (the TEMPORAL_ variables and temporal.toml): %w", err)
	}
	options.HostPort, options.Logger = o.Address, log.NewStructuredLogger(o.Log)
	options.Namespace = cmp.Or(strings.TrimSpace(o.Namespace), options.Namespace)
	c, err := client.NewLazyClient(options)
	return &connection{TemporalOptions: o, client: c}, err
}

// decideHere lets the service take a workflow's first step, which then comes with the answer to its start
// and spares each check one trip through the task queue. The activity still waits there for its turn.
func (c *connection) decideHere(ctx context.Context) error {
	if c.deciding {
		return nil
	} else if _, err := c.client.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{}); err != nil {
		return err // Start would wait for Temporal whatever becomes of ctx.
	}
	w := worker.New(c.client, c.TaskQueue, worker.Options{LocalActivityWorkerOnly: true, DisableEagerActivities: true})
	w.RegisterWorkflowWithOptions(checkWorkflow, workflow.RegisterOptions{Name: workflowName})
	err := w.Start()
	c.deciding = err == nil
	return err
}

func (c *connection) Schedule(ctx context.Context, id, repository string) error {
	if err := c.decideHere(ctx); err != nil {
		return err
	}
	_, err := c.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: c.TaskQueue, EnableEagerStart: true,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		WorkflowIDReusePolicy:    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
		// A key has at most 64 bytes, and a repository's name may be private.
		Priority: temporal.Priority{FairnessKey: fmt.Sprintf("%.16x", sha256.Sum256([]byte(repository)))},
	}, workflowName, input{c.WorkerTimeout.Milliseconds()})
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return queue.ErrEnded
	}
	return err
}

func (c *connection) Cancel(ctx context.Context, id string) error {
	if err := c.client.CancelWorkflow(ctx, id, ""); !is[*serviceerror.NotFound](err) {
		return err
	}
	return nil
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// checkWorkflow tries until the service has a result. It is the service that gives up on a check.
func checkWorkflow(ctx workflow.Context, in input) error {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: forever, HeartbeatTimeout: time.Duration(in.WorkerTimeoutMS) * time.Millisecond, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 30 * time.Second},
	}), activityName).Get(ctx, nil)
}

func (c *connection) Work(ctx context.Context, taskQueue, name string, slots int, run func(context.Context, string) error) error {
	var w worker.Worker
	fatal := make(chan error, 1)
	waiting := func(err error) { c.Log.Warn("waiting for Temporal", "error", err) }
	// A worker that has failed to start cannot be started again.
	err := retry.Backoff{First: time.Second, Longest: 2 * time.Second, Notify: waiting}.Do(ctx, func() error {
		w = worker.New(c.client, taskQueue, worker.Options{
			Identity: name, MaxConcurrentActivityExecutionSize: slots, WorkerStopTimeout: forever, MaxHeartbeatThrottleInterval: 2 * time.Second,
			DisableEagerActivities: true, // They would jump the queue.
			OnFatalError:           func(err error) { fatal <- err },
		})
		w.RegisterWorkflowWithOptions(checkWorkflow, workflow.RegisterOptions{Name: workflowName})
		w.RegisterActivityWithOptions(func(ctx context.Context) error { return beating(ctx, run) }, activity.RegisterOptions{Name: activityName})
		return w.Start()
	})
	if err != nil {
		return nil //nolint:nilerr // Only the end of ctx stops the tries.
	}
	defer w.Stop()
	select {
	case err := <-fatal:
		return err
	case <-ctx.Done():
		return nil
	}
}

// beating runs a check and sends its heartbeats.
func beating(task context.Context, run func(context.Context, string) error) error {
	info := activity.GetInfo(task)
	ctx, cancel := context.WithCancel(context.WithoutCancel(task))
	defer cancel()
	// The SDK also ends the task when one heartbeat fails to arrive. That is no reason to throw the
	// work away: if Temporal gives the check to another worker, the service fences this one off.
	defer context.AfterFunc(task, func() {
		if why := context.Cause(task); temporal.IsCanceledError(why) || is[*serviceerror.NotFound](why) {
			cancel()
		}
	})()
	go func() {
		for beat := time.Tick(max(info.HeartbeatTimeout/4, time.Second/2)); ; {
			select {
			case <-beat:
				activity.RecordHeartbeat(context.WithoutCancel(task))
			case <-ctx.Done():
				return
			}
		}
	}()
	err := run(ctx, info.WorkflowExecution.ID)
	if err != nil && temporal.IsCanceledError(context.Cause(task)) {
		return context.Cause(task)
	}
	return err
}
