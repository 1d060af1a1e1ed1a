package queue

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// What a worker may send. It is more than a check can make.
const (
	maxEvent    = 16 << 20
	maxArtifact = 1 << 30
	maxOutcome  = 256 << 20
	// maxArtifacts bounds those of all of a check's jobs, where a file counts as at least leastArtifact.
	maxArtifacts, leastArtifact = 16 << 30, 64 << 10
)

var (
	errNoWorkers = &api.Error{Code: api.Invalid, Message: "the service takes no workers; start it with --temporal"}
	errOver      = &api.Error{Code: api.Conflict, Message: "the check is done, or another attempt has it"}
)

// Begin gives a check to a worker, and fences off the attempt before. It gives api.Conflict if nothing is left to do.
func (q *Queue) Begin(ctx context.Context, id string, by api.BeginWork) (api.Work, error) {
	j := q.job(id)
	if q.config.Scheduler == nil {
		return api.Work{}, errNoWorkers
	} else if j == nil {
		return api.Work{}, errOver
	}
	token, why := q.readToken(ctx, j)
	if _, final := errors.AsType[*api.Error](why); why != nil && !final {
		return api.Work{}, api.Errorf(api.Upstream, "%v", why)
	}
	// The service may have been started with another --engine since it took the check.
	_, barred := q.config.Engines.Named(j.request.Engine)
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.live[id] != j:
		return api.Work{}, errOver
	case barred != nil:
		why = barred
	case j.secretsLost:
		why = errSecretsLost
	case j.lease != "" && j.lease != by.Lease && j.deaths+1 >= maxAttempts:
		why = fmt.Errorf("%d workers were lost while they ran this check, the last being %s; see their logs, and ask for the check again", maxAttempts, j.worker)
	}
	if why != nil {
		return api.Work{}, cmp.Or[error](q.end(j, q.abandoned(j, why)), errOver)
	} else if j.lease != by.Lease { // Or the worker is asking again for an answer that it missed.
		if err := q.supersede(j, plain.Line(by.Worker, 200), by.Lease); err != nil {
			return api.Work{}, err
		}
	}
	forge := q.config.Base.Source.Forge
	req := j.request.On(q.config.Base.Request, forge)
	req.GitToken = cmp.Or(req.GitToken, token)
	q.pinEngine(&req)
	text, err := json.Marshal(req)
	return api.Work{Request: text, GitHubAPI: forge.GitHubAPI, GitHubServer: forge.GitHubServer, GitLabServer: forge.GitLabServer, Unattended: j.unattended}, err
}

// supersede needs mu.
func (q *Queue) supersede(j *job, worker, lease string) error {
	if err := q.claim(j, worker, lease); err != nil {
		return err
	}
	if j.lease == "" {
		q.running++
	} else {
		j.deaths++
	}
	j.worker, j.lease, j.artifactBytes = worker, "", 0
	if err := q.prepare(j); err != nil {
		q.running--
		return err
	}
	j.lease = lease
	q.config.Log.Info("check started", "check", j.id, "worker", worker)
	return nil
}

// leased calls do, with mu, if the attempt is still the check's latest.
func (q *Queue) leased(id, lease string, do func(*job) error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j := q.live[id]; j != nil && lease != "" && j.lease == lease {
		return do(j)
	}
	return errOver
}

// Commits opens the upload of an attempt's check.
func (q *Queue) Commits(id, lease string) (f *os.File, err error) {
	err = q.leased(id, lease, func(j *job) error {
		if f, err = os.Open(q.path(j.id, uploadFile)); errors.Is(err, fs.ErrNotExist) {
			return api.Errorf(api.NotFound, "check %s has no upload", j.id)
		}
		return err
	})
	return f, err
}

// AddEvents takes the lines of a worker's journal from an offset on. Lines that it has already are passed over.
func (q *Queue) AddEvents(id, lease string, offset int64, content io.Reader) (got api.Received, err error) {
	var events *Journal
	if err := q.leased(id, lease, func(j *job) error { events = j.events; return nil }); err != nil {
		return got, err
	}
	lines := bufio.NewScanner(content)
	lines.Buffer(nil, maxEvent)
	for ; err == nil && lines.Scan(); offset += int64(len(lines.Bytes())) + 1 {
		var event api.CheckEvent
		if json.Unmarshal(lines.Bytes(), &event) != nil || event.Done != nil || event.Shell != nil {
			return got, badField("body", "the line at %d is not an event of a running check", offset)
		}
		err = events.addAt(offset, lines.Bytes())
	}
	if err == nil && lines.Err() != nil {
		err = badField("body", "%v", lines.Err())
	}
	got.Size, _ = events.State()
	return got, err
}

// AddArtifact stores a file under its path in the report.
func (q *Queue) AddArtifact(id, lease, name string, content io.Reader) error {
	if !fs.ValidPath(name) || name == "." {
		return badField("path", "%.200q is not a clean relative path", name)
	}
	var f *os.File
	err := q.leased(id, lease, func(j *job) (err error) { f, err = os.CreateTemp(q.path(j.id), "part-"); return err })
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	size, err := io.Copy(f, io.LimitReader(content, maxArtifact+1))
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	} else if size > maxArtifact {
		return api.Errorf(api.TooLarge, "an artifact is at most %d MiB", maxArtifact>>20)
	}
	return q.leased(id, lease, func(j *job) error {
		total := j.artifactBytes + max(size, leastArtifact)
		if total > maxArtifacts {
			return api.Errorf(api.TooLarge, "a check's artifacts are at most %d GiB in all", maxArtifacts>>30)
		}
		file := q.path(j.id, outFolder, name)
		err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o700), os.Rename(f.Name(), file))
		if err == nil {
			j.artifactBytes = total
		} else if errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrExist) {
			// A worker would ask again after any other kind of error.
			return badField("path", "%.200q is too long for the service's disk, or is in another artifact's way", name)
		}
		return err
	})
}

// Finish settles a check with an api.Outcome, which can be done once.
func (q *Queue) Finish(id, lease string, content io.Reader) error {
	var end api.Outcome
	if err := q.leased(id, lease, func(*job) error { return nil }); err != nil {
		return err
	} else if err := json.NewDecoder(io.LimitReader(content, maxOutcome)).Decode(&end); err != nil {
		return badField("body", "it is not an outcome of up to %d MiB: %v", maxOutcome>>20, err)
	}
	report.MapStrings(&end, plain.Text)
	return q.leased(id, lease, func(j *job) error {
		switch {
		case end.Error != nil && end.Error.Code != "":
			end = api.Outcome{Error: end.Error}
			if _, known := api.Statuses[end.Error.Code]; !known { // Nor is it a worker's to call a check canceled.
				end.Error.Code = api.Internal
			}
		case j.request.Plan && end.Plan != nil:
			end = api.Outcome{Plan: end.Plan}
		case !j.request.Plan && end.Report != nil && slices.Contains([]report.Verdict{report.Passed, report.Failed, report.Inconclusive}, end.Report.Verdict):
			end = api.Outcome{Report: end.Report}
		default:
			return badField("body", "it has no error, nor the plan or the report that was asked for")
		}
		return q.end(j, end)
	})
}

// Yield ends an attempt that was no fault of its check, which waits for the next.
func (q *Queue) Yield(id, lease string) error {
	return q.leased(id, lease, func(j *job) error {
		if _, err := q.config.DB.Exec(`UPDATE checks SET status = 'queued', lease = '' WHERE id = ?`, j.id); err != nil {
			return err
		}
		j.lease = ""
		q.running--
		return nil
	})
}
