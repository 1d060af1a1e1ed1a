package queue

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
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

var errNoWorkers = &api.Error{Code: api.Invalid, Message: "the service takes no workers; start it with --temporal"}

// Begin gives a check to a worker, and fences off the attempt before. It gives api.Conflict if nothing is left to do.
func (f *Fleet) Begin(ctx context.Context, id string, by api.BeginWork) (api.Work, error) {
	q, j := f.q, f.q.job(id)
	if q.config.Scheduler == nil {
		return api.Work{}, errNoWorkers
	} else if j == nil {
		return api.Work{}, errOver
	}
	token, why := q.config.readToken(ctx, j)
	if mayPass(why) {
		return api.Work{}, api.Errorf(api.Upstream, "%v", why)
	}
	// The service may have been started with another --engine since it took the check.
	_, barred := q.config.Engines.Named(j.request.Engine)
	if j.secretsLost {
		why = errSecretsLost
	}
	if err := f.handOver(j, attempt{worker: plain.Line(by.Worker, 200), lease: by.Lease}, cmp.Or(barred, why)); err != nil {
		return api.Work{}, err
	}
	forge := q.config.Base.Source.Forge
	req := j.request.On(q.config.Base.Request, forge)
	req.GitToken = cmp.Or(req.GitToken, token)
	q.config.pinEngine(&req)
	text, err := json.Marshal(req)
	return api.Work{Request: text, GitHubAPI: forge.GitHubAPI, GitHubServer: forge.GitHubServer, GitLabServer: forge.GitLabServer, GiteaServer: forge.GiteaServer, Unattended: j.submitted}, err
}

// handOver starts an attempt, unless there is an obstacle to any.
func (f *Fleet) handOver(j *job, to attempt, obstacle error) error {
	f.q.mu.Lock()
	defer f.q.mu.Unlock()
	switch {
	case obstacle != nil:
		return cmp.Or[error](f.q.abandon(j, obstacle), errOver)
	case j.status == api.CheckRunning && j.lease == to.lease:
		return nil // The worker is asking again for an answer that it missed.
	case j.status == api.CheckRunning:
		if err := f.q.lose(j); err != nil {
			return err
		}
	}
	return f.q.start(j, to)
}

// leased calls do, with mu, if the attempt is still the check's latest.
func (f *Fleet) leased(id, lease string, do func(*job) error) error {
	f.q.mu.Lock()
	defer f.q.mu.Unlock()
	if j := f.q.live[id]; j != nil && lease != "" && j.lease == lease {
		return do(j)
	}
	return errOver
}

// Commits opens the upload of an attempt's check.
func (f *Fleet) Commits(id, lease string) (file *os.File, err error) {
	err = f.leased(id, lease, func(j *job) error {
		file, err = os.Open(j.dir.Upload())
		if errors.Is(err, fs.ErrNotExist) {
			return api.Errorf(api.NotFound, "check %s has no upload", j.id)
		}
		return err
	})
	return file, err
}

// AddEvents takes the lines of a worker's journal from an offset on. Lines that it has already are passed over.
func (f *Fleet) AddEvents(id, lease string, offset int64, content io.Reader) (got api.Received, err error) {
	var events *Journal
	if err := f.leased(id, lease, func(j *job) error { events = j.events; return nil }); err != nil {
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
func (f *Fleet) AddArtifact(id, lease, name string, content io.Reader) error {
	if !fs.ValidPath(name) || name == "." {
		return badField("path", "%.200q is not a clean relative path", name)
	}
	var file *os.File
	err := f.leased(id, lease, func(j *job) (err error) { file, err = os.CreateTemp(string(j.dir), "part-"); return err })
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	size, err := io.Copy(file, io.LimitReader(content, maxArtifact+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	} else if size > maxArtifact {
		return api.Errorf(api.TooLarge, "an artifact is at most %d MiB", maxArtifact>>20)
	}
	return f.leased(id, lease, func(j *job) error {
		total := j.artifactBytes + max(size, leastArtifact)
		if total > maxArtifacts {
			return api.Errorf(api.TooLarge, "a check's artifacts are at most %d GiB in all", maxArtifacts>>30)
		}
		path := filepath.Join(j.dir.Out(), name)
		err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.Rename(file.Name(), path))
		if err == nil {
			j.artifactBytes = total
		} else if errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrExist) {
			// A worker would ask again after any other kind of error.
			return badField("path", "%.200q is too long for the service's disk, or is in another artifact's way", name)
		}
		return err
	})
}

// Finish ends a check with an api.Outcome, which can be done once.
func (f *Fleet) Finish(id, lease string, content io.Reader) error {
	var end api.Outcome
	if err := f.leased(id, lease, func(*job) error { return nil }); err != nil {
		return err
	} else if err := json.NewDecoder(io.LimitReader(content, maxOutcome)).Decode(&end); err != nil {
		return badField("body", "it is not an outcome of up to %d MiB: %v", maxOutcome>>20, err)
	}
	report.MapStrings(&end, plain.Text)
	return f.leased(id, lease, func(j *job) error {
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
		return f.q.end(j, end)
	})
}

// Yield ends an attempt that was no fault of its check, which waits for the next.
func (f *Fleet) Yield(id, lease string) error {
	return f.leased(id, lease, func(j *job) error { return f.q.apply(j, yielded, `lease = ''`) })
}
