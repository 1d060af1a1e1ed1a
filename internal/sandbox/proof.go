package sandbox

import (
	"context"

	"cordon/internal/report"
	"cordon/internal/sandbox/gateway"
	"cordon/internal/sandbox/wire"
)

// Prove has the guest try a control, a forbidden name and a forbidden address,
// and judges by what reached the gateway's own listeners.
func (s *Sandbox) Prove(ctx context.Context) report.Proof {
	return judge(s.gateway.Probe(func(urls []string) error {
		return s.brief(ctx, wire.Request{Probe: &wire.Probe{URLs: urls}})
	}))
}

func judge(seen gateway.Sighting, err error) report.Proof {
	proof := report.Proof{
		State:          report.ProofInconclusive,
		Remediation:    "Run it again. If it stays so, the link between the engine and the gateway does not work on this machine.",
		ControlArrived: seen.ControlArrived,
		NameRefused:    seen.NameRefused && !seen.NameArrived,
		AddressRefused: seen.AddressRefused && !seen.AddressArrived,
	}
	switch {
	case seen.NameArrived || seen.AddressArrived:
		proof.State, proof.Detail = report.Open, "a connection to a forbidden destination arrived"
		proof.Remediation = "Remove any allowed entry that covers every host, such as 0.0.0.0/0. If there is none, the filter is broken: run no untrusted code with this build."
	case err != nil:
		proof.Detail = "the probe did not finish: " + err.Error()
	case !proof.ControlArrived:
		proof.Detail = "the control never arrived, so the silence of the forbidden connections shows nothing"
	case !proof.NameRefused || !proof.AddressRefused:
		proof.Detail = "the control arrived, but the gateway never saw both forbidden connections"
	default:
		proof.State, proof.Remediation = report.Filtered, ""
		proof.Detail = "the control arrived; the forbidden name and the forbidden address were refused"
	}
	return proof
}
