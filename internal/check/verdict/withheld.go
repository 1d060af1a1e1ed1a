package verdict

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/report"
)

// Withheld is what a repository asked for and did not get, because nobody vouches for it.
type Withheld struct {
	// Keys are those of its settings, and Registries describes those that its files name.
	Keys, Registries []string
	// Flag is the one that would trust it.
	Flag string
}

// All lists it for a report.
func (w Withheld) All() []string { return slices.Concat(w.Keys, w.Registries) }

// String is a clause, or is empty if nothing was withheld.
func (w Withheld) String() string {
	if len(w.All()) == 0 {
		return ""
	}
	return fmt.Sprintf("cordon did not obey this repository's choice of %s; if you vouch for it, pass %s", strings.Join(w.All(), ", "), w.Flag)
}

// lacked reports whether a failure may be for want of something that was withheld.
func (r Run) lacked(stage *report.Stage) bool {
	has := func(key string) bool { return slices.Contains(r.Withheld.Keys, key) }
	return has("image") ||
		has("allow") && r.refused(report.Install) != "" ||
		has("allow_build") && r.refused(report.Build) != "" ||
		len(r.Withheld.Registries) > 0 && stage.Name == report.Install
}

// explain names the flag in the reason of an outcome that it might change.
func (w Withheld) explain(o Outcome) Outcome {
	if clause := w.String(); clause != "" && o.Verdict == report.Inconclusive && !o.Doubt {
		o.Reason += "; " + clause
	}
	return o
}
