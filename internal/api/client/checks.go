package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

func checkRoute(id, rest string) string { return "/v1/checks/" + url.PathEscape(id) + rest }

// Upload sends commits, as source.Upload writes them, for a check to name.
func (c *Client) Upload(ctx context.Context, commits io.Reader) (api.Upload, error) {
	return call[api.Upload](ctx, c, http.MethodPost, "/v1/uploads", commits)
}

// CreateCheck queues a check.
func (c *Client) CreateCheck(ctx context.Context, req api.CreateCheck) (api.Check, error) {
	return call[api.Check](ctx, c, http.MethodPost, "/v1/checks", req)
}

// Check describes a check, with its report once it is done.
func (c *Client) Check(ctx context.Context, id string) (api.Check, error) {
	return call[api.Check](ctx, c, http.MethodGet, checkRoute(id, ""), nil)
}

// Checks returns the first page of checks, or the one at a cursor.
func (c *Client) Checks(ctx context.Context, cursor string) (api.CheckPage, error) {
	return call[api.CheckPage](ctx, c, http.MethodGet, "/v1/checks?cursor="+url.QueryEscape(cursor), nil)
}

// CancelCheck returns once the check has ended. One that was done stays as it is.
func (c *Client) CancelCheck(ctx context.Context, id string) (api.Check, error) {
	return call[api.Check](ctx, c, http.MethodPost, checkRoute(id, "/cancel"), nil)
}

// FollowCheck returns a check once it is done. visit, which may be nil, gets every
// event from the check's start; the stages' output is among them if output is set.
// The check goes on if ctx ends first.
func (c *Client) FollowCheck(ctx context.Context, id string, output bool, visit func(api.CheckEvent) error) (api.Check, error) {
	var done *api.Check
	err := each(ctx, c, http.MethodGet, checkRoute(id, fmt.Sprintf("/events?output=%t", output)), nil, func(event api.CheckEvent) error {
		done = event.Done
		if done != nil || visit == nil {
			return nil
		}
		return visit(event)
	})
	if done != nil {
		return *done, nil
	} else if err == nil {
		err = fmt.Errorf("%s stopped before check %s had ended", c.name, id)
	}
	return api.Check{}, err
}

// CheckArtifact opens an artifact, by its path in the report.
func (c *Client) CheckArtifact(ctx context.Context, id, path string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, checkRoute(id, "/artifact?path="+url.QueryEscape(path)), nil)
}

// CallAction has the service ask deps.dev about a version.
func (c *Client) CallAction(ctx context.Context, req api.CallAction) (api.ActionResult, error) {
	return call[api.ActionResult](ctx, c, http.MethodPost, "/v1/actions/call", req)
}
