package queue

import (
	"context"
	"errors"
	"os"

	"cordon/internal/api"
	"cordon/internal/service/keys"
)

// job is a check that is not done.
type job struct {
	id, repository string
	dir            Folder
	request        api.CreateCheck
	// earlierUpload is the file of the check that this one repeats, if that had one.
	earlierUpload string
	// owner asked for it. It is nil for a webhook, and after a restart.
	owner *keys.Key
	// submitted says that no person chose the target. It asks for ReadToken.
	submitted bool
	// secretsLost means that only a worker that runs it still has the whole request.
	secretsLost, holdsSecret bool
	done                     chan struct{}

	// Queue.mu guards the rest.
	status api.CheckStatus
	attempt
	losses int
	events *Journal
}

// An attempt is one run of a check. It is zero unless the check is running.
type attempt struct {
	// cancel is nil unless it runs here.
	cancel context.CancelCauseFunc
	// lease is empty unless it runs on a worker, whose writes must bear it.
	worker, lease string
	// artifactBytes counts what the worker has sent to this start of the service.
	artifactBytes int64
}

// reset empties the check's journal, and removes its artifacts.
func (j *job) reset() error {
	if err := errors.Join(os.MkdirAll(string(j.dir), 0o700), os.RemoveAll(j.dir.Out())); err != nil {
		return err
	}
	events, err := NewJournal(j.dir)
	if err != nil {
		return err
	}
	if j.events != nil {
		_ = j.events.close() // What it lost is being thrown away.
	}
	j.events = events
	return nil
}
