package queue

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"

	"cordon/internal/api"
	"cordon/internal/forge"
	"cordon/internal/service/keys"
)

var checkID = regexp.MustCompile(`^chk_[a-z0-9]{8,60}$`)

// NewID makes an ID for Submit.
func NewID() string { return newID("chk_") }

// Create queues a check for a key, or names the field that is wrong.
func (q *Queue) Create(req api.CreateCheck, owner *keys.Key) (api.Check, error) {
	return q.add(&job{id: NewID(), request: req, owner: owner}, false)
}

// Submit queues a check under an ID that the caller has stored: NewID's, or "chk_" and 8 to 60 small
// letters and digits. If that check exists, it is returned as it is. The fetch gets its credential
// from Config.ReadToken, and the check is kept, whatever the limits, until Release.
//
// A full queue, which gives api.Full, still takes one check of a repository that has none in it.
func (q *Queue) Submit(id, repository string, req api.CreateCheck) (api.Check, error) {
	if !checkID.MatchString(id) {
		return api.Check{}, badField("id", "%.80q is not the ID of a check", id)
	}
	return q.add(&job{id: id, repository: repository, request: req, submitted: true}, true)
}

func (q *Queue) add(j *job, held bool) (api.Check, error) {
	req := &j.request
	req.PublicOnly = req.PublicOnly || j.owner.PublicOnly()
	if req.Upload == "" {
		req.Target = forge.WithNumber(req.Target, req.PR)
	}
	secret, err := q.config.validate(*req)
	if err != nil {
		return api.Check{}, err
	}
	j.holdsSecret = secret
	q.config.pinEngine(req)
	j.repository, j.dir = repositoryOf(cmp.Or(j.repository, req.Target)), Folder(q.path(j.id))
	q.mu.Lock()
	defer q.mu.Unlock()
	if known, err := q.Get(j.id); !api.Is(err, api.NotFound) {
		return known, err
	}
	same := func(other *job) bool { return other.repository == j.repository }
	// The repositories that submit are listed ones, so this exception is bounded.
	if err := q.admit(j.owner); err != nil && (!held || !api.Is(err, api.Full) || slices.ContainsFunc(slices.Collect(maps.Values(q.live)), same)) {
		return api.Check{}, errors.Join(err, q.uploads.drop(req.Upload))
	}
	err = j.reset()
	if err == nil && j.earlierUpload != "" {
		err = os.Link(j.earlierUpload, j.dir.Upload())
	} else if err == nil && req.Upload != "" {
		err = q.uploads.take(req.Upload, j.dir.Upload())
	}
	if err == nil {
		err = q.insert(j, secret, held)
	}
	if err != nil {
		return api.Check{}, errors.Join(err, os.RemoveAll(string(j.dir)))
	}
	q.live[j.id], j.status, j.done = j, api.CheckQueued, make(chan struct{})
	q.waiting.add(j)
	defer q.dispatch()
	return q.Get(j.id)
}

// admit needs mu.
func (q *Queue) admit(owner *keys.Key) error {
	var owned int64
	for _, j := range q.live {
		if j.owner == owner {
			owned++
		}
	}
	switch {
	case q.stopping.Err() != nil:
		return errStopping
	case len(q.live) >= max(q.running, q.config.Running)+q.config.Waiting:
		return api.Errorf(api.Full, "the queue is full, with %d checks waiting (--max-queued); try again later", len(q.live)-q.running)
	case owner.Limited() && owned >= cmp.Or(owner.MaxChecks, keys.Half(q.config.Running+q.config.Waiting)):
		return api.Errorf(api.Full, "the key %s has its share of the queue, with %d checks (--max-checks of `cordon key create`); try again when one is done", owner.Name, owned)
	}
	return nil
}
