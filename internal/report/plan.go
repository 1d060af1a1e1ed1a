package report

import "cordon/internal/policy"

// Plan is what a check would run.
type Plan struct {
	Schema   int      `json:"schema"`
	Source   Source   `json:"source"`
	Settings Settings `json:"settings"`
	// Manager is the package manager, or empty if none was detected.
	Manager  string `json:"manager"`
	Workdir  string `json:"workdir"`
	Packages int    `json:"packages"`
	// Limits are those asked for. A Report says which were enforced.
	Limits Limits `json:"limits"`
	Steps  []Step `json:"stages"`
	// Env names the variables that the settings add. Their values may be secret.
	Env      []string `json:"env"`
	Warnings []string `json:"warnings"`
}

// Step is a stage as planned. One with no command is skipped.
type Step struct {
	Name    string        `json:"name"`
	Command string        `json:"command"`
	Egress  policy.Policy `json:"egress"`
}
