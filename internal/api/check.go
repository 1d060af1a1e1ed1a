package api

import (
	"time"

	"cordon/internal/report"
)

// CreateCheck asks for a check. Its fields are the flags of `cordon check`.
type CreateCheck struct {
	Target string `json:"target" minLength:"1" maxLength:"4096" doc:"A git URL, owner/repo#N, owner/repo with pr, a pull or merge request's URL, or an absolute path on the service's machine. With upload, only the name for the report."`
	Upload string `json:"upload,omitempty" minLength:"1" maxLength:"64" doc:"The ID of the upload that holds the commits. It serves one check."`
	PR     int    `json:"pr,omitempty" minimum:"1" doc:"The pull or merge request of target."`
	Head   string `json:"head,omitempty" minLength:"1" maxLength:"1024" doc:"The commit to check. A request that points elsewhere is refused."`
	Base   string `json:"base,omitempty" minLength:"1" maxLength:"1024" doc:"The ref whose cordon.yaml is obeyed. Default: the target or default branch."`
	Merge  bool   `json:"merge,omitempty" doc:"Check the merge of the head and the base."`

	Job    []string `json:"job,omitempty" maxItems:"32" doc:"The only jobs to run."`
	Config *string  `json:"config,omitempty" doc:"The text of a settings file to obey instead of the base's."`
	Plan   bool     `json:"plan,omitempty" doc:"Say what would run, and run nothing."`
	Shell  bool     `json:"shell,omitempty" doc:"Lend the sandbox of a stage that fails. The check waits until it is deleted or its time is up."`

	NoArtifacts bool `json:"no_artifacts,omitempty" doc:"Keep no artifacts, like a check with no --out."`

	NoAudit  bool     `json:"no_audit,omitempty" doc:"Look nothing up outside the registry."`
	NoCache  bool     `json:"no_cache,omitempty" doc:"Reuse no earlier install."`
	NoDecoys bool     `json:"no_decoys,omitempty" doc:"Put no decoy credentials in the sandbox."`
	FailOn   []string `json:"fail_on,omitempty" maxItems:"16" doc:"The kinds of finding that fail the check: advisory, decoy, new-network, removed-tests."`
	Engine   string   `json:"engine,omitempty" maxLength:"64"`

	GitToken    string `json:"git_token,omitempty" maxLength:"8192" doc:"For the fetch, in place of the service's. Never stored or shown."`
	GitHubToken string `json:"github_token,omitempty" maxLength:"8192" doc:"For the service's GitHub, likewise."`

	CheckSettings
}

// CheckSettings win over the settings file, whose keys they are.
type CheckSettings struct {
	Install         *string           `json:"install,omitempty" doc:"In place of the detected command. Empty skips the stage."`
	Build           *string           `json:"build,omitempty" doc:"A command to run after the install scripts."`
	Test            *string           `json:"test,omitempty" doc:"In place of the detected command."`
	Workdir         string            `json:"workdir,omitempty" maxLength:"4096"`
	Env             map[string]string `json:"env,omitempty" maxProperties:"1024" doc:"Variables for every command, which the pull request's code can read. The service neither stores nor shows their values."`
	Allow           []string          `json:"allow,omitempty" maxItems:"1024" doc:"More destinations for the install stage."`
	AllowBuild      []string          `json:"allow_build,omitempty" maxItems:"1024" doc:"Destinations for the build stage."`
	TrustPackages   []string          `json:"trust_packages,omitempty" maxItems:"1024"`
	PrivatePackages []string          `json:"private_packages,omitempty" maxItems:"1024"`
	PublicPackages  []string          `json:"public_packages,omitempty" maxItems:"1024"`
	Image           string            `json:"image,omitempty" minLength:"1" maxLength:"1024"`
	Artifacts       []string          `json:"artifacts,omitempty" maxItems:"1024"`
	Omit            []string          `json:"omit,omitempty" maxItems:"1024"`
	History         *bool             `json:"history,omitempty"`
	Compare         *bool             `json:"compare,omitempty" doc:"Run the base too, and report what the pull request changes."`
	CPUs            int               `json:"cpus,omitempty" minimum:"1"`
	Memory          string            `json:"memory,omitempty" minLength:"1" maxLength:"64" example:"4G"`
	Disk            string            `json:"disk,omitempty" minLength:"1" maxLength:"64" example:"10G"`
	Processes       int               `json:"processes,omitempty" minimum:"1"`
	Output          string            `json:"output,omitempty" minLength:"1" maxLength:"64" example:"256M"`
	Timeout         string            `json:"timeout,omitempty" minLength:"1" maxLength:"64" example:"15m" doc:"For each stage."`
}

