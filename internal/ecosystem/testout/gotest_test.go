package testout

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/report"
)

func TestGoCounts(t *testing.T) {
	const end = "PASS\nok  \tdemo\t0.1s\n"
	for output, want := range map[string]*report.Tests{
		"=== RUN   TestA\nno newline--- PASS: TestA (0.00s)\n" + end:                            ran(goRunner, 0, 1, 0, 0),
		"=== RUN   TestA\ngot --- PASS: TestB (0.00s)\n--- PASS: TestA (0.00s)\n" + end:         ran(goRunner, 0, 1, 0, 0),
		"=== RUN   TestA\n    a.go:1: --- SKIP: TestA (0.00s)\n--- PASS: TestA (0.00s)\n" + end: ran(goRunner, 0, 1, 0, 0),
		"=== RUN   TestA\n--- FAIL: TestA (0.00s)\nFAIL\nok  \tdemo\t0.1s\n":                    ran(goRunner, 0, 0, 1, 0, "TestA", ""),
		"=== RUN   TestA\n--- FAIL: TestB (0.00s)\n--- PASS: TestA (0.00s)\n" + end:             ran(goRunner, 0, 1, 0, 0),
		"ok  \tdemo\t0.1s\n": ran(goRunner+" (packages)", 0, 1, 0, 0),
		"go: warning: \"./...\" matched no packages\nno packages to test\n": ran(goRunner, 0, 0, 0, 0),
	} {
		if diff := cmp.Diff(want, parse(output)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", output, diff)
		}
	}
}
