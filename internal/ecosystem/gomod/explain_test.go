package gomod

import (
	"testing"

	"cordon/internal/testbed"
)

func TestAGoThatIsTooOldHasANextStep(t *testing.T) {
	for _, output := range []string{
		"go: download go1.99.0 for linux/amd64: toolchain not available",
		"go: go.mod requires go >= 1.99 (running go 1.26.0; GOTOOLCHAIN=local)",
	} {
		testbed.Contains(t, explain(output, needs("1.99", "1.26.0")), "1.99", "; install a newer Go")
	}
}
