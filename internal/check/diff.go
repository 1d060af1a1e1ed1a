package check

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"cordon/internal/check/compare"
	"cordon/internal/check/job"
	"cordon/internal/check/source"
	"cordon/internal/check/verdict"
)

// diff is how the head's files differ from the base's. It is read once, when first needed.
type diff struct {
	// earlier is the commit without the pull request. It is nil, and err says why, if there is none.
	earlier *source.Commit
	err     error
	changes []source.Change
	// behind counts the base's commits that the head lacks, if that is known.
	behind int
}

func (c *checker) readDiff(ctx context.Context) (d diff) {
	if c.repo.Base == nil {
		return diff{err: errors.New("there is none; name one with --base")}
	}
	ctx, cancel := source.WithTimeout(ctx, c.sharedSettings().StageTime())
	defer cancel()
	d.earlier, d.err = c.before(ctx)
	if d.err != nil {
		return diff{err: d.err}
	}
	if d.earlier != nil && d.earlier != c.repo.Base {
		d.behind = c.repo.Behind(ctx)
	}
	// A head that shares no history with the base does not escape the comparison by that.
	d.earlier = cmp.Or(d.earlier, c.repo.Base)
	d.changes = c.commit.ChangesSince(d.earlier)
	return d
}

// alone reports whether there is no pull request, because the base has the head already or there is no base.
func (c *checker) alone() bool {
	earlier := c.diff().earlier
	return c.repo.Base == nil || earlier != nil && earlier.ID == c.repo.Head.ID
}

// changesOf sorts the changes for one job.
func (d diff) changesOf(plan *job.Plan) compare.Changes {
	return compare.Sort(d.changes, d.earlier.Files(), plan.Settings.Workdir)
}

// forJob says what the changes mean for one job.
func (d diff) forJob(ctx context.Context, plan *job.Plan) (found verdict.Diff) {
	if len(d.changes) == 0 {
		return found
	}
	changes := d.changesOf(plan)
	found.Untested = changes.Untested()
	found.EditsTests = slices.ContainsFunc(changes.Tests, func(change source.Change) bool { return !change.Added })
	for _, file := range changes.Configs() {
		found.Setup = append(found.Setup, verdict.Setup{Name: file, File: file})
	}
	manifest := ""
	if e := plan.Recipe.Ecosystem; e != nil && plan.Settings.Test == nil {
		manifest = e.Marker(plan.Commit, plan.Settings.Workdir)
	}
	// What cannot be compared counts as changed.
	if differs, err := plan.TestChanged(ctx, d.earlier); differs || err != nil {
		found.Setup = append(found.Setup, verdict.Setup{Name: "the test script", File: manifest})
	}
	if reconfigured := plan.Recipe.Test.Reconfigured; reconfigured != nil {
		for _, key := range reconfigured(ctx, d.earlier) {
			found.Setup = append(found.Setup, verdict.Setup{Name: key, File: manifest})
		}
	}
	return found
}
