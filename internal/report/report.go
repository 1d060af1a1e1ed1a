// Package report is the result of a check: one value, from which every output is
// rendered. Exit codes, limits, proofs and network decisions are observed by the
// host. Test counts and output are claimed by the pull request's code.
package report

import (
	"cmp"

	"cordon/internal/plain"
	"cordon/internal/sandbox/policy"
)

// Schema is the version of the report's JSON. Fields are added without changing it.
const Schema = 1

// Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "passed"
	// Failed is the pull request's doing.
	Failed Verdict = "failed"
	// Inconclusive means that cordon could not tell.
	Inconclusive Verdict = "inconclusive"
)

// Report is the result of a check.
type Report struct {
	Schema int `json:"schema"`
	// Verdict is empty only in the report of a scan.
	Verdict Verdict `json:"verdict,omitempty"`
	Advice  Advice  `json:"advice,omitempty"`
	// Reason says why the advice is not Clear.
	Reason string `json:"reason"`
	// Next is what to do, where neither the advice nor the reason says so.
	Next string `json:"next,omitempty"`
	// Findings come in the order of their levels.
	Findings  []Finding `json:"findings"`
	Source    Source    `json:"source"`
	Settings  Settings  `json:"settings"`
	Engine    Engine    `json:"engine"`
	Stages    []Stage   `json:"stages"`
	Durations Durations `json:"durations_ms"`
	// Manifest is the file that makes the first job's folder a project, if there is one.
	Manifest string `json:"manifest,omitempty"`
	// Packages is the number of packages that the head's lockfile installs on this platform.
	Packages int `json:"packages"`
	// InstallScripts lists the packages whose scripts were put off until the build stage.
	InstallScripts []string `json:"install_scripts"`
	// Tests is nil when the output could not be read.
	Tests   *Tests     `json:"tests"`
	Network []Decision `json:"network"`
	// NetworkDropped counts the decisions that Network had no room for.
	NetworkDropped int      `json:"network_dropped"`
	Canary         Canary   `json:"canary"`
	Warnings       []string `json:"warnings"`
	// Compare is nil if the check was asked not to run the base.
	Compare *Compare `json:"compare,omitempty"`
	// Decoys lists what touched the decoy credentials, and DecoyWatch says how well that could be seen.
	Decoys     []Decoy    `json:"decoys"`
	DecoyWatch DecoyWatch `json:"decoy_watch,omitzero"`
	// Dependencies come in the order in which they deserve a look.
	Dependencies []Dependency `json:"dependencies"`
	Audit        Audit        `json:"audit"`
	Note         Note         `json:"note"`
	// Artifacts lists the files copied out of the sandbox, by their paths in the output folder.
	Artifacts []string `json:"artifacts"`
	// Jobs is empty unless the settings name jobs. Engine and Stages are then those
	// of the job that decided the verdict, and the other fields add all jobs up.
	Jobs           []Job `json:"jobs,omitempty"`
	SandboxDeleted bool  `json:"sandbox_deleted"`
}

// Job is the result of one named set of settings, in a sandbox of its own.
type Job struct {
	Name     string  `json:"name"`
	Verdict  Verdict `json:"verdict"`
	Reason   string  `json:"reason"`
	Engine   Engine  `json:"engine"`
	Stages   []Stage `json:"stages"`
	Packages int     `json:"packages"`
	Tests    *Tests  `json:"tests"`
}

// Source says what was checked.
type Source struct {
	Repo string `json:"repo"`
	PR   int    `json:"pr,omitempty"`
	Head string `json:"head"`
	// Base is empty when none was found.
	Base string `json:"base"`
	// Merged says that what ran was the merge of the two.
	Merged bool `json:"merged,omitempty"`
}

// Settings says which settings file was obeyed.
type Settings struct {
	From SettingsOrigin `json:"from"`
	// Withheld names what the repository asked for, and did not get because it is not trusted.
	Withheld []string `json:"withheld,omitempty"`
}

// SettingsOrigin is where a settings file came from.
type SettingsOrigin string

// The origins. FromHead occurs only when the head is the base.
const (
	FromNowhere SettingsOrigin = "none"
	FromBase    SettingsOrigin = "base"
	FromHead    SettingsOrigin = "head"
	FromFile    SettingsOrigin = "file"
)

// Engine says what ran the code.
type Engine struct {
	Name string `json:"name"`
	// Acceleration is "kvm" or "tcg", which is emulation, for an engine that has the choice.
	Acceleration string `json:"acceleration,omitempty"`
	// Image is "base" or an OCI reference.
	Image string `json:"image,omitempty"`
	// ImageDigest is what an OCI reference resolved to.
	ImageDigest string `json:"image_digest,omitempty"`
	Limits      Limits `json:"limits"`
	// Toolchains names those that the project uses, each with its version, as in "python 3.12.1".
	Toolchains []string `json:"toolchains,omitempty"`
}

// The stages, in order.
const (
	Fetch   = "fetch"
	Install = "install"
	Build   = "build"
	Test    = "test"
)

// Status is the outcome of a stage.
type Status string

// The statuses.
const (
	StageOK       Status = "ok"
	StageFailed   Status = "failed"
	StageTimedOut Status = "timed_out"
	StageSkipped  Status = "skipped"
)

// Stage is one step of a check.
type Stage struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Command string `json:"command,omitempty"`
	// ExitCode is nil unless the command ran to its end.
	ExitCode   *int  `json:"exit_code,omitempty"`
	DurationMS int64 `json:"duration_ms,omitempty"`
	// Cached is set for the install stage only.
	Cached     *bool          `json:"cached,omitempty"`
	Limit      Limit          `json:"limit,omitempty"`
	OutputTail string         `json:"output_tail,omitempty"`
	Egress     *policy.Policy `json:"egress,omitempty"`
	Proof      *Proof         `json:"proof,omitempty"`
}

// Durations holds the times outside the stages, in milliseconds.
type Durations struct {
	Create int64 `json:"create"`
	// Copy is the time to bring the commit's tree into the sandbox.
	Copy int64 `json:"copy"`
	// Reuse is the time to look for a kept install, and to verify it.
	Reuse  int64 `json:"reuse"`
	Canary int64 `json:"canary"`
	Audit  int64 `json:"audit"`
	Note   int64 `json:"note"`
	Total  int64 `json:"total"`
}

// Canary is the result of looking for the value that travelled with the fetch's credential.
type Canary struct {
	Found bool `json:"found"`
	// Where is the place in which it was found.
	Where string `json:"where,omitempty"`
	// Searched lists the searches that ran to their end.
	Searched []string `json:"searched"`
}

// With adds the searches of another. The first find stands.
func (c Canary) With(more Canary) Canary {
	return Canary{Found: c.Found || more.Found, Where: cmp.Or(c.Where, more.Where), Searched: plain.Union(c.Searched, more.Searched)}
}

// Note sums the report up in three sentences.
type Note struct {
	Text string `json:"text"`
	By   string `json:"by"`
}

// Refused returns the destinations that the gateway refused.
func (r *Report) Refused() (refused []Decision) {
	for _, d := range r.Network {
		if !d.Allowed {
			refused = append(refused, d)
		}
	}
	return refused
}

// Triaged is the report on one of many pull requests.
type Triaged struct {
	*Report
	// Title is the pull request's, or its last commit's.
	Title string `json:"title"`
	// Reused says that an earlier triage made the report, and that the head has not moved.
	Reused bool `json:"reused"`
}
