package sandboxes

import (
	"context"
	"fmt"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox/policy"
)

// Verify takes the proof of a running sandbox, under its policy.
func (s *Sandboxes) Verify(ctx context.Context, ref string) (api.Proof, error) {
	b, done, err := s.index.use(ctx, ref)
	if err != nil {
		return api.Proof{}, err
	}
	defer done()
	return b.prove(), nil
}

func (b *box) prove() api.Proof {
	// Not the request's context: a proof that is given up ends its sandbox.
	proof := b.sandbox.Prove(b.ctx)
	if proof.State == report.Open && b.describe().Egress.Mode == policy.Public {
		proof.Remediation = "Mode public allows every public host. Set the sandbox's egress to allowlist or deny."
	}
	proof.Detail = plain.Line(proof.Detail, 2000)
	b.service.Metrics.GetOrCreateCounter(`cordon_proofs_total{state="` + string(proof.State) + `"}`).Inc()
	return api.Proof{Proof: proof, SandboxID: b.id}
}

// VerifyThrowaway takes the proof of a sandbox that is made for it. One that does
// not start gives an inconclusive proof, unless the host is merely full.
func (s *Sandboxes) VerifyThrowaway(ctx context.Context) (api.Proof, error) {
	b, err := s.create(ctx, api.CreateSandbox{
		VCPU: 1, MemoryMiB: min(256, s.MaxMemoryMiB), DiskMiB: 8, TimeoutS: 120, OnTimeout: "kill",
		Egress: &api.Egress{Mode: policy.Allowlist, Allow: []string{"allowed.invalid"}, Lock: true},
		Labels: map[string]string{"cordon.purpose": "verify"},
	}, origin{})
	if api.Is(err, api.Full) || api.Is(err, api.DiskFull) || api.Is(err, api.Unavailable) {
		return api.Proof{}, err
	} else if err != nil {
		return api.Proof{Proof: report.Proof{
			State: report.ProofInconclusive, Detail: "no sandbox started: " + plain.Line(err.Error(), 2000),
			Remediation: "Run `cordon doctor` on the service's host.",
		}}, nil
	}
	proof := b.prove()
	b.end("its proof was taken")
	<-b.gone
	if b.leak != nil {
		proof.LeakedSandbox = b.id
	}
	return proof, nil
}

// VerifyStart takes the proof that a service needs before it serves. Only an open one is an error.
func (s *Sandboxes) VerifyStart(ctx context.Context) (report.ProofState, error) {
	proof, err := s.VerifyThrowaway(ctx)
	if err != nil {
		proof.State, proof.Detail = report.ProofInconclusive, err.Error()
	}
	switch proof.State {
	case report.Filtered:
	case report.Open:
		return proof.State, fmt.Errorf("%w: %s. %s", api.ErrOpen, proof.Detail, proof.Remediation)
	default:
		s.Log.Warn("the proof of egress is inconclusive", "detail", proof.Detail, "remediation", proof.Remediation)
	}
	return proof.State, nil
}
