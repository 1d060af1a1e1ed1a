package note

import (
	"os"
	"testing"
	"time"

	"cordon/internal/report"
)

// BenchmarkGuard measures how many of a real model's notes are dropped. With -v it prints the others.
func BenchmarkGuard(b *testing.B) {
	m := Model{URL: os.Getenv("CORDON_MODEL_URL"), Name: os.Getenv("CORDON_MODEL"), Key: os.Getenv("CORDON_MODEL_KEY"), Timeout: time.Minute}
	if err := m.Validate(); err != nil {
		b.Fatal(err)
	}
	asked, dropped := 0, 0.0
	for ; b.Loop(); asked++ {
		r := []func() *report.Report{passed, failed, robbed}[asked%3]()
		if note := m.Write(b.Context(), r); note.By == "template" {
			dropped++
			b.Log(r.Warnings[len(r.Warnings)-1])
		} else {
			b.Log(r.Verdict, ": ", note.Text)
		}
	}
	b.ReportMetric(100*dropped/float64(asked), "%dropped")
}
