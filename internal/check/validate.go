package check

import "cordon/internal/check/settings"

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
	case o.Compare != nil && !*o.Compare && o.gatesOnComparison():
		return "the comparison", "--compare=false"
	}
	return "", ""
}

func (o Options) failsOn(kind string) bool { return settings.FailsOn(o.FailOn, kind) }

func (o Options) gatesOnComparison() bool {
	return o.failsOn(settings.FailOnNewNetwork) || o.failsOn(settings.FailOnRemovedTests)
}
