package mcp

import (
	"cmp"
	"context"
	"strings"
	"time"

	"cordon/internal/api"
)

func (s *Server) startCheck(ctx context.Context, c *call, in api.CreateCheck) (api.Check, error) {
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
	return c.CreateCheck(queueing, in)
}

// CheckRef names a check.
type CheckRef struct {
	ID string `json:"id" minLength:"1" maxLength:"128" pattern:"^[A-Za-z0-9_]+$" doc:"The ID that check_start gave."`
}

type pollArguments struct {
	CheckRef
	WaitS *int `json:"wait_s,omitempty" minimum:"0" maximum:"50" doc:"Seconds to wait for it to be done. Default: 45."`
}

// pollCheck answers within the minute that clients give a call.
func pollCheck(ctx context.Context, c *call, in pollArguments) (api.Check, error) {
	waiting, cancel := context.WithTimeout(ctx, time.Duration(*cmp.Or(in.WaitS, new(45)))*time.Second)
	defer cancel()
	_, _ = c.FollowCheck(waiting, in.ID, false, nil) // The next call meets the same fault, if it is one.
	return c.Check(ctx, in.ID)
}

// checkPR queues a check and waits for it. A check that nobody waits for is canceled.
func (s *Server) checkPR(ctx context.Context, c *call, in api.CreateCheck) (api.Check, error) {
	queued, err := s.startCheck(ctx, c, in)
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
