//go:build linux

package main

import "slices"

// summary describes the samples of one quantity.
type summary struct {
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
	Samples []float64 `json:"samples"`
}

// summarize needs at least one sample.
func summarize(samples []float64) summary {
	sorted, n := slices.Sorted(slices.Values(samples)), len(samples)
	return summary{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1], Samples: samples}
}

// ratio divides the medians. Its spread is that of the rounds' own ratios.
func ratio(subject, against summary) summary {
	rounds := make([]float64, len(subject.Samples))
	for i := range rounds {
		rounds[i] = subject.Samples[i] / against.Samples[i]
	}
	r := summarize(rounds)
	r.Median = subject.Median / against.Median
	return r
}

// target bounds a row's ratio, or its value if it has nothing to compare with.
// The zero target asks for nothing.
type target struct {
	relation string
	limit    float64
}

const (
	atMost  = "≤"
	atLeast = "≥"
	below   = "<"
)

func (t target) met(value float64) bool {
	switch t.relation {
	case atMost:
		return value <= t.limit
	case atLeast:
		return value >= t.limit
	case below:
		return value < t.limit
	}
	return false
}
