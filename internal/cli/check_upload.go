package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/report"
)

// upload sends the commits of a target that is on this machine, and returns the upload's ID.
// file is nil unless --config was given.
func (c remoteCheck) upload(ctx context.Context, file *settings.Settings, progress *progress) (string, error) {
	dir, err := os.MkdirTemp("", "cordon-upload-")
	if err != nil {
		return "", &exit{exitInconclusive, err}
	}
	defer func() { _ = os.RemoveAll(dir) }()

	began := time.Now()
	progress.Started("", report.Fetch)
	defer progress.stop()
	packed, err := c.pack(ctx, dir, file)
	if _, bad := errors.AsType[*source.InputError](err); bad || ctx.Err() != nil {
		progress.Finished("", report.Stage{Name: report.Fetch, Status: report.StageFailed, DurationMS: time.Since(began).Milliseconds()})
		return "", err
	} else if err != nil {
		packed = source.FailedUpload(err) // As from a local check, there is to be a report.
	}
	content, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(packed.WriteTar(w))
	}()
	sent, err := c.client.Upload(ctx, content)
	content.CloseWithError(io.ErrClosedPipe)
	<-written
	return sent.ID, fromService(err)
}

func (c remoteCheck) pack(ctx context.Context, dir string, file *settings.Settings) (*source.Upload, error) {
	limit := max(cmp.Or(c.Flags.Timeout, settings.Defaults().Timeout), 10*time.Second)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the fetch did not finish within %v (--timeout)", limit))
	defer cancel()
	req := c.Source
	req.Dir = dir
	repo, err := source.Fetch(ctx, req)
	if err != nil {
		return nil, err
	}
	// The settings say what else to send. If they cannot be read, the service says why.
	chosen := *cmp.Or(file, &settings.Settings{})
	if file == nil && repo.Base != nil {
		text, _ := repo.Base.ReadFile(ctx, settings.FileName, settings.MaxFileSize)
		chosen, _ = settings.Parse(text)
	}
	chosen = chosen.Override(c.Flags)
	return repo.Pack(ctx, c.Merge, source.Extras{Omit: chosen.Omits, History: chosen.WantsHistory()})
}
