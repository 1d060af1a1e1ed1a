//go:build linux

package main

import (
	"errors"
	"slices"
	"testing"

	"cordon/internal/report"
)

func TestSummarize(t *testing.T) {
	for want, samples := range map[[3]float64][]float64{
		{7, 7, 7}: {7}, {3, 1, 90}: {90, 1, 3}, {2.5, 1, 90}: {3, 90, 1, 2},
	} {
		before := slices.Clone(samples)
		if s := summarize(samples); [3]float64{s.Median, s.Min, s.Max} != want || !slices.Equal(s.Samples, before) {
			t.Errorf("%v: got %+v, want %v", before, s, want)
		}
	}
}

func TestRatioPairsRounds(t *testing.T) {
	r := ratio(summarize([]float64{1, 8, 3}), summarize([]float64{4, 2, 6}))
	if r.Median != 0.75 || r.Min != 0.25 || r.Max != 4 {
		t.Errorf("got %+v", r)
	}
}

func TestResult(t *testing.T) {
	took := func(ms float64, passed int) *side {
		return &side{values: map[string][]float64{elapsed: {ms}}, tests: &report.Tests{Passed: passed}}
	}
	broken := errors.New("broken")
	for i, c := range []struct {
		subject, against *side
		target           target
		want             status
	}{
		{took(8, 1), took(10, 1), target{atMost, 0.8}, met},
		{took(9, 1), took(10, 1), target{atMost, 0.8}, missed},
		{took(9, 1), took(10, 1), target{below, 1}, met},
		{took(10, 1), took(10, 1), target{below, 1}, missed},
		{took(1, 1), took(4, 1), target{atLeast, 0.25}, met},
		{took(1, 1), took(5, 1), target{atLeast, 0.25}, missed},
		{took(41, 1), nil, target{atMost, 40}, missed},
		{took(1, 1), took(10, 1), target{}, measured},
		{took(1, 1), took(10, 2), target{atMost, 1}, failed},
		{&side{err: broken}, took(10, 1), target{atMost, 1}, failed},
		{took(1, 1), &side{err: broken, peer: true}, target{atMost, 1}, notRun},
	} {
		got := row{subject: c.subject, against: c.against, target: c.target}.result()
		if hasRatio := c.against != nil && c.want != failed && c.want != notRun; got.Status != c.want || (got.Ratio != nil) != hasRatio {
			t.Errorf("case %d: got %+v, want %s", i, got, c.want)
		}
	}
}
