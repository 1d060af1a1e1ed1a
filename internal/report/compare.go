package report

// MaxCompared bounds each list of a Compare. Its Counts have the full lengths.
const MaxCompared = 1000

// CompareStage is the wait for the runs that a comparison adds. It is shown as progress, and is not among a report's stages.
const CompareStage = "compare"

// Compare is how the head differs from its base in behaviour. Test names are
// claimed by the code that ran; destinations are observed by the host. No list is
// null, and an empty one means "none" only if the part that it belongs to is Told.
// With named jobs, a test's name starts with its job's and a colon.
type Compare struct {
	// State is Told, CouldNotTell if any part is, or Unavailable. Reason says why it is not Told.
	State  CompareState `json:"state"`
	Reason string       `json:"reason"`
	// Base is the commit compared with: the merge base, or with --merge the base itself.
	Base string `json:"base"`
	// BaseReused says that the base's result came from an earlier check.
	BaseReused bool `json:"base_reused"`

	// Tests covers the next six lists: the head's tests against the base's.
	Tests ComparePart `json:"tests"`
	// NewlyFailing fail on the head, and passed, were skipped or did not exist on the base.
	NewlyFailing   []string `json:"newly_failing"`
	AlreadyFailing []string `json:"already_failing"`
	Fixed          []string `json:"fixed"`
	Added          []string `json:"added"`
	Removed        []string `json:"removed"`
	// NewlySkipped ran on the base, and are skipped on the head.
	NewlySkipped []string `json:"newly_skipped"`

	// Rerun covers Flaky: those of NewlyFailing that passed when the head ran once more.
	Rerun ComparePart `json:"rerun"`
	Flaky []string    `json:"flaky"`

	// NewTests covers the next four lists: the base's code with the head's test files.
	NewTests ComparePart `json:"new_tests"`
	// FailOnBase are added tests that pass on the head and fail there, so they test the change.
	FailOnBase []string `json:"fail_on_base"`
	// UnloadableOnBase are those of FailOnBase whose file or package does not load there, which shows less.
	UnloadableOnBase []string `json:"unloadable_on_base"`
	// PassOnBase are added tests that pass there anyway.
	PassOnBase []string `json:"pass_on_base"`
	// EditedFailOnBase pass on both commits, but fail there in the form that the head gave them.
	EditedFailOnBase []string `json:"edited_fail_on_base"`

	// OldTests covers BrokenByChange: the head's code with the base's test files.
	OldTests ComparePart `json:"old_tests"`
	// BrokenByChange passed on the base and fail there, yet not on the head, which edited, skipped or deleted them.
	BrokenByChange []string `json:"broken_by_change"`

	// ChangedTestSetup names the test scripts and runner configs that the head changed.
	ChangedTestSetup []string `json:"changed_test_setup"`

	// Network covers the next two lists: what only the head tried to reach, allowed or not.
	Network ComparePart `json:"network"`
	// NewDestinations has each host of Destinations once.
	NewDestinations []string      `json:"new_destinations"`
	Destinations    []Destination `json:"destinations"`

	Counts CompareCounts `json:"counts"`
}

// CompareState says how far a comparison, or a part of one, can be relied on.
type CompareState string

// The states.
const (
	// Told means that the lists are whole.
	Told CompareState = "ok"
	// CouldNotTell means that what the lists hold is so, but more may be missing.
	CouldNotTell CompareState = "could_not_tell"
	// NotNeeded is for a part whose run could have shown nothing.
	NotNeeded CompareState = "not_needed"
	// Unavailable means that nothing was compared.
	Unavailable CompareState = "unavailable"
)

// ComparePart is the state of one question that a comparison asks.
type ComparePart struct {
	State CompareState `json:"state"`
	// Reason is a clause, such as "no test file changed". It is empty if State is Told.
	Reason string `json:"reason,omitempty"`
}

// Destination is a host that only the head tried to reach, in one stage.
type Destination struct {
	Job     string `json:"job,omitempty"`
	Stage   string `json:"stage"`
	Host    string `json:"host"`
	Allowed bool   `json:"allowed"`
}

// CompareCounts has the length that each list had before it was cut to MaxCompared.
type CompareCounts struct {
	NewlyFailing     int `json:"newly_failing"`
	AlreadyFailing   int `json:"already_failing"`
	Fixed            int `json:"fixed"`
	Added            int `json:"added"`
	Removed          int `json:"removed"`
	NewlySkipped     int `json:"newly_skipped"`
	Flaky            int `json:"flaky"`
	FailOnBase       int `json:"fail_on_base"`
	UnloadableOnBase int `json:"unloadable_on_base"`
	PassOnBase       int `json:"pass_on_base"`
	EditedFailOnBase int `json:"edited_fail_on_base"`
	BrokenByChange   int `json:"broken_by_change"`
	ChangedTestSetup int `json:"changed_test_setup"`
	NewDestinations  int `json:"new_destinations"`
}

// CompareList is one list of a Compare, with its count.
type CompareList struct {
	// Key is the list's name in JSON.
	Key   string
	Names *[]string
	Count *int
}

// Lists returns every list of names, the gravest first.
func (c *Compare) Lists() []CompareList {
	n := &c.Counts
	return []CompareList{
		{"new_destinations", &c.NewDestinations, &n.NewDestinations},
		{"newly_failing", &c.NewlyFailing, &n.NewlyFailing},
		{"flaky", &c.Flaky, &n.Flaky},
		{"broken_by_change", &c.BrokenByChange, &n.BrokenByChange},
		{"removed", &c.Removed, &n.Removed},
		{"newly_skipped", &c.NewlySkipped, &n.NewlySkipped},
		{"changed_test_setup", &c.ChangedTestSetup, &n.ChangedTestSetup},
		{"pass_on_base", &c.PassOnBase, &n.PassOnBase},
		{"fail_on_base", &c.FailOnBase, &n.FailOnBase},
		{"unloadable_on_base", &c.UnloadableOnBase, &n.UnloadableOnBase},
		{"edited_fail_on_base", &c.EditedFailOnBase, &n.EditedFailOnBase},
		{"fixed", &c.Fixed, &n.Fixed},
		{"already_failing", &c.AlreadyFailing, &n.AlreadyFailing},
		{"added", &c.Added, &n.Added},
	}
}

// Parts returns the state of every question.
func (c *Compare) Parts() []*ComparePart {
	return []*ComparePart{&c.Tests, &c.Network, &c.NewTests, &c.OldTests, &c.Rerun}
}

// NewCompare returns a comparison with empty lists, which is in one state throughout.
func NewCompare(state CompareState, reason string) *Compare {
	c := &Compare{State: state, Reason: reason, Destinations: []Destination{}}
	for _, list := range c.Lists() {
		*list.Names = []string{}
	}
	for _, part := range c.Parts() {
		*part = ComparePart{state, reason}
	}
	return c
}
