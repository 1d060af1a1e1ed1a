//go:build linux

package main

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/sandbox/policy"
)

// service is a running cordon serve, and a client that keeps its connection.
type service struct {
	*client.Client
	bench *bench
	pid   int
	stop  func()
	// env leads other programs to it.
	env []string
}

// background runs a program in a home of its own, until stop is called or the group ends.
func (b *bench) background(env []string, stderr io.Writer, args ...string) (pid int, stop func(), err error) {
	home, err := os.MkdirTemp(b.scratch, "s")
	if err != nil {
		return 0, nil, err
	}
	cmd := b.command(home, append([]string{"CORDON_HOME=" + home}, env...), args...)
	cmd.Stderr = stderr
	if err := cmd.Start(); err != nil {
		return 0, nil, err
	}
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Both do nothing the second time.
		_ = cmd.Wait()
	}
	b.undo = append(b.undo, stop)
	return cmd.Process.Pid, stop, nil
}

// serve starts a service in the background.
func (b *bench) serve(spares int, flags ...string) (*service, error) {
	logged, log, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	key := rand.Text()
	s := &service{bench: b, env: []string{"CORDON_API_KEY=" + key}}
	serve := []string{b.cordon, "serve", "--listen", "127.0.0.1:0", "--max-memory", "64G", "--spares", strconv.Itoa(spares)}
	s.pid, s.stop, err = b.background(s.env, log, append(serve, flags...)...)
	if err := errors.Join(err, log.Close()); err != nil {
		return nil, err
	}
	var said string
	for lines := bufio.NewScanner(logged); lines.Scan(); said += lines.Text() + "\n" {
		var line struct{ Msg, URL string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "serving" {
			go func() { _, _ = io.Copy(io.Discard, logged) }()
			s.env = append(s.env, "CORDON_URL="+line.URL)
			s.Client, err = client.New(line.URL, key)
			return s, err
		}
	}
	return nil, fmt.Errorf("the service did not start: %s", tail(said))
}

// run runs a command that must succeed, and returns its output.
func (s *service) run(id string, req api.Exec) (string, error) {
	result, err := s.Exec(s.bench.ctx, id, req)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit code %d: %s", result.ExitCode, tail(result.Stderr))
	}
	return result.Stdout, err
}

// start creates a sandbox and runs true in it.
func (s *service) start(req api.CreateSandbox) (id string, err error) {
	box, err := s.Create(s.bench.ctx, req)
	if err == nil {
		_, err = s.run(box.ID, api.Exec{Cmd: "true"})
	}
	return box.ID, err
}

// reaching asks for a lasting sandbox that can reach only these destinations.
func reaching(allow ...string) api.CreateSandbox {
	egress := &api.Egress{Mode: policy.Allowlist, Allow: allow}
	if len(allow) == 0 {
		egress.Mode = policy.Deny
	}
	return api.CreateSandbox{NoDeadline: true, Egress: egress}
}

// sandbox starts a service with one sandbox, and returns what runs a command in that.
func (b *bench) sandbox(allow ...string) (func(api.Exec) (string, error), error) {
	s, err := b.serve(0)
	if err != nil {
		return nil, err
	}
	id, err := s.start(reaching(allow...))
	return func(req api.Exec) (string, error) { return s.run(id, req) }, err
}

func (b *bench) create(spares int) *side {
	return &side{name: "cordon", repeat: 3, prepare: func() (trial, error) {
		s, err := b.serve(spares)
		if err != nil {
			return nil, err
		}
		// The wait comes last, so that the next spare does not boot during another side's run.
		ready := func() error {
			for range 10 {
				if booted, err := awaitIdle(s.pid); err != nil || len(booted) > 0 == (spares > 0) {
					return err
				}
			}
			return fmt.Errorf("the service's processes do not fit --spares %d", spares)
		}
		if err := ready(); err != nil {
			return nil, err
		}
		return warmed(func() (sample, error) {
			start := time.Now()
			id, err := s.start(api.CreateSandbox{})
			took := time.Since(start)
			if err != nil {
				return sample{}, err
			}
			_, err = s.Delete(b.ctx, id)
			return timed(took), errors.Join(err, ready())
		})
	}}
}

func (b *bench) execTrue(shell bool) *side {
	req := api.Exec{Args: []string{"true"}}
	if shell {
		req = api.Exec{Cmd: "true"}
	}
	return &side{name: "cordon", repeat: 21, prepare: func() (trial, error) {
		run, err := b.sandbox()
		return func() (sample, error) {
			start := time.Now()
			_, err := run(req)
			return timed(time.Since(start)), err
		}, err
	}}
}

// idle takes a new service for each round, so that its growth is not hidden by an earlier one's.
func (b *bench) idle() *side {
	return &side{name: "cordon", prepare: func() (trial, error) {
		return func() (sample, error) {
			start := time.Now()
			s, err := b.serve(0)
			if err != nil {
				return sample{}, err
			}
			defer s.stop()
			_, before, err0 := s.grow(0)
			one, _, err1 := s.grow(1)
			ten, after, err10 := s.grow(9)
			got := timed(time.Since(start))
			got.values[aloneSize], got.values[tenthSize], got.values[growth] = one, ten/10, (after-before)/10
			return got, errors.Join(err0, err1, err10)
		}, nil
	}}
}

// grow adds sandboxes, and returns the memory of all that there are and the service's own.
func (s *service) grow(count int) (sandboxes, own float64, err error) {
	for range count {
		if _, err := s.start(reaching()); err != nil {
			return 0, 0, err
		}
	}
	pids, err := awaitIdle(s.pid)
	if err != nil {
		return 0, 0, err
	}
	if len(pids) < count {
		return 0, 0, errors.New("the sandboxes' processes are not beneath the service's")
	}
	sandboxes, err = proportionalSize(pids...)
	own, ownErr := proportionalSize(s.pid)
	return sandboxes, own, errors.Join(err, ownErr)
}
