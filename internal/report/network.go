package report

// Decision is a destination that the guest asked for, with the gateway's answer.
type Decision struct {
	// Job is empty unless the settings name jobs.
	Job   string `json:"job,omitempty"`
	Stage string `json:"stage"`
	Host  string `json:"host"`
	// Port is 53 for a refused look-up, which ends before any port is named.
	Port uint16 `json:"port"`
	// Protocol is "tcp", "udp" or "dns".
	Protocol string `json:"protocol"`
	Allowed  bool   `json:"allowed"`
	// Reason says why it was refused.
	Reason string `json:"reason,omitempty"`
	// Unreachable says that the policy allows the host, but it did not resolve or answer.
	Unreachable bool `json:"unreachable,omitempty"`
	Count       int  `json:"count"`
}

// ProofState is the outcome of a Proof.
type ProofState string

// The states of a proof. Only Filtered lets a stage start.
const (
	Filtered          ProofState = "filtered"
	Open              ProofState = "open"
	ProofInconclusive ProofState = "inconclusive"
)

// Proof is the evidence, seen by the host, that a sandbox's egress is filtered.
type Proof struct {
	State          ProofState `json:"state"`
	Detail         string     `json:"detail"`
	Remediation    string     `json:"remediation,omitempty"`
	ControlArrived bool       `json:"control_arrived"`
	NameRefused    bool       `json:"name_refused"`
	AddressRefused bool       `json:"address_refused"`
}