// CheckStatus is where a check is in the queue.
type CheckStatus string

// The statuses of a check.
const (
	CheckQueued  CheckStatus = "queued"
	CheckRunning CheckStatus = "running"
	CheckDone    CheckStatus = "done"
)

// Canceled is the code of a check's Error when it was canceled. No route answers with it.
const Canceled Code = "canceled"

// CheckSummary is a check as it is listed. Its size does not depend on the report's.
type CheckSummary struct {
	ID      string         `json:"id"`
	Status  CheckStatus    `json:"status" enum:"queued,running,done"`
	Target  string         `json:"target" doc:"Without any credential."`
	PR      int            `json:"pr,omitempty"`
	Head    string         `json:"head,omitempty" doc:"As asked for; once there is a report, the commit's ID."`
	Verdict report.Verdict `json:"verdict,omitempty" doc:"The report's."`
	Error   *Error         `json:"error,omitempty" doc:"Why a check that is done has no report or plan. The code is invalid for bad input, and canceled after a cancel."`
	// Attempts is above 1 if the service or a worker stopped while the check ran.
	Attempts   int        `json:"attempts" doc:"How often it was started."`
	Worker     string     `json:"worker,omitempty" doc:"The worker that started it last. Empty with no Temporal."`
	CreatedAt  time.Time  `json:"created_at"`
	StartedAt  *time.Time `json:"started_at,omitempty"`
	FinishedAt *time.Time `json:"finished_at,omitempty"`
}

// Check describes a check. One that is done has a Report, a Plan or an Error.
type Check struct {
	CheckSummary
	Report *report.Report `json:"report,omitempty"`
	Plan   *report.Plan   `json:"plan,omitempty"`
}

// CheckFilter chooses checks. An empty field lets all through.
type CheckFilter struct {
	Status  CheckStatus    `query:"status" enum:"queued,running,done"`
	Verdict report.Verdict `query:"verdict" enum:"passed,failed,inconclusive"`
	Target  string         `query:"target" maxLength:"4096" doc:"A part of the target, in any letter case."`
}

// CheckPage is part of the list of checks, newest first.
type CheckPage struct {
	Items []CheckSummary `json:"items" nullable:"false"`
	Next  string         `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// CheckEvent is one line of a check's stream. The last has Done; a stream that
// ends without it has failed. An empty one only keeps the connection alive.
type CheckEvent struct {
	Job      string        `json:"job,omitempty" doc:"Empty unless the settings name jobs."`
	Started  string        `json:"started,omitempty" doc:"The name of a stage that has begun."`
	Output   string        `json:"output,omitempty" doc:"Whole lines that the running stage printed, as plain text."`
	Finished *report.Stage `json:"finished,omitempty"`
	Warning  string        `json:"warning,omitempty"`
	Shell    *LentSandbox  `json:"shell,omitempty"`
	Done     *Check        `json:"done,omitempty"`
}

// LentSandbox is the sandbox of a stage that failed. Commands in it have that
// stage's folder and variables.
type LentSandbox struct {
	SandboxID string `json:"sandbox_id"`
	Stage     string `json:"stage"`
}

// Upload is a set of commits that waits for its check.
type Upload struct {
	ID        string    `json:"id"`
	Size      int64     `json:"size"`
	ExpiresAt time.Time `json:"expires_at" doc:"When it is removed, unless a check has taken it."`
}
