package toolchain

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/host/store"
	"cordon/internal/testbed"
)

func TestWhichVersionIsTaken(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	tool := &ecosystem.Toolchain{Name: "tool", Conda: "tool", Installed: slices.Values([]ecosystem.Installation{{Version: "2.1.0", Prefix: "/a"}, {Version: "1.4.2", Prefix: "/b"}})}
	state, err := store.Open(t.TempDir())
	testbed.Must(t, err)
	f := &Finder{Store: state, Prefix: path.Base, DryRun: true}
	find := func(pin string, exact bool) string {
		need := Pinned(tool, pin, ".pin", 1)
		need.Exact = exact
		found, err := f.Find(t.Context(), need)
		return fmt.Sprint(found.Version, " ", found.Source, " ", found.Shortfall, err)
	}
	testbed.Contains(t, find("lts/*", false), "2.1.0 this machine <nil>")
	testbed.Contains(t, find("v1.4", false), "1.4.2 this machine <nil>")
	testbed.Contains(t, find("1.3.9", false), "1.4.2 this machine .pin asks for tool 1.3.9, and the check used 1.4.2, because micromamba")
	testbed.Contains(t, find("3", false), "2.1.0 this machine .pin asks for tool 3")
	testbed.Contains(t, find("3", true), "this machine has no tool 3, and micromamba")

	// This is what a search leaves.
	testbed.Files{filepath.Base(f.entry(tool, "")): "3.10.0\n3.1.1\n1.3.9"}.Write(t, state.Toolchains())
	testbed.Contains(t, find("3.1", false), "3.1.1 conda-forge <nil>")
	testbed.Contains(t, find("1.3.9", false), "1.3.9 conda-forge <nil>")
	testbed.Contains(t, find("3.2; touch x", false), "3.10.0 conda-forge .pin asks", "conda-forge has no such version")
}
