package check

import (
	"cordon/internal/check/job"
	"cordon/internal/check/settings"
	"cordon/internal/check/verdict"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// trust is how far the user vouches for a repository. The zero value is for a stranger's.
type trust struct {
	// settings lets its file choose every key, and not only commands and limits.
	settings bool
	access   job.Access
}

// trust follows from the request, and from where the base came from. A clone on this machine is the
// user's own project if a pull request is checked against it. Otherwise it may be a stranger's.
func (c *checker) trust() trust {
	named, base := c.Trusts(c.Target), c.repo.Base
	target := c.repo.BaseVouched && base != nil && base.ID != c.repo.Head.ID
	return trust{
		settings: named || target || c.file.Origin == report.FromFile,
		access: job.Access{
			Credentials: named || c.repo.BaseVouched,
			// The mirror would reach a private registry, which an upload under PublicOnly must not choose.
			Registries: named || target && !c.PublicOnly,
			PublicOnly: c.PublicOnly,
		},
	}
}

// obeyed returns what counts of a file's settings, and the keys that do not.
func (t trust) obeyed(file settings.Settings) (settings.Settings, []string) {
	if t.settings {
		return file, nil
	}
	return file.Untrusted()
}

// withheld says what a run went without, for want of trust.
func (c *checker) withheld(plan *job.Plan) verdict.Withheld {
	return verdict.Withheld{Keys: plan.WithheldKeys, Registries: plan.Recipe.Withheld, Flag: c.TrustFlag()}
}

// allWithheld names it for the whole check. The mirror's refusals have their own place in a report.
func (c *checker) allWithheld() (all verdict.Withheld) {
	for _, t := range c.tasks {
		all.Keys, all.Flag = plain.Union(all.Keys, t.WithheldKeys), c.TrustFlag()
		if t.plan != nil {
			all.Registries = plain.Union(all.Registries, t.plan.Recipe.Withheld)
		}
	}
	return all
}
