// Package queue runs checks as jobs that outlive their requests, and the service
// itself. It trusts a caller as the command line trusts its user, and an upload
// as little as a pull request. It keeps secrets in memory only.
package queue

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/engine"
	"cordon/internal/forge"
	"cordon/internal/sandbox"
)

// Limits bound a queue's work, and what it keeps.
type Limits struct {
	// Running checks run at once, and Waiting more may be queued.
	Running, Waiting int
	// A check that is done is removed at KeepFor, or once Keep newer ones or KeepBytes of them are there.
	KeepFor   time.Duration
	Keep      int
	KeepBytes int64
	// UploadBytes bounds one upload.
	UploadBytes int64
}

// Config describes a queue.
type Config struct {
	Limits
	DB *sql.DB
	// Base has the parts that every check runs on, and the service's own credentials and settings.
	Base check.Options
	// Engines are those that a request may name. The first is that of Base.
	Engines engine.Set
	Lend    Lend
	Log     *slog.Logger
}

// Lend lists a check's sandbox, tells listed its ID, and returns once it is no longer in use.
type Lend func(ctx context.Context, checkID string, box *sandbox.Sandbox, command sandbox.Command, listed func(id string)) error

// Queue holds the checks of one service. No two may be open on one database.
type Queue struct {
	config Config
	dir    string
	// execute is replaced by tests of the queue alone.
	execute func(ctx context.Context, j *job) outcome

	stopping context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	// mu guards these, and every change of a check's status.
	mu      sync.Mutex
	live    map[string]*job
	running int
	uploads map[string]time.Time
}

// job is a check that is not done.
type job struct {
	id      string
	request api.CreateCheck
	events  *journal
	// cancel is nil until it runs.
	cancel context.CancelCauseFunc
	done   chan struct{}
}

var errCanceled = &api.Error{Code: api.Canceled, Message: "the check was canceled"}

// Open takes up the checks that the last service left, and starts running them.
func Open(config Config) (*Queue, error) {
	q := newQueue(config)
	return q, q.start()
}

func newQueue(config Config) *Queue {
	q := &Queue{config: config, dir: filepath.Join(config.Base.Store.Home(), "checks-v1"), live: map[string]*job{}, uploads: map[string]time.Time{}}
	q.stopping, q.stop = context.WithCancel(context.Background())
	q.execute = q.runCheck
	return q
}

func (q *Queue) start() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.resume(); err != nil {
		q.stop()
		return fmt.Errorf("opening the queue of checks: %w", err)
	}
	q.workers.Go(q.keepTidy)
	q.dispatch()
	return nil
}

// Close interrupts the running checks and ends every stream. The next Open takes them up.
func (q *Queue) Close() {
	q.mu.Lock()
	q.stop()
	q.mu.Unlock()
	q.workers.Wait()
}

// Counts says how many checks wait, and how many run.
func (q *Queue) Counts() (waiting, running int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.live) - q.running, q.running
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

// path names a check's folder, or something in it. id is never a caller's word.
func (q *Queue) path(id string, name ...string) string {
	return filepath.Join(append([]string{q.dir, id}, name...)...)
}

// Create queues a check, or names the field that is wrong.
func (q *Queue) Create(req api.CreateCheck) (api.Check, error) {
	if req.Upload == "" {
		req.Target = forge.WithNumber(req.Target, req.PR)
	}
	secret, err := q.vet(req)
	if err != nil {
		return api.Check{}, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.admit(); err != nil {
		return api.Check{}, errors.Join(err, q.dropUpload(req.Upload))
	}
	j, err := q.newJob(newID("chk_"), req)
	if err == nil {
		err = q.takeUpload(req.Upload, j.id)
	}
	if err == nil {
		err = q.insert(j, secret)
	}
	if err != nil {
		return api.Check{}, errors.Join(err, os.RemoveAll(q.path(j.id)))
	}
	q.live[j.id] = j
	defer q.dispatch()
	return q.Get(j.id)
}

func (q *Queue) admit() error {
	if q.stopping.Err() != nil {
		return errStopping
	} else if len(q.live) >= q.config.Running+q.config.Waiting {
		return api.Errorf(api.Full, "the queue is full, with %d checks waiting (--max-queued); try again later", len(q.live)-q.running)
	}
	return nil
}

var errStopping = &api.Error{Code: api.Unavailable, Message: "the service is stopping; it takes up its checks when it starts again"}

// newJob empties the check's journal. The job is not nil even with an error.
func (q *Queue) newJob(id string, req api.CreateCheck) (*job, error) {
	j := &job{id: id, request: req, events: newJournal(q.path(id, eventsFile)), done: make(chan struct{})}
	return j, errors.Join(os.MkdirAll(q.path(id), 0o700), os.RemoveAll(q.path(id, outFolder)), os.WriteFile(j.events.path, nil, 0o600))
}

// dispatch starts as many checks as may run. It needs mu.
func (q *Queue) dispatch() {
	for q.running < min(q.config.Running, len(q.live)) && q.stopping.Err() == nil {
		id, err := q.claim()
		if err != nil {
			q.config.Log.Error("cannot start a check; trying again within a minute", "error", err)
			return
		}
		j := q.live[id]
		ctx, cancel := context.WithCancelCause(q.stopping)
		j.cancel = cancel
		q.running++
		q.workers.Go(func() {
			defer cancel(nil)
			q.work(ctx, j)
		})
	}
}

func (q *Queue) work(ctx context.Context, j *job) {
	q.config.Log.Info("check started", "check", j.id)
	end := q.execute(ctx, j)
	_ = j.events.close() // A report has said so.
	if errors.Is(context.Cause(ctx), errCanceled) {
		end = outcome{err: errCanceled}
	} else if end.err != nil && ctx.Err() != nil {
		return // It stays running, as after a crash.
	}
	// A result that a full disk cannot take yet is not thrown away.
	for err := q.settle(j.id, end); err != nil; err = q.settle(j.id, end) {
		q.config.Log.Error("cannot store a check's result; trying again", "check", j.id, "error", err)
		select {
		case <-time.After(5 * time.Second):
		case <-q.stopping.Done():
			return
		}
	}
	q.prune()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	q.retire(j)
	q.dispatch()
}

// retire follows settle, and needs mu.
func (q *Queue) retire(j *job) {
	delete(q.live, j.id)
	close(j.done)
}

// Cancel returns once the check is done. One that was done stays as it is.
func (q *Queue) Cancel(ctx context.Context, id string) (api.Check, error) {
	j, err := q.interrupt(id)
	if err != nil {
		return api.Check{}, err
	} else if j != nil {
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

func (q *Queue) interrupt(id string) (*job, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j := q.live[id]
	switch {
	case j == nil:
	case j.cancel != nil:
		j.cancel(errCanceled)
	default:
		if err := q.settle(id, outcome{err: errCanceled}); err != nil {
			return nil, err
		}
		q.retire(j)
	}
	return j, nil
}
