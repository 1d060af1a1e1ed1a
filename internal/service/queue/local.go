package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"cordon/internal/api"
	"cordon/internal/host/retry"
)

// dispatch starts as many checks as may run here, or tells the scheduler of them. It needs mu.
func (q *Queue) dispatch() {
	if q.config.Scheduler != nil {
		q.Fleet.wake()
		return
	}
	for j := q.waiting.next(); j != nil && q.started && q.running < q.config.Running && q.stopping.Err() == nil; j = q.waiting.next() {
		ctx, cancel := context.WithCancelCause(q.stopping)
		if err := q.start(j, attempt{cancel: cancel}); err != nil {
			cancel(nil)
			q.config.Log.Error("cannot start a check; trying again within a minute", "error", err)
			return
		}
		q.waiting.advance()
		q.background.Go(func() {
			defer cancel(nil)
			q.work(ctx, j)
		})
	}
}

func (q *Queue) work(ctx context.Context, j *job) {
	outcome := q.execute(ctx, j)
	if errors.Is(context.Cause(ctx), errCanceled) {
		outcome = api.Outcome{Error: errCanceled}
	} else if outcome.Error != nil && ctx.Err() != nil {
		return // It stays running, as after a crash.
	}
	// A result that a full disk cannot take yet is not thrown away. If the service stops first, the attempt is lost.
	_ = retry.Backoff{First: time.Second, Longest: 5 * time.Second, Notify: func(err error) {
		q.config.Log.Error("cannot store a check's result; trying again", "check", j.id, "error", err)
	}}.Do(q.stopping, func() error {
		q.mu.Lock()
		defer q.mu.Unlock()
		defer q.dispatch()
		return q.end(j, outcome)
	})
}

func (q *Queue) runCheck(ctx context.Context, j *job) api.Outcome {
	var token string
	// A forge that is down is waited out.
	err := retry.Backoff{First: time.Second, Longest: 30 * time.Second, Transient: mayPass, Notify: func(err error) {
		q.config.Log.Warn("a check waits", "check", j.id, "error", err)
	}}.Do(ctx, func() (err error) { token, err = q.config.readToken(ctx, j); return err })
	if ctx.Err() != nil {
		return api.Outcome{Error: api.AsError(context.Cause(ctx))}
	} else if err != nil {
		return q.config.abandoned(j.request, err)
	}
	req, runner := j.request, q.config.runner()
	req.GitToken = cmp.Or(req.GitToken, token)
	if j.submitted {
		runner.Base.Source = runner.Base.Source.Unattended("")
	}
	return runner.Run(ctx, j.id, req, j.dir, j.events)
}
