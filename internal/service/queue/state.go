package queue

import (
	"errors"
	"fmt"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/db"
)

// An event changes a check's status. The service and a worker cause the same ones.
type event string

const (
	// started begins an attempt.
	started event = "started"
	// yielded ends an attempt that was given back, which is no fault of its check.
	yielded event = "yielded"
	// lost ends an attempt whose service or worker is gone, which may be.
	lost event = "lost"
	// ended gives the check its outcome: a result, a cancel, or the reason why it is given up.
	ended event = "ended"
)

// transitions has every legal change of a check's status.
var transitions = map[api.CheckStatus]map[event]api.CheckStatus{
	api.CheckQueued:  {started: api.CheckRunning, ended: api.CheckDone},
	api.CheckRunning: {yielded: api.CheckQueued, lost: api.CheckQueued, ended: api.CheckDone},
	api.CheckDone:    {},
}

// maxAttempts bounds the lost attempts of a check, which may itself be what stops the service or the worker.
const maxAttempts = 3

var errOver = &api.Error{Code: api.Conflict, Message: "the check is done, or another attempt has it"}

// apply is the only place where a check's status changes. The database has the change first. Like the rest of this file, it needs mu.
func (q *Queue) apply(j *job, e event, columns string, values ...any) error {
	next, legal := transitions[j.status][e]
	if !legal {
		return errOver
	}
	if err := q.update(j.id, next, columns, values...); err != nil {
		return err
	}
	if j.status == api.CheckRunning {
		q.running--
	} else if next == api.CheckRunning {
		q.running++
	}
	j.status, j.attempt = next, attempt{}
	return nil
}

// start begins an attempt with an empty journal and no artifacts.
func (q *Queue) start(j *job, by attempt) error {
	if j.status == api.CheckQueued {
		if err := j.reset(); err != nil {
			return err
		}
	}
	err := q.apply(j, started, `attempts = attempts + 1, started_at = ?, worker = ?, lease = ?`, time.Now().UnixMilli(), by.worker, by.lease)
	if err == nil {
		j.attempt = by
		q.config.Log.Info("check started", "check", j.id, "worker", by.worker)
	}
	return err
}

// lose queues a running check again, or gives it up.
func (q *Queue) lose(j *job) error {
	switch {
	case j.secretsLost:
		return q.abandon(j, errSecretsLost)
	case j.losses+1 < maxAttempts:
		err := q.apply(j, lost, `lease = ''`)
		if err == nil {
			j.losses++
		}
		return err
	case j.lease == "":
		return q.abandon(j, fmt.Errorf("the service stopped %d times while it ran this check; see its log, and ask for the check again", maxAttempts))
	}
	return q.abandon(j, fmt.Errorf("%d workers were lost while they ran this check, the last being %s; see their logs, and ask for the check again", maxAttempts, j.worker))
}

var errSecretsLost = errors.New("the service restarted, and the check's token or env values were lost, since it never stores them; ask for the check again")

// abandon ends a check that will not be run again.
func (q *Queue) abandon(j *job, why error) error {
	return q.end(j, q.config.abandoned(j.request, why))
}

// end stores a check's outcome, and drops what only its run needed.
func (q *Queue) end(j *job, outcome api.Outcome) error {
	if err := q.keepForRerun(j); err != nil {
		return err
	}
	r, err := resultOf(outcome)
	if err != nil {
		return err
	}
	err = q.apply(j, ended, `finished_at = ?, head = coalesce(nullif(?, ''), head), verdict = ?, advice = ?, findings = ?, error_code = ?, error_message = ?, bytes = ?, result = ?`,
		time.Now().UnixMilli(), r.head, r.verdict, r.advice, db.JSON{Of: r.findings}, r.failure.Code, r.failure.Message, int64(len(r.document))+diskUse(string(j.dir)), r.document)
	if err != nil {
		return err
	}
	q.config.Log.Info("check done", "check", j.id, "verdict", r.verdict, "error", r.failure.Code)
	_ = j.events.close() // A report, or the answer to a worker's write, has said what was lost.
	q.waiting.remove(j)
	q.prune()
	delete(q.live, j.id)
	close(j.done)
	return nil
}
