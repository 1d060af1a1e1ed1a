package queue

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"cordon/internal/api"
)

// maxAttempts bounds the runs of a check, which may itself be what stops the service or the worker.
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
	// A worker goes on while the service is away.
	if _, err := q.config.DB.Exec(`UPDATE checks SET status = 'queued', lease = '' WHERE status = 'running' AND (lease = '' OR ?)`, q.config.Scheduler == nil); err != nil {
		return err
	}
	ids, err := q.ids(`SELECT id FROM checks WHERE status IN ('queued', 'running') ORDER BY seq`)
	for _, id := range ids {
		err = errors.Join(err, q.resumeCheck(id))
	}
	q.prune()
	return err
}

var errSecretsLost = errors.New("the service restarted, and the check's token or env values were lost, since it never stores them; ask for the check again")

func (q *Queue) resumeCheck(id string) error {
	var stored []byte
	j := &job{id: id}
	s, err := scanSummary(q.config.DB.QueryRow(`SELECT `+summaryColumns+`, is_plan, request, repository, submitted, lease FROM checks WHERE id = ?`, id),
		&j.request.Plan, &stored, &j.repository, &j.submitted, &j.lease)
	if err != nil {
		return err
	}
	j.request.Target, j.request.PR, j.secretsLost = s.Target, s.PR, len(stored) == 0
	j.repository = cmp.Or(j.repository, repositoryOf(s.Target))
	var why error
	switch {
	case j.secretsLost && j.lease == "":
		why = errSecretsLost
	case j.secretsLost:
	case s.Attempts >= maxAttempts && q.config.Scheduler == nil:
		why = fmt.Errorf("the service stopped %d times while it ran this check; see its log, and ask for the check again", s.Attempts)
	default:
		why = j.restore(stored)
	}
	if why != nil {
		return q.settle(id, q.abandoned(j, why))
	} else if q.enqueue(j); j.lease == "" {
		return q.prepare(j)
	}
	q.running++
	j.worker = s.Worker
	j.events, err = reopenJournal(Folder(q.path(id)))
	return err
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
		q.expireWorkers()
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
