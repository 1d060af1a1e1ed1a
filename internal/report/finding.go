package report

import "slices"

// Advice is what the maintainer should do with the pull request.
type Advice string

// The advice, the gravest first.
const (
	// Dangerous means that nobody should check it out, open it or merge it before reading the finding.
	Dangerous Advice = "dangerous"
	// Broken means that it breaks the install, the build or a test.
	Broken Advice = "broken"
	// Review means that the findings are to be read first.
	Review Advice = "review"
	// Unknown means that cordon could not tell.
	Unknown Advice = "unknown"
	// Clear means that the tests pass, and that every look that was asked for found nothing.
	Clear Advice = "clear"
)

// Advices has them in that order.
var Advices = []Advice{Dangerous, Broken, Review, Unknown, Clear}

// Level is how much a finding weighs.
type Level string

// The levels.
const (
	LevelDanger Level = "danger"
	LevelReview Level = "review"
	LevelInfo   Level = "info"
)

// Levels has them in the order of a report's findings.
var Levels = []Level{LevelDanger, LevelReview, LevelInfo}

// Kind is what a finding is about.
type Kind string

// The kinds.
const (
	KindMalware          Kind = "malware"
	KindAdvisory         Kind = "advisory"
	KindTamperedLockfile Kind = "tampered-lockfile"
	KindInstallScript    Kind = "install-script"
	KindYoungRelease     Kind = "young-release"
	KindLostProvenance   Kind = "lost-provenance"
	KindNewPublisher     Kind = "new-publisher"
	KindLookalikeName    Kind = "lookalike-name"
	KindAutoRun          Kind = "auto-run"
	KindHiddenCode       Kind = "hidden-code"
	KindDisguisedFile    Kind = "disguised-file"
	KindWorkflow         Kind = "workflow"
	KindDecoy            Kind = "decoy"
	KindNewNetwork       Kind = "new-network"
	KindRemovedTests     Kind = "removed-tests"
	KindChangedTestSetup Kind = "changed-test-setup"
	KindBrokenByChange   Kind = "broken-by-change"
	KindFlaky            Kind = "flaky"
	KindUntestedChange   Kind = "untested-change"
	KindBehindBase       Kind = "behind-base"
	// KindUnchecked is a look that was asked for and did not happen.
	KindUnchecked Kind = "unchecked"
)

// Kinds lists them all.
var Kinds = []Kind{
	KindMalware, KindHiddenCode, KindDisguisedFile, KindAutoRun, KindWorkflow, KindAdvisory, KindTamperedLockfile, KindInstallScript,
	KindLookalikeName, KindLostProvenance, KindNewPublisher, KindYoungRelease, KindDecoy, KindNewNetwork,
	KindRemovedTests, KindChangedTestSetup, KindBrokenByChange, KindFlaky, KindUntestedChange, KindBehindBase, KindUnchecked,
}

// Finding is something that a reviewer should know of the pull request.
type Finding struct {
	Kind  Kind  `json:"kind"`
	Level Level `json:"level"`
	// Message is one sentence. Names from the pull request stand in double quotes.
	Message string `json:"message"`
	// File is a path in the repository. It, Line and Package may be empty.
	File    string `json:"file"`
	Line    int    `json:"line"`
	Package string `json:"package"`
	// Accepted says that the setting accept has lowered the level to info.
	Accepted bool `json:"accepted,omitempty"`
}

// Advised returns the advice to show, which is empty for the report of a release that gave none.
// A report may come from a stranger's file, so it is no better than its verdict and findings bear out.
func (r *Report) Advised() Advice {
	weighs := func(level Level) bool {
		return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level == level })
	}
	switch {
	case r.Advice == "":
		return ""
	case r.Verdict == Failed && weighs(LevelDanger):
		return Dangerous
	case r.Advice == Review:
		return Review
	case r.Verdict == Failed:
		return Broken
	case r.Verdict != Passed:
		return Unknown
	case r.Advice == Clear && !weighs(LevelDanger) && !weighs(LevelReview):
		return Clear
	}
	return Review
}

// Meaning says what to do, in a sentence that holds none of the pull request's text.
func (a Advice) Meaning() string {
	return map[Advice]string{
		Dangerous: "Do not check this out, open it or merge it until you have read the findings.",
		Broken:    "This commit breaks the install, the build or a test.",
		Review:    "Read the findings first.",
		Unknown:   "cordon could not tell whether this commit is at fault.",
		Clear:     "The tests pass, and every look that was asked for found nothing.",
	}[a]
}
