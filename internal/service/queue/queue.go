// Package queue runs checks as jobs that outlive their requests, and the service
// itself. It trusts a caller as the command line trusts its user, and an upload
// as little as a pull request, and a worker as far as the check that it was given. It keeps secrets in memory only.
package queue

import (
	"cmp"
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
	"cordon/internal/forge"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/engine"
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
	// ReadToken, if not nil, gives a submitted check the credential of its fetch, at each start. Workers
	// get it, so it must not be able to write. Empty means that of the machine that runs the check.
	// After an *api.Error the check is inconclusive; after any other error it waits, and asks again.
	ReadToken func(ctx context.Context, target string) (string, error)
	// Scheduler, if not nil, has workers run the checks, which find it at TaskQueue. None runs here.
	Scheduler Scheduler
	TaskQueue string
	Version   string
	Log       *slog.Logger
}

// Lend lists a check's sandbox, tells listed its ID, and returns once it is no longer in use.
type Lend func(ctx context.Context, checkID string, box *sandbox.Sandbox, command sandbox.Command, listed func(id string)) error

// Queue holds the checks of one service. No two may be open on one database.
type Queue struct {
	config Config
	dir    string
	// execute is replaced by tests of the queue alone.
	execute func(ctx context.Context, j *job) api.Outcome

	stopping context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	// mu guards these, and every change of a check's status.
	mu   sync.Mutex
	live map[string]*job
	// waiting has the checks that are yet to run here, or that the scheduler is yet to be told of.
	waiting turns
	running int
	started bool
	uploads map[string]time.Time
	fleet   map[string]api.Worker
	// canceled has the IDs that the scheduler is yet to cancel, and news wakes the one who tells it.
	canceled []string
	news     chan struct{}
}

// job is a check that is not done.
type job struct {
	id, repository string
	// submitted asks for ReadToken, and unattended says that the service's owner did not choose the target.
	submitted, unattended bool
	request               api.CreateCheck
	events                *Journal
	// cancel is nil unless it runs here.
	cancel context.CancelCauseFunc
	done   chan struct{}

	// lease is empty unless it runs on a worker. deaths counts the attempts that were neither finished nor yielded.
	worker, lease string
	deaths        int
	// artifactBytes counts what the attempt has sent to this start of the service.
	artifactBytes int64
	// secretsLost means that its worker alone still has the whole request.
	secretsLost bool
}

func (j *job) runs() bool { return j.cancel != nil || j.lease != "" }

var errCanceled = &api.Error{Code: api.Canceled, Message: "the check was canceled"}

// Open takes up the checks that the last service left. None runs before Start.
func Open(config Config) (*Queue, error) {
	q := &Queue{config: config, dir: filepath.Join(config.Base.Store.Home(), "checks-v1"), live: map[string]*job{}, uploads: map[string]time.Time{}}
	q.fleet, q.news = map[string]api.Worker{}, make(chan struct{}, 1)
	q.execute, q.waiting.lines = q.runCheck, map[string][]*job{}
	if err := q.resume(); err != nil {
		return nil, fmt.Errorf("opening the queue of checks: %w", err)
	}
	q.stopping, q.stop = context.WithCancel(context.Background())
	return q, nil
}

// Start begins to run checks.
func (q *Queue) Start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.started = true
	q.workers.Go(q.keepTidy)
	if q.config.Scheduler != nil {
		q.workers.Go(q.feed)
	}
	q.dispatch()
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
	return q.add(&job{id: NewID(), request: req}, false)
}

// CreateUnattended is Create for a caller who may not send a machine's git token to a host of its choice.
func (q *Queue) CreateUnattended(req api.CreateCheck) (api.Check, error) {
	ref, named := forge.Parse(forge.WithNumber(req.Target, req.PR))
	return q.add(&job{id: NewID(), request: req, unattended: !named || ref.Server != ""}, false)
}

