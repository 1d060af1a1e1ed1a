package image

import (
	"os/exec"
	"strings"
	"testing"
)

func TestVersionsAreThoseThatTheProgramsGive(t *testing.T) {
	img, err := Base()
	if err != nil {
		t.Fatal(err)
	}
	for name, args := range map[string][]string{"node": {"--version"}, "go": {"env", "GOVERSION"}} {
		cmd := exec.Command(name, args...)
		cmd.Dir = "/" // Where no go.mod picks another toolchain.
		output, err := cmd.Output()
		if want := strings.TrimLeft(strings.TrimSpace(string(output)), "gov"); err != nil || img.Versions[name] != want {
			t.Errorf("%s is %q, want %q (%v)", name, img.Versions[name], want, err)
		}
	}
}
