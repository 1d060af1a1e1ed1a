package mcp

import (
	"context"
	"strings"
	"time"

	"cordon/internal/api"
)

// checkPR queues a check and waits for it. A check that nobody waits for is canceled.
func (s *Server) checkPR(ctx context.Context, c *call, in api.CreateCheck) (api.Check, error) {
	if err := s.CheckService(ctx, c.Client); err != nil {
		return api.Check{}, err
	}
	if s.Prepare != nil {
		if err := s.Prepare(ctx, c.Client, &in); err != nil {
			return api.Check{}, err
		}
	}
	// Only the answer tells which check to cancel, so it is waited for even then.
	queueing, cancel := despite(ctx)
	defer cancel()
	queued, err := c.CreateCheck(queueing, in)
	if err != nil {
		return api.Check{}, err
	}
	c.progress(ctx, "queued as "+queued.ID)
	done, err := c.FollowCheck(ctx, queued.ID, false, func(event api.CheckEvent) error {
		if event.Started != "" {
			c.progress(ctx, strings.TrimSpace(event.Job+" "+event.Started))
		}
		return nil
	})
	if err != nil {
		canceling, cancel := despite(ctx)
		defer cancel()
		_, _ = c.CancelCheck(canceling, queued.ID) // err says more than this one could.
		return done, err
	} else if done.Error != nil {
		return done, done.Error
	}
	return done, nil
}

// despite returns a context for a short request that must be made even if ctx has ended.
func despite(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}
