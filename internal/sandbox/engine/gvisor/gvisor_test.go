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

func TestTheReasonForAFailedSaveIsKept(t *testing.T) {
	dump := "failed: error serializing object &wire.Map{Keys:" + strings.Repeat("(*wire.String)(0x1), ", 500) + "}: no space left on device:\ngoroutine 1 [running]:\na.go:1"
	testbed.Equal(t, "after a dump", cause(dump), "failed: no space left on device")
	testbed.Equal(t, "with none", cause("failed: no room"), "failed: no room")
}
