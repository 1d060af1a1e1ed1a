package check

import (
	"context"
	"slices"

	"cordon/internal/check/job"
	"cordon/internal/check/source"
)

// addUnlisted waits for the jobs, adds what they downloaded beyond their
// inventories, and reports whether there was any.
func (a *auditor) addUnlisted(ctx context.Context) (added bool) {
	for _, t := range a.tasks {
		for open := true; open; {
			_, open = <-t.served
		}
		p, ran := a.projectOf[t], t.runs.Head.Result
		if p == nil || ran == nil || len(ran.Downloads) == 0 {
			continue
		}
		if more := t.plan.Unlisted(p.head.Dependencies, ran.Downloads); len(more) > 0 {
			added, p.head.Dependencies = true, slices.Concat(p.head.Dependencies, more)
			if a.baseInstallsAlike(ctx, t.plan) {
				p.base.Dependencies = slices.Concat(p.base.Dependencies, more)
			}
		}
	}
	return added
}

// baseInstallsAlike reports whether the pull request changes nothing that could cause a download.
func (a *auditor) baseInstallsAlike(ctx context.Context, head *job.Plan) bool {
	ctx, cancel := source.WithTimeout(ctx, head.Settings.StageTime())
	defer cancel()
	before, err := a.before(ctx)
	if err != nil || before == nil {
		return false
	} else if before == a.commit {
		return true
	}
	base, err := head.Plan(ctx, before, a.repo.Base)
	return err == nil && len(head.Settings.AllowBuild) == 0 && head.InstallsAlike(ctx, base)
}
