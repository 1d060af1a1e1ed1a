package api

import (
	"time"

	"cordon/internal/check/request"
	"cordon/internal/report"
)

// CreateCheck asks for a check.
type CreateCheck = request.Request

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
	Advice  report.Advice  `json:"advice,omitempty" doc:"The report's: dangerous, broken, review, unknown or clear."`
	Verdict report.Verdict `json:"verdict,omitempty" doc:"The report's."`
	Error   *Error         `json:"error,omitempty" doc:"Why a check that is done has no report or plan. The code is invalid for bad input, and canceled after a cancel."`
	// Attempts is above 1 if the service or a worker stopped while the check ran.
	Attempts   int            `json:"attempts" doc:"How often it was started."`
	Worker     string         `json:"worker,omitempty" doc:"The worker that started it last. Empty with no Temporal."`
	CreatedAt  time.Time      `json:"created_at"`
	StartedAt  *time.Time     `json:"started_at,omitempty"`
	FinishedAt *time.Time     `json:"finished_at,omitempty"`
	Findings   []FindingCount `json:"findings,omitempty" doc:"The report's findings, but for those of the level info."`
}

// FindingCount counts the findings of one kind and level.
type FindingCount struct {
	Kind  report.Kind  `json:"kind"`
	Level report.Level `json:"level"`
	Count int          `json:"count"`
}

// Check describes a check. One that is done has a Report, a Plan or an Error.
type Check struct {
	CheckSummary
	Report *report.Report `json:"report,omitempty"`
	Plan   *report.Plan   `json:"plan,omitempty"`
	// CannotRerun is worked out for each answer.
	CannotRerun string `json:"cannot_rerun,omitempty" doc:"Why a check that is done cannot be run again, if it cannot."`
}

// Artifact is a file that a check kept.
type Artifact struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// CheckFilter chooses checks. An empty field lets all through.
type CheckFilter struct {
	Status  CheckStatus    `query:"status" enum:"queued,running,done"`
	Advice  report.Advice  `query:"advice" enum:"dangerous,broken,review,unknown,clear"`
	Verdict report.Verdict `query:"verdict" enum:"passed,failed,inconclusive"`
	Target  string         `query:"target" maxLength:"4096" doc:"A part of the target, in any letter case, which may end with #N for a pull request."`
	Finding report.Kind    `query:"finding" maxLength:"64" doc:"A kind of finding that the report has, above the level info."`
	Ended   string         `query:"ended" enum:"error,canceled" doc:"Only the checks that ended with no report, in that way."`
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
	Shell    *ShellSandbox `json:"shell,omitempty"`
	Done     *Check        `json:"done,omitempty"`
}

// ShellSandbox is the sandbox of a stage that failed. Commands in it have that
// stage's folder and variables.
type ShellSandbox struct {
	SandboxID string `json:"sandbox_id"`
	Stage     string `json:"stage"`
}

// Upload is a set of commits that waits for its check.
type Upload struct {
	ID        string    `json:"id"`
	Size      int64     `json:"size"`
	ExpiresAt time.Time `json:"expires_at" doc:"When it is removed, unless a check has taken it."`
}
