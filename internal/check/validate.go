package check

import (
	"cordon/internal/check/settings"
	"cordon/internal/report"
)

// Validate returns an InputError for the mistakes that need no fetch to find.
func (o Options) Validate() error {
	for _, kind := range o.FailOn {
		if _, err := settings.ParseKind(kind); err != nil {
			return badInput("--fail-on: %w", err)
		}
	}
	if o.NoCompare && o.WantsMixtures() {
		return badInput("--compare and --no-compare ask for opposite things; leave one out")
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
	case o.NoAudit && settings.FailsOn(o.FailOn, report.KindAdvisory, report.KindMalware):
		return "the audit", "--no-audit"
	case o.NoDecoys && settings.FailsOn(o.FailOn, report.KindDecoy):
		return "the decoys", "--no-decoys"
	case o.NoCompare && o.gatesOnComparison():
		return "the comparison", "--no-compare"
	case o.SkipsBase() && o.gatesOnComparison():
		return "the comparison", "--compare=false"
	}
	return "", ""
}

func (o Options) gatesOnComparison() bool {
	return settings.FailsOn(o.FailOn, report.KindNewNetwork, report.KindRemovedTests, report.KindFlaky, report.KindBrokenByChange)
}
