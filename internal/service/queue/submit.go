package queue

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"cordon/internal/api"
)

var checkID = regexp.MustCompile(`^chk_[a-z0-9]{8,60}$`)

// NewID makes an ID for Submit.
func NewID() string { return newID("chk_") }

// Submit queues a check under an ID that the caller has stored: NewID's, or "chk_" and 8 to 60 small
// letters and digits. If that check exists, it is returned as it is. The fetch gets its credential
// from Config.ReadToken, and the check is kept, whatever the limits, until Release.
//
// A full queue, which gives api.Full, still takes one check of a repository that has none in it.
func (q *Queue) Submit(id, repository string, req api.CreateCheck) (api.Check, error) {
	if !checkID.MatchString(id) {
		return api.Check{}, badField("id", "%.80q is not the ID of a check", id)
	}
	return q.add(&job{id: id, repository: repository, request: req, submitted: true, unattended: true}, true)
}

// Wait returns a check once it is done. It gives api.Unavailable if the service stops first.
func (q *Queue) Wait(ctx context.Context, id string) (api.Check, error) {
	if j := q.job(id); j != nil {
		select {
		case <-j.done:
		case <-q.stopping.Done():
			return api.Check{}, errStopping
		case <-ctx.Done():
			return api.Check{}, context.Cause(ctx)
		}
	}
	return q.Get(id)
}

// Release lets a submitted check be removed like any other. It may come before the check's end, twice, or for no check.
func (q *Queue) Release(id string) error {
	_, err := q.config.DB.Exec(`UPDATE checks SET held = 0 WHERE id = ?`, id)
	return err
}

// Rerun queues a new check of the same request.
func (q *Queue) Rerun(id string) (api.Check, error) {
	j := &job{id: NewID()}
	var stored []byte
	err := q.config.DB.QueryRow(`SELECT repository, submitted, request FROM checks WHERE id = ?`, id).Scan(&j.repository, &j.submitted, &stored)
	if err != nil {
		return api.Check{}, asNotFound(id, err)
	} else if len(stored) > 0 {
		err = j.restore(stored)
	}
	if err != nil {
		return api.Check{}, err
	} else if len(stored) == 0 || j.request.Upload != "" {
		return api.Check{}, api.Errorf(api.Conflict, "check %s cannot be run again, since the service keeps no token, env value or upload, nor an older version's requests; ask for it anew", id)
	}
	return q.add(j, false)
}

// readToken is empty unless the check was submitted. An *api.Error is final.
func (q *Queue) readToken(ctx context.Context, j *job) (token string, err error) {
	if j.submitted && q.config.ReadToken != nil {
		if token, err = q.config.ReadToken(ctx, j.request.Target); err != nil {
			return "", fmt.Errorf("getting a credential for the fetch: %w", err)
		}
	}
	return token, nil
}

// awaitToken waits out a forge that is down.
func (q *Queue) awaitToken(ctx context.Context, j *job) (string, error) {
	for pause := time.Second; ; pause = min(2*pause, 30*time.Second) {
		token, err := q.readToken(ctx, j)
		if _, final := errors.AsType[*api.Error](err); err == nil || final {
			return token, err
		}
		q.config.Log.Warn("a check waits", "check", j.id, "error", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}
