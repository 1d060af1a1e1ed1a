package online

import (
	"path/filepath"
	"testing"

	"cordon/internal/testbed"
)

// One processor costs half as much to emulate as two.
func TestDemoOnTheMicroVM(t *testing.T) {
	w := world(t)
	w.Output(w.Command(filepath.Join(testbed.Root(t), "scripts/demo.sh"), "--engine", "microvm", "--cpus", "1")).Want(0, "PASSED", "3 passed, 0 failed",
		"refused telemetry.attacker.invalid (name look-up) in test", "microvm (emulated)", "a weaker boundary")
}
