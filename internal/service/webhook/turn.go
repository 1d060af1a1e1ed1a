package webhook

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/service/queue"
)

const (
	// maxDoubts bounds the further looks at a request that is not as its last event said: the API may lag behind the event.
	maxDoubts = 3
	// maxRetries bounds the further checks of a head that cannot be fetched although the forge's API answers.
	maxRetries = 5
	// keepHeads is how many earlier heads are remembered, for a push back to one.
	keepHeads = 20
)

// A turn takes one request as far as it can go without waiting.
type turn struct {
	*Hooks
	pull
	ref    forge.Ref
	target string
	// began decides what is due in this turn, so that nothing falls between it and the next.
	began time.Time
}

func (t *turn) take() (failed error) {
	before := t.current()
	if t.Events != t.events || !t.LookAt.IsZero() && !t.LookAt.After(t.began) {
		if err := t.look(); err != nil {
			return fmt.Errorf("asking where it points: %w", err)
		}
	}
	if now := t.current(); now != nil && t.Shadows != t.shadows {
		now.Pending, now.Final, now.Done, now.Unsure = false, false, false, true
	}
	t.Shadows = t.shadows
	// From here on a crash finds the IDs of the checks that may be queued.
	if err := t.save(); err != nil {
		return err
	}
	if before != nil && before.Dropped != "" && before.Done {
		_, failed = t.yield(before.Commit, anyPull) // Its result may have kept another request's from showing.
	}
	for _, one := range t.Heads {
		if !one.Done {
			failed = errors.Join(failed, t.advance(one))
		}
	}
	return failed
}

// thread reaches the request with a token that can write, and that never leaves this process.
func (t *turn) thread() (forge.Thread, error) {
	settings, err := t.settingsFor(t.ref, t.project)
	return settings.Thread(t.ref, true), err
}

func (h *Hooks) settingsFor(ref forge.Ref, project string) (_ forge.Settings, err error) {
	settings := h.config.Publish.Forge
	if h.config.App != nil && ref.Kind == forge.GitHub {
		settings.GitHubToken, err = h.config.App.Token(h.stopping, project, forge.Publish)
	}
	return settings, err
}

// look makes the heads agree with the forge.
func (t *turn) look() error {
	thread, err := t.thread()
	if err != nil {
		return err
	}
	truth, err := thread.Pull(t.stopping)
	if err != nil {
		return err
	}
	if t.Events != t.events {
		t.Events, t.Doubts, t.Refusals = t.events, 0, 0
	}
	t.LookAt = time.Time{}
	if (truth.Closed != t.saidClosed || !truth.Closed && truth.Head != t.saidHead) && t.Doubts < maxDoubts {
		t.LookAt = t.after(2 << (2 * t.Doubts))
		t.Doubts++
	}
	matches := func(one *head) bool { return one.Commit == truth.Head && one.Branch == truth.Branch }
	switch now := t.current(); {
	case now == nil:
	case truth.Closed:
		now.Dropped = "the request was closed"
	case matches(now):
		return nil
	default:
		now.Dropped = "a newer head took its place"
	}
	if truth.Closed {
		return nil
	}
	next := &head{Commit: truth.Head, Branch: truth.Branch, Check: queue.NewID()}
	if i := slices.IndexFunc(t.Heads, func(one *head) bool { return matches(one) && one.Judged }); i >= 0 {
		// It has its result, and the forge may still show it.
		next.Check, next.Unsure = t.Heads[i].Check, true
		t.Heads = slices.Delete(t.Heads, i, i+1)
	}
	spare := len(t.Heads) - keepHeads
	t.Heads = append(slices.DeleteFunc(t.Heads, func(one *head) bool { spare--; return spare >= 0 && one.Done }), next)
	return nil
}

func (t *turn) after(beats int) time.Time {
	return time.Now().Add(time.Duration(beats) * t.config.beat)
}

// advance takes a head from its check to its published result.
func (t *turn) advance(one *head) error {
	if !one.Final || !one.Comment {
		if one.Dropped == "" && one.NotBefore.After(t.began) {
			return nil
		}
		c, err := t.checkOf(one)
		switch {
		case api.Is(err, api.Full):
			return errors.Join(err, t.announce(one))
		case err != nil:
			return err
		case c.Status != api.CheckDone:
			t.wakeAfter(watch{one.Check, one.Dropped != ""})
			return t.announce(one)
		case unfetched(c) && one.Retries < maxRetries && one.Dropped == "" && !one.Final:
			return t.retry(one)
		}
		if err := t.conclude(one, c); err != nil || !one.Comment {
			return err
		}
		// Once it is released the check may go, so nothing may need it after a crash.
		if err := t.save(); err != nil {
			return err
		}
	}
	err := t.config.Checks.Release(one.Check)
	one.Done = err == nil
	return err
}

// checkOf queues a head's check if need be. One that will never run comes back as done.
func (t *turn) checkOf(one *head) (api.Check, error) {
	c, err := t.config.Checks.Get(one.Check)
	if !api.Is(err, api.NotFound) {
		return c, err
	}
	failure := &api.Error{Code: api.Canceled}
	if one.Dropped == "" {
		req := t.config.Check
		req.Target, req.Head, req.Base = t.target, one.Commit, "refs/heads/"+one.Branch
		req.Trust = []string{t.config.Publish.Forge.CloneURL(t.ref)} // To list a repository is to vouch for it.
		c, err = t.config.Checks.Submit(one.Check, t.target, req)
		if !api.Is(err, api.Invalid) {
			return c, err
		}
		failure = api.AsError(err)
	}
	return api.Check{CheckSummary: api.CheckSummary{Status: api.CheckDone, Error: failure}}, nil
}

// unfetched reports whether a check failed to get its commit, for a cause that may pass.
func unfetched(c api.Check) bool {
	if c.Report != nil {
		// One that the queue gave up has no head either, and may be what stops the service or its workers.
		givenUp := slices.ContainsFunc(c.Report.Stages, func(s report.Stage) bool { return s.Name == report.Fetch && s.Status == report.StageSkipped })
		return c.Report.Verdict == report.Inconclusive && c.Report.Source.Head == "" && !givenUp
	}
	return api.Is(c.Error, api.Invalid) && source.MayLag(c.Error.Message)
}

// retry waits for a look that succeeds, so that no outage, however long, uses the tries up.
func (t *turn) retry(one *head) error {
	if err := t.config.Checks.Release(one.Check); err != nil {
		return err
	}
	t.count("cordon_hook_retries_total", t.ref.Kind, "unfetched")
	one.Check, one.NotBefore = queue.NewID(), t.after(2<<(2*one.Retries))
	one.Retries++
	t.LookAt = one.NotBefore
	return nil
}