func (q *Queue) add(j *job, held bool) (api.Check, error) {
	req := &j.request
	if req.Upload == "" {
		req.Target = forge.WithNumber(req.Target, req.PR)
	}
	secret, err := q.vet(*req)
	if err != nil {
		return api.Check{}, err
	}
	q.pinEngine(req)
	j.repository = repositoryOf(cmp.Or(j.repository, req.Target))
	q.mu.Lock()
	defer q.mu.Unlock()
	if known, err := q.Get(j.id); !api.Is(err, api.NotFound) {
		return known, err
	}
	// The repositories that submit are listed ones, so this exception is bounded.
	if err := q.admit(); err != nil && (!held || !api.Is(err, api.Full) || q.has(j.repository)) {
		return api.Check{}, errors.Join(err, q.dropUpload(req.Upload))
	}
	if err = q.prepare(j); err == nil {
		err = q.takeUpload(req.Upload, j.id)
	}
	if err == nil {
		err = q.insert(j, secret, held)
	}
	if err != nil {
		return api.Check{}, errors.Join(err, os.RemoveAll(q.path(j.id)))
	}
	q.enqueue(j)
	defer q.dispatch()
	return q.Get(j.id)
}

// pinEngine keeps a worker's default from standing in for the only engine that is allowed.
func (q *Queue) pinEngine(req *api.CreateCheck) {
	if len(q.config.Engines) == 1 {
		req.Engine = q.config.Engines[0].Name()
	}
}

// has needs mu.
func (q *Queue) has(repository string) bool {
	for _, j := range q.live {
		if j.repository == repository {
			return true
		}
	}
	return false
}

// job is nil unless the check is live.
func (q *Queue) job(id string) *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.live[id]
}

func (q *Queue) admit() error {
	if q.stopping.Err() != nil {
		return errStopping
	} else if len(q.live) >= max(q.running, q.config.Running)+q.config.Waiting {
		return api.Errorf(api.Full, "the queue is full, with %d checks waiting (--max-queued); try again later", len(q.live)-q.running)
	}
	return nil
}

var errStopping = &api.Error{Code: api.Unavailable, Message: "the service is stopping; it takes up its checks when it starts again"}

// prepare empties the check's journal, and removes its artifacts.
func (q *Queue) prepare(j *job) error {
	if j.events != nil {
		_ = j.events.close() // What it lost is being thrown away.
	}
	dir := Folder(q.path(j.id))
	cleared := errors.Join(os.MkdirAll(string(dir), 0o700), os.RemoveAll(dir.Out()))
	var err error
	j.events, err = NewJournal(dir)
	return errors.Join(cleared, err)
}

// enqueue needs mu.
func (q *Queue) enqueue(j *job) {
	q.live[j.id], j.done = j, make(chan struct{})
	q.waiting.add(j)
}

// dispatch starts as many checks as may run. It needs mu.
func (q *Queue) dispatch() {
	if q.config.Scheduler != nil {
		select {
		case q.news <- struct{}{}:
		default:
		}
		return
	}
	for j := q.waiting.next(); j != nil && q.started && q.running < q.config.Running && q.stopping.Err() == nil; j = q.waiting.next() {
		if err := q.claim(j, "", ""); err != nil {
			q.config.Log.Error("cannot start a check; trying again within a minute", "error", err)
			return
		}
		q.waiting.advance()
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
		end = api.Outcome{Error: errCanceled}
	} else if end.Error != nil && ctx.Err() != nil {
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
	q.retire(j)
	q.dispatch()
}

// retire follows settle, and needs mu.
func (q *Queue) retire(j *job) {
	if j.runs() {
		q.running--
	}
	delete(q.live, j.id)
	close(j.done)
}

// end settles a check that does not run here. It needs mu.
func (q *Queue) end(j *job, end api.Outcome) error {
	if err := q.settle(j.id, end); err != nil {
		return err
	}
	_ = j.events.close() // Each write has had its own answer.
	q.waiting.remove(j)
	q.prune()
	q.retire(j)
	return nil
}

// Cancel returns once the check is done. One that was done stays as it is.
func (q *Queue) Cancel(ctx context.Context, id string) (api.Check, error) {
	if err := q.interrupt(id); err != nil {
		return api.Check{}, err
	}
	return q.Wait(ctx, id)
}

// maxCanceled bounds the cancels that wait for a scheduler which is down.
const maxCanceled = 10_000

func (q *Queue) interrupt(id string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch j := q.live[id]; {
	case j == nil:
	case j.cancel != nil:
		j.cancel(errCanceled)
	default:
		if err := q.end(j, api.Outcome{Error: errCanceled}); err != nil || q.config.Scheduler == nil {
			return err
		}
		// Should this be lost, the worker finds the check done, at its start or its next report.
		if len(q.canceled) < maxCanceled {
			q.canceled = append(q.canceled, id)
		}
		q.dispatch()
	}
	return nil
}
