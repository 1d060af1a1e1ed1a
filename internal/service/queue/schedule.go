package queue

import (
	"context"
	"errors"
	"time"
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
func (q *Queue) feed() {
	again := time.NewTimer(retell)
	for pause := time.Duration(0); ; {
		if err := q.tellAll(); err == nil {
			pause = 0
		} else if q.stopping.Err() == nil {
			q.config.Log.Warn("cannot reach Temporal; checks wait", "error", err)
			pause = min(2*pause+100*time.Millisecond, 5*time.Second)
		}
		var news <-chan struct{}
		var retry <-chan time.Time
		if pause == 0 {
			news = q.news
		} else {
			retry = time.After(pause)
		}
		select {
		case <-news:
		case <-retry:
		case <-again.C:
			again.Reset(q.forget())
		case <-q.stopping.Done():
			return
		}
	}
}

const retell = 10 * time.Second

// forget has every check told again, and says when to do so next: never at more than ten checks a second.
func (q *Queue) forget() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.next() == nil {
		for _, j := range q.live {
			q.waiting.add(j)
		}
	}
	return max(retell, time.Duration(len(q.live))*100*time.Millisecond)
}

func (q *Queue) tellAll() (err error) {
	for more := true; more && err == nil; {
		more, err = q.tellOne()
	}
	return err
}

func (q *Queue) tellOne() (told bool, err error) {
	ctx, cancel := context.WithTimeout(q.stopping, 10*time.Second)
	defer cancel()
	q.mu.Lock()
	j, canceled := q.waiting.next(), q.canceled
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
	switch ended := errors.Is(err, ErrEnded); {
	case ended && q.live[j.id] != nil:
		err = q.end(j, q.abandoned(j, err))
	case ended:
		err = nil
	case err != nil:
	case len(canceled) > 0:
		q.canceled = q.canceled[1:]
	case q.waiting.next() == j:
		q.waiting.advance()
	}
	return true, err
}
