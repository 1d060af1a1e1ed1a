package queue

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/docker/go-units"

	"cordon/internal/api"
)

const (
	// uploadFile is an upload's name in the folder of the check that took it.
	uploadFile = "upload"
	// maxUploads may be arriving, or waiting for their checks, each for uploadLife. The checks
	// that are not done may hold the bytes of as many more.
	maxUploads = 16
	uploadLife = 10 * time.Minute
)

// Upload stores commits for a check to take. Nothing reads them before that check's fetch.
func (q *Queue) Upload(content io.Reader) (api.Upload, error) {
	up := api.Upload{ID: newID("upl_")}
	if err := q.reserve(up.ID); err != nil {
		return up, err
	}
	f, err := os.OpenFile(q.path(up.ID), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		up.Size, err = io.Copy(f, io.LimitReader(content, q.config.UploadBytes+1))
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if up.Size > q.config.UploadBytes {
		err = api.Errorf(api.TooLarge, "the commits are over the service's limit of %s (--max-upload); push them, and check their URL", units.BytesSize(float64(q.config.UploadBytes)))
	} else if errors.Is(err, syscall.ENOSPC) {
		err = api.Errorf(api.DiskFull, "the service's disk has no room for the commits")
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	up.ExpiresAt = time.Now().Add(uploadLife).UTC()
	if q.uploads[up.ID] = up.ExpiresAt; err != nil {
		return up, errors.Join(err, q.dropUpload(up.ID))
	}
	return up, nil
}

// reserve lists an upload that is arriving, which has no time to expire yet.
func (q *Queue) reserve(id string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.admit(); err != nil {
		return err
	} else if len(q.uploads) >= maxUploads {
		return api.Errorf(api.Full, "%d uploads are waiting for their checks; try again later", maxUploads)
	}
	var taken int64
	for _, j := range q.live {
		taken += diskUse(q.path(j.id, uploadFile))
	}
	if taken/maxUploads >= q.config.UploadBytes {
		return api.Errorf(api.Full, "the checks in the queue hold %s of uploads; try again later", units.BytesSize(float64(taken)))
	}
	q.uploads[id] = time.Time{}
	return nil
}

// These three need mu. An empty id stands for no upload.

func (q *Queue) takeUpload(id, checkID string) error {
	if id == "" {
		return nil
	} else if q.uploads[id].IsZero() {
		return badField("upload", "there is no upload %.80q; each serves one check, within %v", id, uploadLife)
	}
	return errors.Join(os.Rename(q.path(id), q.path(checkID, uploadFile)), q.dropUpload(id))
}

func (q *Queue) dropUpload(id string) error {
	if q.uploads[id].IsZero() {
		return nil
	}
	delete(q.uploads, id)
	return os.RemoveAll(q.path(id))
}

func (q *Queue) expireUploads(now time.Time) {
	for id, expires := range q.uploads {
		if expires.After(now) {
			continue
		}
		if err := q.dropUpload(id); err != nil {
			q.config.Log.Error("cannot remove an upload", "error", err)
		}
	}
}
