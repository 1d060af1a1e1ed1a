package report

import "cordon/internal/sandbox/policy"

// Plan is what a check would run.
type Plan struct {
	Schema   int      `json:"schema"`
	Source   Source   `json:"source"`
	Settings Settings `json:"settings"`
	// JobPlan is the only job or, if the settings name some, the first.
	JobPlan
	Jobs     []JobPlan `json:"jobs,omitempty"`
	Warnings []string  `json:"warnings"`
}

// JobPlan is what one sandbox would run.
type JobPlan struct {
	Name string `json:"name,omitempty"`
	// Manager is the package manager, or empty if none was detected.
	Manager  string `json:"manager"`
	Image    string `json:"image"`
	Workdir  string `json:"workdir"`
	Packages int    `json:"packages"`
	// Limits are those asked for. A Report says which were enforced.
	Limits Limits `json:"limits"`
	Steps  []Step `json:"stages"`
	// Env names the variables that the settings add. Their values may be secret.
	Env      []string `json:"env"`
	Services []string `json:"services"`
	// Ecosystem is the value of the setting that would choose this kind of project.
	Ecosystem string   `json:"ecosystem,omitempty"`
	Choices   []Choice `json:"choices,omitempty"`
}

// Choice is something that cordon chose, such as a toolchain's version, with what it went by.
type Choice struct {
	What  string `json:"what"`
	Value string `json:"value"`
	From  string `json:"from"`
}

// Step is a stage as planned. One with no command is skipped.
type Step struct {
	Name    string        `json:"name"`
	Command string        `json:"command"`
	Egress  policy.Policy `json:"egress"`
}
