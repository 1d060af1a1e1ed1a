package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cordon/internal/check/settings"
	"cordon/internal/sandbox"
)

// serviceError means that the tests never started.
type serviceError struct {
	name, what, output string
}

func (e *serviceError) Error() string { return fmt.Sprintf("the service %s %s", e.name, e.what) }

// services are those started for the tests. They end with the stage's other processes.
type services []*service

type service struct {
	out *output
	// failed is closed, after err is set, if the command ends badly. One that exits
	// 0 has left its server in the background.
	failed chan struct{}
	err    error
}

// startServices starts each in turn, and waits for it to be ready.
func (x *run) startServices(ctx context.Context, command sandbox.Command, running *services) error {
	for _, spec := range x.Settings.Services {
		s := &service{out: newOutput(nil, int64(x.Settings.OutputMiB)<<20), failed: make(chan struct{})}
		*running = append(*running, s)
		go func() {
			exit, err := x.runUntimed(ctx, command, s.out, spec.Command)
			s.err = err
			if err == nil && exit.Code != 0 {
				s.err = &serviceError{spec.Name, fmt.Sprintf("exited with code %d", exit.Code), s.out.end()}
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

func (x *run) awaitReady(ctx context.Context, command sandbox.Command, spec settings.Service, s *service) error {
	late := &serviceError{name: spec.Name, what: fmt.Sprintf("was not ready within %v", spec.Timeout)}
	deadline := time.Now().Add(spec.Timeout)
	// Only a ready command that hangs is cut short, since that ends the sandbox and its artifacts.
	ctx, cancel := context.WithDeadlineCause(ctx, deadline.Add(10*time.Second), late)
	defer cancel()
	for {
		out := newOutput(nil, int64(x.Settings.OutputMiB)<<20)
		exit, err := x.runUntimed(ctx, command, out, spec.Ready)
		late.output = strings.TrimSpace(s.out.end() + "\n" + out.end())
		if err != nil || exit.Code == 0 {
			return err
		} else if time.Now().After(deadline) {
			return late
		}
		select {
		case <-s.failed:
			return s.err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// died describes each service that has failed since it was ready.
func (running services) died() (deaths []string) {
	for _, s := range running {
		select {
		case <-s.failed:
			if failure, ok := errors.AsType[*serviceError](s.err); ok {
				deaths = append(deaths, failure.Error())
			}
		default:
		}
	}
	return deaths
}
