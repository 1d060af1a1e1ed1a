//go:build linux

package main

import (
	"fmt"
	"log"
	"slices"
	"time"

	"cordon/internal/report"
)

// The quantities that rows compare. Any other in a sample is a step, in milliseconds.
const (
	elapsed    = "time"
	throughput = "throughput"
	peakMemory = "peak memory"
	aloneSize  = "memory alone"
	tenthSize  = "memory of each of ten"
	growth     = "service's growth"
)

var units = map[string]string{throughput: "MiB/s", peakMemory: "MiB", aloneSize: "MiB", tenthSize: "MiB", growth: "MiB"}

// sample is what one verified run measured.
type sample struct {
	values map[string]float64
	tests  *report.Tests
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func timed(d time.Duration) sample {
	return sample{values: map[string]float64{elapsed: milliseconds(d)}}
}

// trial makes one run. What it does before and after the timed part is its own affair.
type trial func() (sample, error)

// side is one way to do a job. Rows of one group may share it.
type side struct {
	name string
	// peer says that a failure is another program's, and not the benchmark's.
	peer bool
	// repeat is how many runs make a round, for a job too short to time once.
	repeat int
	// once is for a job too long to time in every round.
	once bool
	// prepare does the set-up and any warm-up.
	prepare func() (trial, error)

	trial trial
	// values holds each quantity's value in each round.
	values map[string][]float64
	tests  *report.Tests
	err    error
}

// warmed makes one run that does not count.
func warmed(t trial) (trial, error) {
	_, err := t()
	return t, err
}

// measure runs the sides of a group in turn, backwards in every other round.
func (b *bench) measure(group []row) {
	defer func() {
		for _, undo := range slices.Backward(b.undo) {
			undo()
		}
		b.undo = nil
	}()
	var sides []*side
	for _, r := range group {
		log.Print("measuring ", r.name)
		for _, s := range r.sides() {
			if !slices.Contains(sides, s) {
				sides = append(sides, s)
			}
		}
	}
	for _, s := range sides {
		s.values = map[string][]float64{}
		s.trial, s.err = s.prepare()
	}
	for round := range b.rounds {
		for _, s := range sides {
			// What a failed side was to be compared with is not worth its time.
			if b.ctx.Err() != nil || s.err != nil || s.once && round > 0 || !slices.ContainsFunc(group, func(r row) bool { return slices.Contains(r.sides(), s) && r.subject.err == nil }) {
				continue
			}
			s.err = s.round()
			if s.err != nil {
				log.Printf("  %s: %v", s.name, s.err)
			} else if b.verbose {
				log.Printf("  round %d: %s %.0f ms", round+1, s.name, s.values[elapsed][round])
			}
		}
		slices.Reverse(sides)
	}
}

func (s *side) round() error {
	runs := map[string][]float64{}
	for range max(1, s.repeat) {
		got, err := s.trial()
		if err != nil {
			return err
		}
		if err := sameCounts(s.tests, got.tests); err != nil {
			return err
		}
		s.tests = got.tests
		for name, value := range got.values {
			runs[name] = append(runs[name], value)
		}
	}
	for name, values := range runs {
		s.values[name] = append(s.values[name], summarize(values).Median)
	}
	return nil
}

func sameCounts(a, b *report.Tests) error {
	if a == nil || b == nil {
		return nil
	}
	if x, y := [...]int{a.Passed, a.Failed, a.Skipped}, [...]int{b.Passed, b.Failed, b.Skipped}; x != y {
		return fmt.Errorf("the counts of passed, failed and skipped tests differ: %v and %v", x, y)
	}
	return nil
}
