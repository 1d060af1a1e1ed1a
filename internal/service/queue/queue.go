// Package queue runs checks as jobs that outlive their requests, and the service
// itself. It trusts a caller as the command line trusts its user, and an upload
// as little as a pull request, and a worker as far as the check that it was given. It keeps secrets in memory only.
package queue

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/check"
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
	Engines   engine.Set
	OpenShell OpenShell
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

// OpenShell lists a check's sandbox, tells listed its ID, and returns once it is no longer in use.
type OpenShell func(ctx context.Context, checkID string, box *sandbox.Sandbox, command sandbox.Command, listed func(id string)) error

func (c *Config) runner() Runner { return Runner{c.Base, c.Engines, c.OpenShell} }

func (c *Config) abandoned(req api.CreateCheck, why error) api.Outcome {
	return c.runner().abandoned(req, why)
}

// readToken is empty unless the check was submitted.
func (c *Config) readToken(ctx context.Context, j *job) (string, error) {
	if !j.submitted || c.ReadToken == nil {
		return "", nil
	}
	token, err := c.ReadToken(ctx, j.request.Target)
	if err != nil {
		return "", fmt.Errorf("getting a credential for the fetch: %w", err)
	}
	return token, nil
}

// mayPass reports whether an error of ReadToken is worth waiting out.
func mayPass(err error) bool {
	_, final := errors.AsType[*api.Error](err)
	return err != nil && !final
}

// pinEngine keeps a worker's default from standing in for the only engine that is allowed.
func (c *Config) pinEngine(req *api.CreateCheck) {
	if len(c.Engines) == 1 {
		req.Engine = c.Engines[0].Name()
	}
}

// Queue holds the checks of one service. No two may be open on one database.
type Queue struct {
	records
	// Fleet is the workers' side of the queue.
	Fleet   *Fleet
	config  Config
	dir     string
	uploads *uploads
	// execute is replaced by tests of the queue alone.
	execute func(ctx context.Context, j *job) api.Outcome

	// remembered has the whole requests of some checks that are done, by ID.
	remembered sync.Map

	stopping   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	// mu guards these, and every change of a check's status.
	mu   sync.Mutex
	live map[string]*job
	// waiting has the checks that are yet to run here, or that the scheduler is yet to be told of.
	waiting turns
	running int
	started bool
	// rememberedIDs are the keys of remembered, oldest first.
	rememberedIDs []string
}

var errCanceled = &api.Error{Code: api.Canceled, Message: "the check was canceled"}

// Open takes up the checks that the last service left. None runs before Start.
func Open(config Config) (*Queue, error) {
	q := &Queue{records: records{config.DB}, config: config, dir: config.Base.Store.ChecksFolder(), live: map[string]*job{}}
	q.Fleet = &Fleet{q: q, workers: map[string]api.Worker{}, news: make(chan struct{}, 1)}
	q.uploads = &uploads{dir: q.dir, limit: config.UploadBytes, expiry: map[string]time.Time{}}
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
	q.background.Go(q.keepTidy)
	if q.config.Scheduler != nil {
		q.background.Go(q.Fleet.feed)
	}
	q.dispatch()
}

// Close interrupts the running checks and ends every stream. The next Open takes them up.
func (q *Queue) Close() {
	q.mu.Lock()
	q.stop()
	q.mu.Unlock()
	q.background.Wait()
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

// job is nil unless the check is live.
func (q *Queue) job(id string) *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.live[id]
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

var errStopping = &api.Error{Code: api.Unavailable, Message: "the service is stopping; it takes up its checks when it starts again"}

// Cancel returns once the check is done. One that was done stays as it is.
func (q *Queue) Cancel(ctx context.Context, id string) (_ api.Check, err error) {
	q.mu.Lock()
	switch j := q.live[id]; {
	case j == nil:
	case j.cancel != nil:
		j.cancel(errCanceled)
	default:
		err = q.end(j, api.Outcome{Error: errCanceled})
		if err == nil {
			q.Fleet.cancel(id)
		}
	}
	q.mu.Unlock()
	if err != nil {
		return api.Check{}, err
	}
	return q.Wait(ctx, id)
}
