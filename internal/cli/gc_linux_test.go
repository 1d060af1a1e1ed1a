package cli

import (
	"testing"
	"time"

	"cordon/internal/plain"
)

func TestParseBounds(t *testing.T) {
	const refused = -1
	for text, want := range map[string]int64{"0": 0, "10G": 10 << 30, "1 GB": 1 << 30, "1.5MiB": 3 << 19, "10": refused, "-1G": refused, "": refused, "1e30G": refused} {
		if got, err := plain.Size(text); (err != nil) != (want == refused) || (err == nil && got != want) {
			t.Errorf("size %q: got %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]time.Duration{"0": 0, "90m": 90 * time.Minute, "2 Days": 48 * time.Hour, "1w": 168 * time.Hour, "30": refused, "-1h": refused} {
		if got, err := parseAge(text); (err != nil) != (want == refused) || (err == nil && got != want) {
			t.Errorf("age %q: got %v, %v", text, got, err)
		}
	}
}

// A bound that overflowed would remove everything.
func FuzzBounds(f *testing.F) {
	f.Add("999999T")
	f.Add("99999999999999999999999w")
	f.Fuzz(func(t *testing.T, text string) {
		size, _ := plain.Size(text)
		if age, _ := parseAge(text); size < 0 || age < 0 {
			t.Errorf("%q gave %d and %v", text, size, age)
		}
	})
}
