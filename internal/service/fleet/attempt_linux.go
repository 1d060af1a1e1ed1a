package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/service/queue"
)

// errAgain is all that Temporal's history learns of a failure, whose own words may quote a request.
var errAgain = errors.New("the attempt did not end the check; see the worker's log")

// attempt returns nil if the check needs no other, whatever its verdict.
func (w *Worker) attempt(ctx, taking context.Context, id string) error {
	a := w.Service.Attempt(id)
	var req api.CreateCheck
	work, err := w.begin(ctx, taking, a)
	if api.Is(err, api.Conflict) {
		return nil
	} else if err == nil {
		req, err = requestOf(work)
	}
	began := err == nil
	if began {
		w.Log.Info("check started", "check", id)
		err = w.run(ctx, a, id, work, req)
		if err == nil {
			w.Log.Info("check done", "check", id)
			return nil
		}
	}
	w.Log.Warn("check left unfinished", "check", id, "error", err)
	// An attempt that is not given back counts against the check, so that one which always fails has an end.
	if ctx.Err() != nil || !began {
		last, cancel := finalTry(ctx)
		defer cancel()
		_ = a.Yield(last)
	}
	return errAgain
}

// begin stops asking once the worker drains, or Temporal has taken the check away: a late
// beginning would fence off the worker that has it by then.
func (w *Worker) begin(ctx, taking context.Context, a client.Attempt) (work api.Work, err error) {
	asking, cancel := context.WithTimeout(taking, beginPatience)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	err = w.retry(asking, func() (err error) { work, err = a.Begin(asking, w.Name); return err })
	return work, err
}

// requestOf refuses to pass over a field, which might be what keeps the check strict.
func requestOf(work api.Work) (req api.CreateCheck, err error) {
	text := json.NewDecoder(bytes.NewReader(work.Request))
	text.DisallowUnknownFields()
	if err := text.Decode(&req); err != nil {
		return req, fmt.Errorf("the request needs a newer worker: %w", err)
	}
	return req, nil
}

// run keeps everything on this machine's disk first, so the check goes on while the service is away.
func (w *Worker) run(ctx context.Context, a client.Attempt, id string, work api.Work, req api.CreateCheck) error {
	scratch, err := w.Runner.Base.Store.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Remove() }() // The next check sweeps up.
	dir := queue.Folder(scratch.Path())
	events, err := queue.NewJournal(dir)
	if err == nil && req.Upload != "" {
		err = w.download(ctx, a, dir.Upload())
	}
	if err != nil {
		return err
	}
	runner := w.Runner
	runner.Base.Source.Forge = forge.Settings{GitHubAPI: work.GitHubAPI, GitHubServer: work.GitHubServer, GitLabServer: work.GitLabServer, GiteaServer: work.GiteaServer}
	if work.Unattended {
		runner.Base.Source = runner.Base.Source.Unattended("")
	}

	group, fenced := errgroup.WithContext(ctx)
	ended := make(chan struct{})
	group.Go(func() error { return w.sendEvents(fenced, a, events, ended) })
	end := runner.Run(fenced, id, req, dir, events)
	close(ended)
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	} else if err := w.sendArtifacts(ctx, a, os.DirFS(dir.Out()), end.Report); err != nil {
		return err
	}
	return w.retry(ctx, func() error { return a.Finish(ctx, end) })
}

func (w *Worker) download(ctx context.Context, a client.Attempt, path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	var own *fs.PathError // This machine's disk is not worth waiting for.
	err = w.retry(ctx, func() error {
		commits, err := a.Commits(ctx)
		if err != nil {
			return err
		}
		defer commits.Close()
		if _, err := io.Copy(io.NewOffsetWriter(f, 0), commits); !errors.As(err, &own) {
			return err
		}
		return nil
	})
	if own != nil {
		err = own
	}
	return errors.Join(err, f.Close())
}

// sendEvents returns nil once the check has ended and the service has them all. It calls even when
// there are none, to learn if the attempt is over.
func (w *Worker) sendEvents(ctx context.Context, a client.Attempt, events *queue.Journal, ended <-chan struct{}) error {
	f, err := events.Open()
	if err != nil {
		return err
	}
	defer f.Close()
	wait := func(grown <-chan struct{}, most time.Duration) (over bool) {
		select {
		case <-ended:
			return true
		case <-grown:
		case <-time.After(most):
		}
		return false
	}
	for sent, over := int64(0), false; ; {
		size, grown := events.State()
		if size == sent {
			over = wait(grown, pulse)
		}
		over = over || wait(nil, 100*time.Millisecond) // Lines that come together travel together.
		size, _ = events.State()
		if size == sent && over {
			return nil
		}
		err := w.retry(ctx, func() error {
			next, err := a.AddEvents(ctx, sent, io.NewSectionReader(f, sent, size-sent))
			if err == nil {
				sent = min(next, size)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

// sendArtifacts takes those that the service refuses out of the report. The pull request chose
// their names and sizes, so another attempt would fare no better.
func (w *Worker) sendArtifacts(ctx context.Context, a client.Attempt, out fs.FS, r *report.Report) error {
	if r == nil {
		return nil
	}
	var refusal error
	refused := map[string]bool{}
	err := fs.WalkDir(out, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "." && errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || entry.IsDir() {
			return err
		}
		err = w.retry(ctx, func() error {
			f, err := out.Open(name)
			if err != nil {
				return api.Errorf(api.NotFound, "reading an artifact: %v", err)
			}
			defer f.Close()
			return a.AddArtifact(ctx, name, f)
		})
		if api.Is(err, api.Invalid) || api.Is(err, api.TooLarge) {
			refused[name], refusal, err = true, err, nil
		}
		return err
	})
	if refusal != nil {
		r.Artifacts = slices.DeleteFunc(r.Artifacts, func(name string) bool { return refused[name] })
		r.Warnings = append(r.Warnings, fmt.Sprintf("The service refused %d of the artifacts: %v.", len(refused), refusal))
	}
	return err
}
