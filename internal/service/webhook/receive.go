package webhook

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"cordon/internal/api"
	"cordon/internal/forge"
)

const (
	// maxEvent has room for GitLab's longest description, which an event may hold three times.
	maxEvent = 5 << 20
	// Anyone can have a body held until its signature fails. So only largeAtOnce may be over smallEvent, which few real ones are.
	smallEvent, largeAtOnce = 256 << 10, 8
	// bodyTime is well over the ten seconds after which the forges give up.
	bodyTime = 30 * time.Second
)

// A receipt answers a valid event. The forge shows it among its recent deliveries.
type receipt struct {
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}

const accepted, repeated, ignored = "accepted", "repeated", "ignored"

// Handler takes a site's events.
func (h *Hooks) Handler(site Site) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got, err := h.receive(site, w, r)
		status, answer := http.StatusOK, any(got)
		if err != nil {
			refusal := api.AsError(err)
			status, answer, got.Status = api.Statuses[refusal.Code], api.Failure{Error: *refusal}, string(refusal.Code)
		} else if got.Status == accepted {
			status = http.StatusAccepted
		}
		h.count("cordon_hook_events_total", site.Kind, got.Status)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer)
	})
}

var (
	errUnsigned = api.Errorf(api.Unauthorized, "the signature or token is wrong, missing or out of date; give the webhook the secret that cordon serve has")
	errTooLarge = api.Errorf(api.TooLarge, "the event is over %d MiB", maxEvent>>20)
	errCrowded  = api.Errorf(api.Unavailable, "too many events of over %d KiB are arriving at once; send it again", smallEvent>>10)
)

func (h *Hooks) receive(site Site, w http.ResponseWriter, r *http.Request) (receipt, error) {
	// It stays set, since net/http reads what a refusal leaves of the body.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTime))
	verify := site.verifier(r.Header)
	if verify == nil {
		return receipt{}, errUnsigned
	} else if r.ContentLength > maxEvent {
		return receipt{}, errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, smallEvent+1))
	if err == nil && len(body) > smallEvent {
		select {
		case h.large <- struct{}{}:
			defer func() { <-h.large }()
		case <-time.After(5 * h.config.beat):
			return receipt{}, errCrowded
		}
		body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), r.Body), maxEvent+1))
	}
	switch {
	case err != nil:
		return receipt{}, api.Errorf(api.Invalid, "the event did not arrive whole; send it again")
	case len(body) > maxEvent:
		return receipt{}, errTooLarge
	case !verify(body):
		return receipt{}, errUnsigned
	}
	read := readGitHub
	if site.Kind == forge.GitLab {
		read = readGitLab
	}
	e, err := read(r.Header, body)
	switch _, _, named := h.config.Publish.Forge.Request(site.Kind, e.project, e.number); {
	case errors.Is(err, errIrrelevant):
		return receipt{ignored, err.Error()}, nil
	case err != nil:
		return receipt{}, api.Errorf(api.Invalid, "the event is malformed: %v", err)
	case !named || len(e.project) > 1024 || !forge.IsCommit(e.head) && !e.closed:
		return receipt{}, api.Errorf(api.Invalid, "the event is malformed: it needs a repository's name, a request's number and a head commit")
	case !site.lists(e.project):
		return receipt{ignored, "the repository is not listed in --hook-" + site.Kind.String() + "-repo"}, nil
	}
	fresh, err := h.record(site.Kind, e, body)
	if err != nil {
		h.config.Log.Error("cannot store an event", "forge", site.Kind.String(), "error", err)
		return receipt{}, api.Errorf(api.Unavailable, "the event could not be stored; see the service's log, and send it again")
	} else if !fresh {
		return receipt{Status: repeated}, nil
	}
	h.wake(site.Kind)
	return receipt{Status: accepted}, nil
}
