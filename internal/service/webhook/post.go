package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/report/publish"
)

// to links a head's statuses to the page of its check.
func (t *turn) to(one *head) publish.Options {
	o := t.config.Publish
	if o.Link != "" {
		o.Link = strings.TrimRight(o.Link, "/") + "/#/checks/" + one.Check
	}
	return o
}

// announce sets the pending status.
func (t *turn) announce(one *head) error {
	if one.Pending || one.Final || one.Dropped != "" {
		return nil
	}
	err := t.setStatus(one, t.to(one).Saying("pending", "Checking in a sandbox"))
	one.Pending = err == nil
	return err
}

// conclude publishes a check that is done. A failure of the status does not stop the comment, nor the other way round.
func (t *turn) conclude(one *head, c api.Check) (failed error) {
	r := t.reportOf(one, c)
	if !one.Final {
		failed = t.finalStatus(one, r)
		one.Final = failed == nil
		one.Judged = one.Final && r != nil && r.Verdict != report.Inconclusive
	}
	one.Comment = one.Comment || r == nil || one.Dropped != ""
	if one.Comment || forge.RateLimit(failed) > 0 {
		return failed
	}
	thread, err := t.thread()
	if err == nil {
		_, err = t.to(one).KeepComment(t.stopping, thread, r)
	}
	if errors.Is(err, publish.ErrLate) {
		t.LookAt = t.after(1) // The event of the newer head may never come.
		return failed
	} else if err != nil {
		return errors.Join(failed, fmt.Errorf("commenting: %w", err))
	}
	one.Comment = true
	t.count("cordon_hook_published_total", t.ref.Kind, "comment")
	return failed
}

// reportOf is nil for a check that was canceled, or was given up before its last try.
func (t *turn) reportOf(one *head, c api.Check) *report.Report {
	var r report.Report
	switch {
	case one.Dropped != "" && unfetched(c) && one.Retries < maxRetries, c.Report == nil && api.Is(c.Error, api.Canceled):
		return nil
	case c.Report == nil:
		r = *check.Abandoned(t.config.Engine, source.Request{}, c.Error)
	default:
		r = *c.Report
	}
	r.Source.Repo, r.Source.PR, r.Source.Head = t.project, t.number, cmp.Or(r.Source.Head, one.Commit)
	return &r
}

func (t *turn) finalStatus(one *head, r *report.Report) error {
	// A status belongs to a commit, so that of a head which was dropped must not hide that of one which is wanted.
	if one.Dropped != "" {
		later := t.Heads[slices.Index(t.Heads, one)+1:]
		if slices.ContainsFunc(later, func(other *head) bool { return other.Commit == one.Commit }) {
			return nil
		} else if shared, err := t.yield(one.Commit, anyPull); shared || err != nil {
			return err
		}
	}
	if r == nil {
		return t.setStatus(one, t.to(one).Saying("canceled", "Canceled: "+cmp.Or(one.Dropped, "someone stopped the check")))
	}
	if r.Verdict == report.Passed {
		if objects, err := t.yieldToStricter(one); objects || err != nil {
			return err
		}
	}
	return t.setStatus(one, t.to(one).StatusOf(r))
}

// yieldToStricter leaves the commit's status to a request that offers it to another branch, and has not passed.
// Otherwise anyone could turn a failure green, by offering the same commit to a branch whose settings ask less.
func (t *turn) yieldToStricter(one *head) (bool, error) {
	others, err := t.sharing(one.Commit)
	for _, other := range others {
		if other.Head.Branch == one.Branch {
			continue
		}
		c, err := t.config.Checks.Get(other.Head.Check)
		if err != nil && !api.Is(err, api.NotFound) {
			return false, err
		} else if c.Report == nil || c.Report.Verdict != report.Passed {
			return t.yield(one.Commit, other.ID)
		}
	}
	return false, err
}

// setStatus records that it is about to post. If an earlier try may have arrived, it looks first.
func (t *turn) setStatus(one *head, status forge.Status) error {
	thread, err := t.thread()
	there := false
	if err == nil && one.Unsure {
		there, err = thread.HasStatus(t.stopping, one.Commit, status)
	} else if err == nil {
		one.Unsure = true
		err = t.save()
	}
	if err == nil && !there {
		err = thread.SetStatus(t.stopping, one.Commit, status)
		if err == nil {
			t.count("cordon_hook_published_total", t.ref.Kind, status.State)
			t.config.Log.Info("status set", "pull", t.target, "head", one.Commit, "check", one.Check, "state", status.State)
		}
	}
	if err != nil {
		return fmt.Errorf("setting the status of %.12s: %w", one.Commit, err)
	}
	one.Unsure = false
	return nil
}
