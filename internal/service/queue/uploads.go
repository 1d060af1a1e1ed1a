package queue

import (
	"errors"
	"io"
	"os"
	"path/filepath"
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

// uploads are those that no check has taken yet. Queue.mu guards them.
type uploads struct {
	dir   string
	limit int64
	// expiry is zero for an upload that is still arriving.
	expiry map[string]time.Time
}

// Upload stores commits for a check to take. Nothing reads them before that check's fetch.
func (q *Queue) Upload(content io.Reader) (api.Upload, error) {
	id := newID("upl_")
	q.mu.Lock()
	err := q.admit(nil)
	if err == nil {
		err = q.uploads.reserve(id, q.live)
	}
	q.mu.Unlock()
	if err != nil {
		return api.Upload{}, err
	}
	size, err := q.uploads.write(id, content)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.uploads.expiry[id] = time.Now().Add(uploadLife).UTC()
	if err != nil {
		return api.Upload{}, errors.Join(err, q.uploads.drop(id))
	}
	return api.Upload{ID: id, Size: size, ExpiresAt: q.uploads.expiry[id]}, nil
}

func (u *uploads) reserve(id string, live map[string]*job) error {
	var taken int64
	for _, j := range live {
		taken += diskUse(j.dir.Upload())
	}
	if len(u.expiry) >= maxUploads {
		return api.Errorf(api.Full, "%d uploads are waiting for their checks; try again later", maxUploads)
	} else if taken/maxUploads >= u.limit {
		return api.Errorf(api.Full, "the checks in the queue hold %s of uploads; try again later", units.BytesSize(float64(taken)))
	}
	u.expiry[id] = time.Time{}
	return nil
}

// write alone needs no lock.
func (u *uploads) write(id string, content io.Reader) (int64, error) {
	f, err := os.OpenFile(filepath.Join(u.dir, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(f, io.LimitReader(content, u.limit+1))
	err = errors.Join(err, f.Sync(), f.Close())
	if size > u.limit {
		err = api.Errorf(api.TooLarge, "the commits are over the service's limit of %s (--max-upload); push them, and check their URL", units.BytesSize(float64(u.limit)))
	} else if errors.Is(err, syscall.ENOSPC) {
		err = api.Errorf(api.DiskFull, "the service's disk has no room for the commits")
	}
	return size, err
}

func (u *uploads) take(id, to string) error {
	if u.expiry[id].IsZero() {
		return badField("upload", "there is no upload %.80q; each serves one check, within %v", id, uploadLife)
	}
	return errors.Join(os.Rename(filepath.Join(u.dir, id), to), u.drop(id))
}

func (u *uploads) drop(id string) error {
	if u.expiry[id].IsZero() {
		return nil
	}
	delete(u.expiry, id)
	return os.RemoveAll(filepath.Join(u.dir, id))
}

func (u *uploads) expire(now time.Time) (err error) {
	for id, expires := range u.expiry {
		if !expires.After(now) {
			err = errors.Join(err, u.drop(id))
		}
	}
	return err
}
