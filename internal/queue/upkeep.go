package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/source"
)

// maxAttempts bounds the runs of a check, which may itself be what stops the service.
const maxAttempts = 3

// resume queues again what the last service left unfinished, and removes the files of no check.
func (q *Queue) resume() error {
	if err := os.MkdirAll(q.dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(q.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err = q.exists(entry.Name()); api.Is(err, api.NotFound) {
			err = os.RemoveAll(q.path(entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	ids, err := q.ids(`UPDATE checks SET status = 'queued' WHERE status = 'running';
		SELECT id FROM checks WHERE status = 'queued' ORDER BY seq`)
	for _, id := range ids {
		err = errors.Join(err, q.resumeCheck(id))
	}
	q.prune()
	return err
}

func (q *Queue) resumeCheck(id string) error {
	var isPlan bool
	var stored []byte
	j := &job{id: id}
	s, err := scanSummary(q.config.DB.QueryRow(`SELECT `+summaryColumns+`, is_plan, request, repository, submitted FROM checks WHERE id = ?`, id), &isPlan, &stored, &j.repository, &j.submitted)
	if err != nil {
		return err
	}
	var why error
	switch {
	case len(stored) == 0:
		why = errors.New("the service restarted, and the check's token or env values were lost, since it never stores them; ask for the check again")
	case s.Attempts >= maxAttempts:
		why = fmt.Errorf("the service stopped %d times while it ran this check; see its log, and ask for the check again", s.Attempts)
	default:
		if why = json.Unmarshal(stored, &j.request); why == nil {
			q.enqueue(j)
			return q.prepare(j)
		}
	}
	if isPlan {
		return q.settle(id, outcome{err: &api.Error{Code: api.Unavailable, Message: why.Error()}})
	}
	return q.settle(id, outcome{report: check.Abandoned(q.config.Base.Engine, source.Request{Target: s.Target, PR: s.PR}, why)})
}

func (q *Queue) keepTidy() {
	for tick := time.Tick(time.Minute); ; {
		select {
		case <-q.stopping.Done():
			return
		case <-tick:
		}
		q.prune()
		q.mu.Lock()
		q.expireUploads(time.Now())
		q.dispatch()
		q.mu.Unlock()
	}
}

// prune removes a check's row before its files, which resume finds after a crash between the two.
// Only newer checks count towards the size, so that even a large one can be read once it is done.
func (q *Queue) prune() {
	for more := true; more; {
		ids, err := q.ids(`DELETE FROM checks
			WHERE seq = (SELECT seq FROM checks WHERE finished_at IS NOT NULL AND NOT held ORDER BY finished_at, seq LIMIT 1)
			AND (finished_at < ? OR (SELECT number > ? OR size - bytes >= ? FROM kept_checks)) RETURNING id`,
			time.Now().Add(-q.config.KeepFor).UnixMilli(), q.config.Keep, q.config.KeepBytes)
		if more = len(ids) > 0; more {
			err = errors.Join(err, os.RemoveAll(q.path(ids[0])))
		}
		if err != nil {
			q.config.Log.Error("cannot remove old checks", "error", err)
		}
	}
}
