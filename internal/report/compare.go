package report

// Compare is how the head differs from its base in behaviour. Test names are claimed by the code that ran.
type Compare struct {
	NewlyFailing    []string `json:"newly_failing"`
	AlreadyFailing  []string `json:"already_failing"`
	Fixed           []string `json:"fixed"`
	Added           []string `json:"added"`
	Removed         []string `json:"removed"`
	NewlySkipped    []string `json:"newly_skipped"`
	FailOnBase      []string `json:"fail_on_base"`
	BrokenByChange  []string `json:"broken_by_change"`
	NewDestinations []string `json:"new_destinations"`
}
