package queue

import (
	"context"
	"errors"
	"time"

	"cordon/internal/host/retry"
)

// Scheduler hands checks to workers, and hands a check to another if its worker dies. It is told only names.
type Scheduler interface {
	// Schedule does nothing if the check is scheduled already. It gives ErrEnded if it is through with the check.
	Schedule(ctx context.Context, id, repository string) error
	// Cancel does nothing if the check is not scheduled.
	Cancel(ctx context.Context, id string) error
}

// ErrEnded is why a check that is not done will not be run.
var ErrEnded = errors.New("the check's workflow ended with no result: it was stopped in Temporal, or taken by a worker of another service that has the same --temporal-queue")

// feed tells the scheduler of each check, however long that takes. The database is the record, so feed
// tells it again from time to time, which brings back the checks that a scheduler has lost.
func (f *Fleet) feed() {
	pauses := retry.Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second, Notify: func(err error) {
		f.q.config.Log.Warn("cannot reach Temporal; checks wait", "error", err)
	}}
	for again := time.NewTimer(retell); pauses.Do(f.q.stopping, f.tellAll) == nil; {
		select {
		case <-f.news:
		case <-again.C:
			again.Reset(f.forget())
		case <-f.q.stopping.Done():
			return
		}
	}
}

func (f *Fleet) wake() {
	select {
	case f.news <- struct{}{}:
	default:
	}
}

// maxCanceled bounds the cancels that wait for a scheduler which is down.
const maxCanceled = 10_000

// cancel needs mu. Should the word be lost, the worker finds the check done, at its start or its next report.
func (f *Fleet) cancel(id string) {
	if f.q.config.Scheduler != nil && len(f.canceled) < maxCanceled {
		f.canceled = append(f.canceled, id)
		f.wake()
	}
}

const retell = 10 * time.Second

// forget has every check told again, and says when to do so next: never at more than ten checks a second.
func (f *Fleet) forget() time.Duration {
	q := f.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.next() == nil {
		for _, j := range q.live {
			q.waiting.add(j)
		}
	}
	return max(retell, time.Duration(len(q.live))*100*time.Millisecond)
}

func (f *Fleet) tellAll() (err error) {
	for more := true; more && err == nil; {
		more, err = f.tellOne()
	}
	return err
}

func (f *Fleet) tellOne() (told bool, err error) {
	q := f.q
	ctx, cancel := context.WithTimeout(q.stopping, 10*time.Second)
	defer cancel()
	q.mu.Lock()
	j, canceled := q.waiting.next(), f.canceled
	q.mu.Unlock()
	switch {
	case len(canceled) > 0:
		err = q.config.Scheduler.Cancel(ctx, canceled[0])
	case j != nil:
		err = q.config.Scheduler.Schedule(ctx, j.id, j.repository)
	default:
		return false, nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch over := errors.Is(err, ErrEnded); {
	case over && q.live[j.id] != nil:
		err = q.abandon(j, err)
	case over:
		err = nil
	case err != nil:
	case len(canceled) > 0:
		f.canceled = f.canceled[1:]
	case q.waiting.next() == j:
		q.waiting.advance()
	}
	return true, err
}
