package report

// Decoy is a sign that something went looking for credentials.
type Decoy struct {
	Path    string `json:"path"`
	Stage   string `json:"stage"`
	Process string `json:"process"`
}

// DecoyWatch says how well reads of the decoys could be seen.
type DecoyWatch struct {
	State string `json:"state"`
}
