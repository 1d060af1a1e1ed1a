package e2e

import (
	"bytes"
	"net/http"
	"testing"

	"cordon/internal/api"
	"cordon/internal/report"
	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

func TestASpareIsUsedOnce(t *testing.T) {
	w := world(t)
	d := startDaemon(w, http.DefaultTransport, "--spares", "1")
	seen := map[string]bool{}
	for _, c := range []struct {
		mode  policy.Mode
		proof report.ProofState
	}{{policy.Public, report.Open}, {policy.Deny, report.Filtered}} {
		waitUntil(t, "a spare is booted", func() bool { return bytes.Contains(d.page("/metrics"), []byte("\ncordon_spares 1\n")) })
		spare := w.Scratch()
		if len(spare) != 1 || seen[spare[0]] {
			t.Fatalf("the spares are %v, after %v", spare, seen)
		}
		seen[spare[0]] = true
		box, err := d.Create(t.Context(), api.CreateSandbox{Egress: &api.Egress{Mode: c.mode}})
		testbed.Must(t, err)
		result, err := d.Exec(t.Context(), box.ID, api.Exec{Cmd: "ls -A; touch mark"})
		testbed.Must(t, err)
		proof, err := d.Verify(t.Context(), box.ID)
		testbed.Must(t, err)
		equal(t, "its files and its proof", []any{result.Stdout, proof.State}, []any{"", c.proof})
		_, err = d.Delete(t.Context(), box.ID)
		testbed.Must(t, err)
	}
	testbed.Must(t, d.Shutdown(t.Context(), false))
	testbed.Must(t, d.cmd.Wait())
	equal(t, "what is left", len(w.Scratch()), 0)
}
