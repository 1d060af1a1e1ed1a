package gvisor

import (
	"strings"
	"testing"

	"cordon/internal/sandbox/engine"
	"cordon/internal/testbed"
)

func TestPreflight(t *testing.T) {
	programs := testbed.Programs(t)
	for range 10 {
		testbed.Must(t, engine.Preflight(Engine{Programs: programs}))
	}
	for want, e := range map[string]Engine{"cordon-jail": {Programs: t.TempDir()}, "--runsc": {Programs: programs, Runsc: "/no/runsc"}} {
		if err := engine.Preflight(e); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want it to name %s", e, err, want)
		}
	}
}
