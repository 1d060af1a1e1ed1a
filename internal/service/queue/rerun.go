package queue

import (
	"errors"
	"os"

	"cordon/internal/api"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/service/keys"
)

const (
	// maxKeptUpload bounds an upload that stays with its check, where it counts towards Limits.KeepBytes.
	maxKeptUpload = 64 << 20
	// maxRemembered bounds the requests with env values that stay in memory once their checks are done.
	maxRemembered = 1000
)

// keepForRerun drops what only the run needed, unless that is small or can stay in memory. A token never stays. It needs mu.
func (q *Queue) keepForRerun(j *job) error {
	_, inTarget := source.Redact(j.request.Target)
	if j.holdsSecret && !inTarget && j.request.GitToken+j.request.GitHubToken == "" {
		q.remembered.Store(j.id, j.request)
		q.rememberedIDs = append(q.rememberedIDs, j.id)
	}
	if len(q.rememberedIDs) > maxRemembered {
		q.remembered.Delete(q.rememberedIDs[0])
		q.rememberedIDs = q.rememberedIDs[1:]
	}
	if diskUse(j.dir.Upload()) > maxKeptUpload {
		return os.Remove(j.dir.Upload())
	}
	return nil
}

// again returns a job that repeats a check.
func (q *Queue) again(id string) (*job, error) {
	j, err := q.load(id)
	if err != nil {
		return nil, err
	}
	next := &job{id: NewID(), repository: j.repository, request: j.request, submitted: j.submitted}
	if whole, ok := q.remembered.Load(id); ok {
		next.request = whole.(api.CreateCheck)
		next.request.Shell = false
		// The values were meant for that commit, and not for whatever was pushed since.
		if earlier, _ := q.records.Get(id); next.request.Upload == "" && forge.IsCommit(earlier.Head) {
			next.request.Head = earlier.Head
		}
	} else if j.secretsLost {
		return nil, api.Errorf(api.Conflict, "the service keeps no token, and env values only until it restarts; ask for the check anew")
	}
	if next.request.Upload != "" {
		next.earlierUpload = Folder(q.path(id)).Upload()
		if _, err := os.Stat(next.earlierUpload); err != nil {
			return nil, api.Errorf(api.Conflict, "its commits were uploaded, and the service keeps those only up to %d MiB; ask for the check anew", maxKeptUpload>>20)
		}
	}
	return next, nil
}

// Rerun queues a new check of the same request. It reaches no more than its own key may.
func (q *Queue) Rerun(id string, owner *keys.Key) (api.Check, error) {
	j, err := q.again(id)
	if err != nil {
		return api.Check{}, err
	}
	j.owner = owner
	return q.add(j, false)
}

// Get describes a check.
func (q *Queue) Get(id string) (api.Check, error) {
	c, err := q.records.Get(id)
	if err == nil && c.Status == api.CheckDone {
		_, refusal := q.again(id)
		if known, ok := errors.AsType[*api.Error](refusal); ok {
			c.CannotRerun = known.Message
		}
	}
	return c, err
}
