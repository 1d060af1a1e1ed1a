package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An event is all that is taken from a delivery.
type event struct {
	// delivery is the same when the forge sends it again, and may be empty.
	delivery      string
	project, head string
	number        int
	closed        bool
}

// errIrrelevant is for a well-formed event that can change no check.
var errIrrelevant = errors.New("it is about no pull request's commits")

// readGitHub reads the events of Gitea and Forgejo too, which send GitHub's headers beside their own.
func readGitHub(header http.Header, body []byte) (event, error) {
	if bytes.HasPrefix(body, []byte("payload=")) { // GitHub's default content type.
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var e struct {
		Action     string
		Repository struct {
			FullName string `json:"full_name"`
		}
		Number  int
		Changes struct{ Base, Ref *struct{} }
		Pull    struct {
			Number int
			Head   struct{ SHA string }
		} `json:"pull_request"`
	}
	if err := decode(header, "X-GitHub-Event", body, &e, "pull_request"); err != nil {
		return event{}, err
	}
	retargeted := e.Action == "edited" && cmp.Or(e.Changes.Base, e.Changes.Ref) != nil
	if e.Action == "" {
		return event{}, errors.New("it has no action")
	} else if !retargeted && !slices.Contains([]string{"opened", "reopened", "synchronize", "synchronized", "ready_for_review", "closed"}, e.Action) {
		return event{}, errIrrelevant
	}
	return event{header.Get("X-GitHub-Delivery"), e.Repository.FullName, strings.ToLower(e.Pull.Head.SHA), cmp.Or(e.Pull.Number, e.Number), e.Action == "closed"}, nil
}

func readGitLab(header http.Header, body []byte) (event, error) {
	var e struct {
		Kind    string `json:"object_kind"`
		Project struct {
			Path string `json:"path_with_namespace"`
		}
		Request struct {
			IID           int
			Action, State string
			Last          struct{ ID string } `json:"last_commit"`
		} `json:"object_attributes"`
	}
	const system = "System Hook" // An instance's hook sends every kind under this name.
	if err := decode(header, "X-Gitlab-Event", body, &e, "Merge Request Hook", system); err != nil {
		return event{}, err
	}
	r := e.Request
	if e.Kind != "merge_request" && header.Get("X-Gitlab-Event") != system {
		return event{}, errors.New("its object_kind is not merge_request")
	} else if e.Kind != "merge_request" || !slices.Contains([]string{"open", "reopen", "update", "close", "merge", ""}, r.Action) { // A test from the settings page has no action.
		return event{}, errIrrelevant
	}
	delivery := cmp.Or(header.Get("Webhook-Id"), header.Get("Idempotency-Key"), header.Get("X-Gitlab-Event-UUID"))
	return event{delivery, e.Project.Path, strings.ToLower(r.Last.ID), r.IID, r.State == "closed" || r.State == "merged"}, nil
}

// decode reads a body if the header with that name has one of the kinds.
func decode(header http.Header, name string, body []byte, into any, kinds ...string) error {
	switch kind := header.Get(name); {
	case kind == "":
		return errors.New("it has no " + name + " header")
	case !json.Valid(body):
		return errors.New("it is not JSON")
	case !slices.Contains(kinds, kind):
		return errIrrelevant
	case json.Unmarshal(body, into) != nil:
		return errors.New("it has a value of the wrong type")
	}
	return nil
}
