package queue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/db"
)

// resume queues again what the last service left unfinished, and removes the files of no check.
func (q *Queue) resume() error {
	if err := os.MkdirAll(q.dir, 0o700); err != nil {
		return err
	}
	if err := moveChecks(q.config.Base.Store.CachedChecksFolder(), q.dir); err != nil {
		return fmt.Errorf("moving the checks' files out of the cache, to %s: %w", q.dir, err)
	}
	entries, err := os.ReadDir(q.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		err := q.exists(entry.Name())
		if api.Is(err, api.NotFound) {
			err = os.RemoveAll(q.path(entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	ids, err := db.Documents[string](context.Background(), q.db, `SELECT json_quote(id) FROM checks WHERE status IN ('queued', 'running') ORDER BY seq`)
	for _, id := range ids {
		err = errors.Join(err, q.resumeCheck(id))
	}
	q.prune()
	return err
}

func (q *Queue) resumeCheck(id string) error {
	j, unreadable := q.load(id)
	if j == nil {
		return unreadable
	}
	j.dir, j.done = Folder(q.path(id)), make(chan struct{})
	events, err := reopenJournal(j.dir)
	if err != nil {
		return err
	}
	q.live[id], j.events = j, events
	q.waiting.add(j)
	if j.status == api.CheckRunning {
		q.running++
	}
	switch {
	case unreadable != nil:
		return q.abandon(j, unreadable)
	case j.status == api.CheckQueued && j.secretsLost:
		return q.abandon(j, errSecretsLost)
	case j.status == api.CheckRunning && (j.lease == "" || q.config.Scheduler == nil): // A worker goes on while the service is away.
		return q.lose(j)
	}
	return nil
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
		if err := q.uploads.expire(time.Now()); err != nil {
			q.config.Log.Error("cannot remove an upload", "error", err)
		}
		q.Fleet.expire()
		q.dispatch()
		q.mu.Unlock()
	}
}

// prune removes a check's row before its files, which resume finds after a crash between the two.
// Only newer checks count towards the size, so that even a large one can be read once it is done.
func (q *Queue) prune() {
	for more := true; more; {
		ids, err := db.Documents[string](context.Background(), q.db, `DELETE FROM checks
			WHERE seq = (SELECT seq FROM checks WHERE finished_at IS NOT NULL AND NOT held ORDER BY finished_at, seq LIMIT 1)
			AND (finished_at < ? OR (SELECT number > ? OR size - bytes >= ? FROM kept_checks)) RETURNING json_quote(id)`,
			time.Now().Add(-q.config.KeepFor).UnixMilli(), q.config.Keep, q.config.KeepBytes)
		more = len(ids) > 0
		if more {
			q.remembered.Delete(ids[0])
			err = errors.Join(err, os.RemoveAll(q.path(ids[0])))
		}
		if err != nil {
			q.config.Log.Error("cannot remove old checks", "error", err)
		}
	}
}
