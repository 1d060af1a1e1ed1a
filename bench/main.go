//go:build linux

// Bench measures cordon beside the same work with no sandbox, and beside its peers.
// docs/performance.md has the method. It runs its own workloads on the host, so it
// trusts them and the packages that their lockfiles pin.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
)

type options struct {
	rows, json, cordon, srt, work string
	rounds, port                  int
	verbose, list                 bool
}

// bench is one run of the program.
type bench struct {
	options
	ctx context.Context
	// scratch holds all that a timed run writes, and goes when the program ends.
	scratch  string
	registry registry
	// undo ends what the current group has started.
	undo []func()
}

func main() {
	var o options
	flag.StringVar(&o.rows, "rows", "", "run the rows whose names match this `REGEXP`")
	flag.IntVar(&o.rounds, "rounds", 5, "time each side this `NUMBER` of times")
	flag.BoolVar(&o.verbose, "v", false, "print each run as it ends, and the median of each step")
	flag.BoolVar(&o.list, "list", false, "print the rows' names, and run nothing")
	flag.StringVar(&o.json, "json", "", "also write the results, with every sample, to this `FILE`")
	flag.StringVar(&o.cordon, "cordon", "bin/cordon", "the `PROGRAM` to measure")
	flag.StringVar(&o.srt, "srt", ".tools/srt/node_modules/.bin/srt", "sandbox-runtime's `PROGRAM`")
	flag.StringVar(&o.work, "work", "bench/.work", "keep downloads and prepared workloads in this `FOLDER`")
	flag.IntVar(&o.port, "port", 17424, "the registry's `PORT` on loopback")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := (&bench{options: o, ctx: ctx}).run()
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run() error {
	chosen, err := regexp.Compile(b.rows)
	if err != nil {
		return fmt.Errorf("-rows: %w", err)
	}
	if b.rounds < 1 || flag.NArg() > 0 {
		return errors.New("-rounds must be at least 1, and rows are chosen with -rows")
	}
	groups := b.groups()
	for i := range groups {
		groups[i] = slices.DeleteFunc(groups[i], func(r row) bool { return !chosen.MatchString(r.name) })
	}
	rows := slices.Concat(groups...)
	if len(rows) == 0 {
		return fmt.Errorf("no row matches %q; -list names them", b.rows)
	}
	if b.list {
		for _, r := range rows {
			fmt.Printf("%-22s %s\n", r.name, r.title)
		}
		return nil
	}

	for _, path := range []*string{&b.cordon, &b.srt, &b.work} {
		*path, err = filepath.Abs(*path)
		if err != nil {
			return err
		}
	}
	b.scratch, err = os.MkdirTemp("", "bench-")
	if err != nil {
		return err
	}
	defer remove(b.scratch)
	// Podman runs as another user when this is root.
	if err := os.Chmod(b.scratch, 0o755); err != nil {
		return err
	}
	server, err := b.openRegistry()
	if err != nil {
		return err
	}
	defer server.Close()

	results := results{Schema: 1, Rounds: b.rounds, Machine: b.machine()}
	for _, group := range groups {
		b.measure(group)
		if b.ctx.Err() != nil {
			break // The groups that were finished are still worth having.
		}
		for _, r := range group {
			results.Rows = append(results.Rows, r.result())
		}
	}
	results.print(os.Stdout, b.verbose)
	if b.json != "" {
		text, err := json.MarshalIndent(results, "", "  ")
		if err == nil {
			err = os.WriteFile(b.json, append(text, '\n'), 0o644)
		}
		if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(results.Rows, func(r result) bool { return r.Status == failed }) {
		return errors.New("some rows failed")
	}
	return context.Cause(b.ctx)
}
