package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

// CheckIn lists a worker.
func (c *Client) CheckIn(ctx context.Context, state api.WorkerState) (api.Fleet, error) {
	return call[api.Fleet](ctx, c, http.MethodPost, "/v1/work/workers", state)
}

// CheckOut takes a worker off the list.
func (c *Client) CheckOut(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, "/v1/work/workers?name="+url.QueryEscape(name), nil)
	return err
}

// Attempt is one run of a check on a worker. Each of its calls can be repeated,
// and gives api.Conflict once the check is done or another attempt has begun.
type Attempt struct {
	client    *Client
	id, lease string
}

// Attempt prepares an attempt at a check.
func (c *Client) Attempt(id string) Attempt { return Attempt{c, id, rand.Text()} }

func (a Attempt) path() string { return "/v1/work/checks/" + url.PathEscape(a.id) }

func (a Attempt) route(rest string) string { return a.path() + rest + "?lease=" + a.lease }

// Begin takes the check.
func (a Attempt) Begin(ctx context.Context, worker string) (api.Work, error) {
	return call[api.Work](ctx, a.client, http.MethodPost, a.path(), api.BeginWork{Worker: worker, Lease: a.lease})
}

// Commits opens the check's upload.
func (a Attempt) Commits(ctx context.Context) (io.ReadCloser, error) {
	return a.client.open(ctx, http.MethodGet, a.route("/upload"), nil)
}

// AddEvents sends the journal's lines from an offset on, and returns the offset to go on from.
func (a Attempt) AddEvents(ctx context.Context, offset int64, lines io.Reader) (int64, error) {
	got, err := call[api.Received](ctx, a.client, http.MethodPut, fmt.Sprint(a.route("/events"), "&offset=", offset), lines)
	return got.Size, err
}

// AddArtifact sends a file, by its path in the report.
func (a Attempt) AddArtifact(ctx context.Context, path string, content io.Reader) error {
	_, err := call[struct{}](ctx, a.client, http.MethodPut, a.route("/artifact")+"&path="+url.QueryEscape(path), content)
	return err
}

// Finish ends the check.
func (a Attempt) Finish(ctx context.Context, end api.Outcome) error {
	text, err := json.Marshal(end)
	if err == nil {
		_, err = call[struct{}](ctx, a.client, http.MethodPut, a.route("/outcome"), bytes.NewReader(text))
	}
	return err
}

// Yield gives the check back unfinished.
func (a Attempt) Yield(ctx context.Context) error {
	_, err := call[struct{}](ctx, a.client, http.MethodDelete, a.route(""), nil)
	return err
}
