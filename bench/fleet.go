//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/report"
)

// fleetRows compares the check of `make demo` on a service with Temporal and one worker, and on a service alone.
func (b *bench) fleetRows() []row {
	demo := b.bundled("../../examples/demo/base", "")
	demo.name = "demo"
	return []row{{
		name: "temporal", title: "The demo check on a service", target: target{atMost, 1.1},
		subject: demo.onService("with Temporal", true), against: demo.onService("without", false),
	}}
}

// demoPR is the pull request of examples/demo. The first is that of every project.
const demoPR = 2

func (p *project) onService(name string, temporal bool) *side {
	return &side{name: name, repeat: 3, prepare: func() (trial, error) {
		changes, err := readFolder("examples/demo/pr")
		if err := errors.Join(err, p.prepare()); err != nil {
			return nil, err
		} else if err := p.open(demoPR, changes); err != nil {
			return nil, err
		}
		env, err := p.bench.startSite(temporal)
		if err != nil {
			return nil, err
		}
		var cached *bool
		run, err := warmed(p.bench.inFolder(func(dir string) (sample, error) {
			// What Temporal does after a check has ended must not fall into the other side's time.
			defer time.Sleep(300 * time.Millisecond)
			out, took, err := output(p.bench.command(dir, append(env, "CORDON_HOME="+dir), p.bench.cordon, "check", p.repo(), "--pr", fmt.Sprint(demoPR), "--no-audit", "--json"))
			var r report.Report
			if err := errors.Join(err, json.Unmarshal([]byte(out), &r)); err != nil {
				return sample{}, err
			}
			s := timed(took)
			s.tests, s.values["outside the check"] = r.Tests, milliseconds(took)-float64(r.Durations.Total)
			return s, verify(&r, cached)
		}))
		cached = new(true)
		return run, err
	}}
}

// startSite starts a service, and returns the variables that lead to it.
func (b *bench) startSite(temporal bool) ([]string, error) {
	var flags []string
	if temporal {
		program, err := exec.LookPath("temporal")
		if err != nil {
			program, _ = filepath.Abs(".tools/temporal/bin/temporal")
		}
		at := freeAddress()
		flags = []string{"--temporal", at}
		// With a database on the disk, as where the queue matters.
		_, _, err = b.background(nil, nil, program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", at[strings.IndexByte(at, ':')+1:], "--db-filename", "temporal.db")
		if err != nil {
			return nil, err
		}
	}
	s, err := b.serve(0, flags...)
	if err == nil && temporal {
		_, _, err = b.background(s.env, nil, append([]string{b.cordon, "worker"}, flags...)...)
	}
	if err != nil {
		return nil, err
	}
	for range 300 {
		if workers, _ := s.Workers.List(b.ctx); len(workers) == 1 {
			return s.env, nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil, errors.New("the service's worker did not start within 30 seconds")
}

func freeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "127.0.0.1:0" // Nothing will answer there, which is reported.
	}
	defer l.Close()
	return l.Addr().String()
}
