package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"cordon/internal/api/client"
	"cordon/internal/check/request"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/report"
)

// uploadIfLocal sends the commits of a target that is on this machine, and makes req name the upload.
func uploadIfLocal(ctx context.Context, service *client.Client, req *request.Request, machine source.Request, progress *progress) error {
	if source.OnServer(req.Target) {
		return nil
	}
	dir, err := os.MkdirTemp("", "cordon-upload-")
	if err != nil {
		return &exit{exitInconclusive, err}
	}
	defer func() { _ = os.RemoveAll(dir) }()
	machine.Dir = dir

	began := time.Now()
	progress.Started("", report.Fetch)
	defer progress.stop()
	packed, err := pack(ctx, *req, machine)
	if _, bad := errors.AsType[*source.InputError](err); bad || ctx.Err() != nil {
		progress.Finished("", report.Stage{Name: report.Fetch, Status: report.StageFailed, DurationMS: time.Since(began).Milliseconds()})
		return err
	} else if err != nil {
		packed = source.FailedUpload(err) // As from a local check, there is to be a report.
	}
	content, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(packed.WriteTar(w))
	}()
	sent, err := service.Upload(ctx, content)
	content.CloseWithError(io.ErrClosedPipe)
	<-written
	if req.Trusts(req.Target) {
		req.Trust = []string{request.Everything} // The service cannot see the path.
	} else {
		req.Trust = nil
	}
	req.Upload, req.Target, req.Head, req.Base, req.GitToken = sent.ID, source.Display(req.Target), "", "", ""
	return fromService(err)
}

func pack(ctx context.Context, req request.Request, machine source.Request) (*source.Upload, error) {
	ctx, cancel := source.WithTimeout(ctx, cmp.Or(req.StageTime(), settings.Defaults().StageTime()))
	defer cancel()
	repo, err := source.Fetch(ctx, req.Fetch(machine))
	if err != nil {
		return nil, err
	}
	// The settings say what else to send. If they cannot be read, the service says why.
	var chosen settings.Settings
	if req.Config != nil {
		chosen, _ = settings.Parse([]byte(*req.Config))
	} else {
		file, _ := settings.OfRepo(ctx, repo)
		// Only this machine can see the work tree.
		chosen, repo.Warnings = file.Settings, append(repo.Warnings, file.Warnings...)
	}
	chosen = chosen.Override(req.Settings)
	return repo.Pack(ctx, req.Merge, request.Extras(chosen))
}
