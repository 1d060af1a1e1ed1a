package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/check/settings"
	"cordon/internal/report"
)

// Validate returns an InputError for the mistakes that need no fetch to find.
func (o Options) Validate() error {
	for _, kind := range o.FailOn {
		if err := settings.CheckFailOn(kind); err != nil {
			return badInput("--fail-on: %w", err)
		}
	}
	if needs, flag := o.blinded(); flag != "" {
		return badInput("--fail-on needs %s; leave out %s", needs, flag)
	}
	if err := o.Audit.Validate(); err != nil && !o.NoAudit {
		return InputError{err}
	}
	return nil
}

// blinded names what a gate needs and the flag that switches it off, if there is such a flag.
func (o Options) blinded() (needs, flag string) {
	switch {
	case o.NoAudit && o.failsOn(settings.FailOnAdvisory):
		return "the audit", "--no-audit"
	case o.NoDecoys && o.failsOn(settings.FailOnDecoy):
		return "the decoys", "--no-decoys"
	case o.Settings.Compare != nil && !*o.Settings.Compare && o.gatesOnComparison():
		return "the comparison", "--compare=false"
	}
	return "", ""
}

func (o Options) failsOn(kind string) bool {
	return slices.ContainsFunc(o.FailOn, func(given string) bool { return settings.KindOfFinding(given) == kind })
}

func (o Options) gatesOnComparison() bool {
	return o.failsOn(settings.FailOnNewNetwork) || o.failsOn(settings.FailOnRemovedTests)
}

// gate lets the findings that FailOn names overrule an outcome, but for advisories.
func (r *run) gate(outcome error) error {
	if r.failsOn(settings.FailOnDecoy) {
		outcome = r.failOnDecoy(outcome)
	}
	if c := r.report.Compare; c != nil && r.failsOn(settings.FailOnNewNetwork) {
		outcome = r.overrule(outcome, "this pull request tries a destination that its base does not", c.NewDestinations,
			"cordon could not tell whether this pull request tries a new destination", doubts(c.Network))
	}
	if c := r.report.Compare; c != nil && r.failsOn(settings.FailOnRemovedTests) {
		outcome = r.overrule(outcome, "this pull request removes or skips a test", slices.Concat(c.Removed, c.NewlySkipped),
			"cordon could not tell whether this pull request removes a test", doubts(c.Tests))
	}
	return outcome
}

func doubts(part report.ComparePart) []string {
	if part.State == report.Told || part.State == report.NotNeeded {
		return nil
	}
	return []string{part.Reason}
}

func (r *run) failOnDecoy(outcome error) error {
	var found, unseen []string
	for _, d := range r.report.Decoys {
		found = union(found, []string{d.Path})
	}
	if watch := r.report.DecoyWatch; watch.State != report.WatchFull {
		unseen = []string{cmp.Or(watch.Reason, "they were not watched")}
	} else if watch.Dropped > 0 {
		unseen = []string{fmt.Sprintf("%d events were dropped", watch.Dropped)}
	}
	return r.overrule(outcome, "something went for a decoy credential", found, "cordon could not see all that touched the decoys", unseen)
}

func (r *run) failOnAdvisory(outcome error, gaps []string) error {
	var found, unseen []string
	for _, d := range r.report.Dependencies {
		if d.Introduced() && len(d.Advisories) > 0 {
			found = append(found, fmt.Sprintf("%s@%s (%s)", d.Name, d.Version, d.Advisories[0].ID))
		} else if d.Introduced() && d.Lookup != report.LookupOK {
			unseen = append(unseen, fmt.Sprintf("%s@%s: %s", d.Name, d.Version, d.LookupReason))
		}
	}
	return r.overrule(outcome, "this pull request brings in an advisory", found,
		"cordon could not look up all that this pull request brings in", slices.Concat(gaps, unseen))
}

// overrule applies one gate. A finding is certain whatever else is unknown, but it does
// not hide a failure or a doubt about the isolation. What the gate could not see never passes.
func (r *run) overrule(outcome error, finding string, found []string, doubt string, unseen []string) error {
	_, bad := errors.AsType[InputError](outcome)
	doubted := r.report.Canary.Found || isBreach(outcome) || slices.ContainsFunc(r.report.Stages, func(s report.Stage) bool {
		return s.Proof != nil && s.Proof.State != report.Filtered
	})
	switch {
	case bad || doubted:
	case len(found) > 0:
		reasons := []string{finding + " (--fail-on): " + listed(found)}
		if outcome != nil {
			reasons = append(reasons, outcome.Error())
		}
		return blamef("%s", strings.Join(reasons, "; also, "))
	case len(unseen) > 0:
		return cmp.Or(outcome, fmt.Errorf("%s (--fail-on): %s", doubt, listed(unseen)))
	}
	return outcome
}
