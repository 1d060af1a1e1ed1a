package jailer

import (
	"os"
	"testing"
)

func TestAJailThatIsStillStartingUsesNoMemory(t *testing.T) {
	if used := memoryInUse(os.Getpid()); used != 0 {
		t.Errorf("the host's processes count as its own: %d bytes", used)
	}
}
