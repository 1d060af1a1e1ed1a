package report

import "fmt"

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
	// Structured says that they reported it in a form of their own, and not as text that a test could print.
	Structured bool `json:"structured,omitempty"`
}

// Failure is one failed test.
type Failure struct {
	Name    string `json:"name"`
	Message string `json:"message"`
	// File is a path in the repository. It and Line are left out if the runner does not say.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Place is the file and line of a failure or a finding, as editors read them, or is empty.
func Place(file string, line int) string {
	if file == "" || line <= 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}
