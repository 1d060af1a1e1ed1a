package testout

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"cordon/internal/report"
)

func TestMain(m *testing.M) {
	// A fixed seed keeps runs repeatable. -rapid.seed overrides it.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i+1)
	}
	return b.String()
}

func TestEdges(t *testing.T) {
	huge := strings.Repeat("9", 40)
	for name, c := range map[string]struct {
		output string
		want   *report.Tests
	}{
		"nothing":                {"", nil},
		"failures, no summary":   {"not ok 1 - a\nFAIL a.js\n  ● a\n--- FAIL: TestA (0.00s)\n✖ a (1ms)\n  1 failing\n", nil},
		"totals with no plan":    {"# tests 2\n# pass 2\n", nil},
		"totals with a plan":     {"1..2\n# tests 2\n# pass 2\n", ran("tap", 0, 2, 0, 0)},
		"negative count":         {"  -3 passing (1ms)\n", nil},
		"absurd counts":          {strings.Repeat("  "+huge+" passing (1ms)\n", 20), ran("mocha", 0, maxCount, 0, 0)},
		"after a long line":      {strings.Repeat("x", 1<<20) + "\n  3 passing (1ms)\n", ran("mocha", 0, 3, 0, 0)},
		"after a progress line":  {"50%\r  3 passing (1ms)\n", ran("mocha", 0, 3, 0, 0)},
		"after an unended code":  {"\x1b]0;title\n  3 passing (1ms)\n", ran("mocha", 0, 3, 0, 0)},
		"more labels than room":  {numbered("p/%[1]d test: 1..1\np/%[1]d test: # tests 1\np/%[1]d test: # pass 1\n", 500), ran("tap", 0, 500, 0, 0)},
		"go cover with no tests": {"\tdemo\t\tcoverage: 0.0% of statements\n", ran("go test", 0, 0, 0, 0)},
		"go result in a log": {
			"=== RUN   TestA\n    a_test.go:1: inner:\n        --- PASS: TestB (0.00s)\n--- PASS: TestA (0.00s)\nok  \tdemo\t0.1s\n",
			ran("go test", 0, 1, 0, 0),
		},
		"vitest's stderr after its stdout": {
			" Test Files  1 failed (1)\n      Tests  1 failed (1)\n⎯⎯ Failed Tests 1 ⎯⎯\n FAIL  a.js > b\nError: c\n",
			ran("vitest", 1, 0, 1, 0, "a.js > b", "Error: c"),
		},
	} {
		if diff := cmp.Diff(c.want, parse(c.output)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestFailuresAreCapped(t *testing.T) {
	long := strings.Repeat("€", 3000)
	got := parse("  0 passing (1ms)\n  80 failing\n", numbered("  %d) x"+long+":\n     "+long+"\n", 80))
	want := ran("mocha", 0, 0, 80, 0)
	for range 50 {
		want.Failures = append(want.Failures, report.Failure{Name: "x" + long[:297], Message: long[:999]})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMemoryIsFlat(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	for _, format := range []string{
		"one endless line %100d",
		"not ok %d - a\n", "# Subtest: %d\n", "# pkg%d\nerror\n", "✖ %d\n", "  ✘ [fail]: %d\n",
		"FAIL a\n  ● %d\n", "⎯ Failed Tests 1\n FAIL  %d\n", "p/%d test: not ok 1\n",
		"=== RUN   Test%d\n    log\n", "--- FAIL: Test%d (0.00s)\n",
	} {
		output, r := []byte(numbered(format, 50_000)), New(Layout{})
		r.printed.out.names.left, r.unhooked.out.names.left = 0, 0 // The names have a limit of their own.
		before := heap()
		if n, err := r.Write(output); n != len(output) || err != nil {
			t.Fatalf("Write = %d, %v", n, err)
		}
		if grew := heap() - before; grew > 256<<10 {
			t.Errorf("%q: the heap grew by %d bytes", format, grew)
		}
		runtime.KeepAlive(r)
		runtime.KeepAlive(output)
	}
}

func TestChunkingChangesNothing(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var output string
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(captureNames), 1, 3).Draw(rt, "captures") {
			output += strings.Repeat("x", rapid.SampledFrom([]int{0, maxLine - 1, 2 * maxLine}).Draw(rt, "padding")) + capture(t, name)
		}
		sizes := rapid.SliceOfN(rapid.IntRange(1, 2*maxLine), 1, 8).Draw(rt, "sizes")
		var chunks []string
		for rest := output; rest != ""; {
			n := min(len(rest), sizes[len(chunks)%len(sizes)])
			chunks, rest = append(chunks, rest[:n]), rest[n:]
		}
		if diff := cmp.Diff(parse(output), parse(chunks...)); diff != "" {
			rt.Fatalf("(-whole +chunked):\n%s", diff)
		}
	})
}

func FuzzReader(f *testing.F) {
	for _, name := range captureNames {
		f.Add(capture(f, name), uint(100))
	}
	f.Fuzz(func(t *testing.T, output string, cut uint) {
		cut %= uint(len(output) + 1)
		got := parse(output)
		if diff := cmp.Diff(got, parse(output[:cut], output[cut:])); diff != "" {
			t.Fatalf("(-whole +chunked):\n%s", diff)
		}
		if got == nil {
			return
		}
		if min(got.Files, got.Passed, got.Failed, got.Skipped) < 0 || got.Failures == nil || len(got.Failures) > 50 || len(got.Runners) == 0 {
			t.Fatalf("out of bounds: %+v", got)
		}
		for _, f := range got.Failures {
			if len(f.Name) > 300 || len(f.Message) > 1000 || !utf8.ValidString(f.Name) || !utf8.ValidString(f.Message) {
				t.Fatalf("out of bounds: %+v", f)
			}
		}
	})
}

func BenchmarkReader(b *testing.B) {
	var all strings.Builder
	for _, name := range captureNames {
		all.WriteString(capture(b, name))
	}
	for _, c := range []struct{ name, output string }{
		{"captures", all.String()},
		{"logs", numbered("2026-01-02T03:04:05Z info request %d handled method=GET path=/api/items status=200\n", 1000)},
		{"tiny lines", strings.Repeat("x\n", 50_000)},
		{"new labels", numbered("p/%d test: x\n", 1000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			output, r := []byte(c.output), New(Layout{})
			b.SetBytes(int64(len(output)))
			for b.Loop() {
				_, _ = r.Write(output)
			}
		})
	}
}
