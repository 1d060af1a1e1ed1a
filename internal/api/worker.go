package api

import (
	"encoding/json"
	"time"

	"cordon/internal/report"
)

// WorkerState is what a worker says of itself.
type WorkerState struct {
	Name     string `json:"name" minLength:"1" maxLength:"200"`
	Version  string `json:"version" maxLength:"200"`
	Slots    int    `json:"slots" minimum:"1" doc:"How many checks it runs at once."`
	Draining bool   `json:"draining" doc:"It ends the checks that it has, and takes no more."`
}

// Worker is a machine that runs checks. With no Temporal, that is the service itself.
type Worker struct {
	WorkerState
	Running  []string  `json:"running" nullable:"false" doc:"The IDs of its checks."`
	LastSeen time.Time `json:"last_seen"`
}

// Fleet is the service's answer to a worker that checks in.
type Fleet struct {
	TaskQueue string `json:"task_queue" doc:"Temporal's task queue for this service's checks."`
}

// BeginWork starts an attempt at a check, and ends any earlier one.
type BeginWork struct {
	Worker string `json:"worker" minLength:"1" maxLength:"200"`
	Lease  string `json:"lease" minLength:"16" maxLength:"64" doc:"A random word of the worker's, which the attempt's later requests bear."`
}

// Work is what a worker needs to run a check.
type Work struct {
	// Request is a CreateCheck. It stays text so that a worker can tell that it does not know a field.
	Request      json.RawMessage `json:"request" doc:"As for POST /v1/checks, with its secrets."`
	GitHubAPI    string          `json:"github_api_url,omitempty"`
	GitHubServer string          `json:"github_server_url,omitempty"`
	GitLabServer string          `json:"gitlab_url,omitempty"`
	GiteaServer  string          `json:"gitea_url,omitempty"`
	Unattended   bool            `json:"unattended,omitempty" doc:"A webhook chose the target, so the worker's git token goes only to the hosts of --git-token-host."`
}

// Received says how many bytes of a check's events the service has.
type Received struct {
	Size int64 `json:"size"`
}

// Outcome is how a check ended. It has one of its fields.
type Outcome struct {
	Report *report.Report `json:"report,omitempty"`
	Plan   *report.Plan   `json:"plan,omitempty"`
	Error  *Error         `json:"error,omitempty"`
}
