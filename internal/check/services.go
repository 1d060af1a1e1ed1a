package check

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cordon/internal/sandbox"
	"cordon/internal/settings"
)

// serviceError means that the tests never started. It is not the pull request's
// doing, as far as cordon can tell.
type serviceError struct {
	name, what, output string
}

func (e *serviceError) Error() string { return fmt.Sprintf("the service %s %s", e.name, e.what) }

// services are those started for the tests. They end with the stage's other processes.
type services []*service

type service struct {
	name string
	// failed is closed, after err is set, if the command ends badly. One that exits
	// 0 has left its server in the background.
	failed chan struct{}
	err    error
}

// startServices starts each in turn, and waits for it to be ready.
func (x *execution) startServices(ctx context.Context, command sandbox.Command, running *services) error {
	for _, spec := range x.settings.Services {
		s := &service{name: spec.Name, failed: make(chan struct{})}
		*running = append(*running, s)
		go func() {
			out := newOutput(nil, x.settings.OutputMiB<<20, false)
			exit, err := x.runUntimed(ctx, command, out, spec.Command)
			if s.err = err; err == nil && exit.Code != 0 {
				s.err = &serviceError{spec.Name, fmt.Sprintf("exited with code %d", exit.Code), out.end()}
			}
			if s.err != nil {
				close(s.failed)
			}
		}()
		if err := x.awaitReady(ctx, command, spec, s); err != nil {
			*running = nil
			return err
		}
	}
	return nil
}

func (x *execution) awaitReady(ctx context.Context, command sandbox.Command, spec settings.Service, s *service) error {
	late := &serviceError{name: spec.Name, what: fmt.Sprintf("was not ready within %v", spec.Timeout)}
	ctx, cancel := context.WithTimeoutCause(ctx, spec.Timeout, late)
	defer cancel()
	for {
		out := newOutput(nil, x.settings.OutputMiB<<20, false)
		exit, err := x.runUntimed(ctx, command, out, spec.Ready)
		if err != nil || exit.Code == 0 {
			return err
		}
		late.output = out.end()
		select {
		case <-s.failed:
			return s.err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// died returns a warning for each service that has failed since it was ready.
func (running services) died() (warnings []string) {
	for _, s := range running {
		select {
		case <-s.failed:
			if failure, ok := errors.AsType[*serviceError](s.err); ok {
				warnings = append(warnings, fmt.Sprintf("The service %s %s during the tests.", s.name, failure.what))
			}
		default:
		}
	}
	return warnings
}
