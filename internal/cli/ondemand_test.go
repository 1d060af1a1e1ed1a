package cli

import (
	"errors"
	"testing"

	"cordon/internal/api"
	"cordon/internal/report"
	"cordon/internal/server"
)

func TestAServiceThatRefusesToStartIsAProof(t *testing.T) {
	for said, want := range map[string]report.ProofState{
		"{}\ncordon: " + api.ErrOpen.Error() + ": a probe got out\n": report.Open,
		"cordon: the disk is full\n":                                 report.ProofInconclusive,
	} {
		if got := proofOfFailure(server.StartFailure(said, errors.New("exit status 1"))); got.State != want {
			t.Errorf("%q: %+v, want %s", said, got, want)
		}
	}
}
