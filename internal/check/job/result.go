package job

import (
	"slices"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

// Result is what a run observed. A command that failed is told by its stage, and a run that could not go on by Err.
type Result struct {
	Err error
	Record
	Trouble Trouble
	// TooLarge says that the install stage met its limit while the commit's files were copied in.
	TooLarge bool
	// Names is nil unless the test command ran to its end.
	Names *testout.Names
	// Destinations are those that the run and its kept install tried, but for the mirror.
	Destinations []report.Destination
	// Updated says that the install was made over that of another commit.
	Updated bool
	// Unpinned says that a kept install has packages that no lockfile pins.
	Unpinned bool
	// Downloads is what the mirror served in all the stages.
	Downloads []mirror.Download
	// Withheld lists the packages that it refused, because they would take the user's credentials.
	Withheld []string
	// FetchMS is the time that git dependencies took.
	FetchMS     int64
	SandboxLeft bool
	// Retry is the second try of the tests, if there was one.
	Retry *Result
}

// Record is the part of a result that a report shows.
type Record struct {
	// Limits are those that were enforced.
	Limits report.Limits
	// Stages are the install, the build and the tests.
	Stages              []report.Stage
	Tests               *report.Tests
	Network             []report.Decision
	NetworkDropped      int
	Decoys              []report.Decoy
	DecoyWatch          report.DecoyWatch
	Canary              report.Canary
	Durations           report.Durations
	Warnings, Artifacts []string
}

// Trouble is what was amiss, besides the commit, when a stage failed.
type Trouble struct {
	// Registry has the mirror's problems, and Unanswered the packages that it still waited for.
	Registry, Unanswered []string
	// DeadServices describes each service that ended during the tests.
	DeadServices []string
	// FullDisk is cordon's folder, if its disk is full.
	FullDisk string
	// Known is the ecosystem's reason to think that the sandbox caused the failure.
	Known string
}

// NotRun is the result of a job that err kept from starting.
func NotRun(err error) *Result {
	r := &Result{Err: err}
	for _, name := range []string{report.Install, report.Build, report.Test} {
		r.Stages = append(r.Stages, report.Stage{Name: name, Status: report.StageSkipped})
	}
	return r
}

// Stage returns the stage of that name.
func (r *Record) Stage(name string) *report.Stage {
	return r.first(func(s report.Stage) bool { return s.Name == name })
}

// FailedStage returns the stage that stopped the run, or nil.
func (r *Record) FailedStage() *report.Stage {
	return r.first(func(s report.Stage) bool { return s.Status == report.StageFailed || s.Status == report.StageTimedOut })
}

// UnprovenStage returns the stage whose proof did not show its traffic to be filtered, or nil.
func (r *Record) UnprovenStage() *report.Stage {
	return r.first(func(s report.Stage) bool { return s.Proof != nil && s.Proof.State != report.Filtered })
}

// Started reports whether any command ran to its end or into a limit.
func (r *Record) Started() bool {
	return r.first(func(s report.Stage) bool { return s.ExitCode != nil || s.Limit != "" }) != nil
}

func (r *Record) first(match func(report.Stage) bool) *report.Stage {
	if i := slices.IndexFunc(r.Stages, match); i >= 0 {
		return &r.Stages[i]
	}
	return nil
}
