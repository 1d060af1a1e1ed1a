package settings

import (
	"fmt"
	"slices"
	"strings"
)

// Key is one setting, by its name in the file.
type Key = Option[Settings]

// Keys lists every setting that is a flag too, which services and jobs are not.
var Keys = OptionsOf[Settings](nil)

// The kinds of finding that can fail a check.
const (
	FailOnAdvisory     = "advisory"
	FailOnDecoy        = "decoy"
	FailOnNewNetwork   = "new-network"
	FailOnRemovedTests = "removed-tests"
)

// KindOfFinding returns a kind's normal spelling.
func KindOfFinding(written string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(written)), "_", "-")
}

// CheckFailOn refuses a kind of finding that cordon does not know.
func CheckFailOn(kind string) error {
	kinds := []string{FailOnAdvisory, FailOnDecoy, FailOnNewNetwork, FailOnRemovedTests}
	if !slices.Contains(kinds, KindOfFinding(kind)) {
		return fmt.Errorf("%.60q is no kind of finding; the kinds are %s", kind, strings.Join(kinds, ", "))
	}
	return nil
}
