package report

// Tests is what the test runners said of themselves. It is claimed by the pull
// request's code, not observed by the host.
type Tests struct {
	// Files is the number of test files, or 0 if the runner does not say.
	Files   int `json:"files"`
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// Failures holds the first few failures, and files that could not be loaded.
	Failures []Failure `json:"failures"`
	// Runners names the runners whose output was read, in order of appearance.
	Runners []string `json:"runners"`
}

// Failure is one failed test.
type Failure struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}
