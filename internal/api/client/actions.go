package client

import (
	"context"
	"net/http"

	"cordon/internal/api"
)

// CallAction has the service ask deps.dev about a version.
func (c *Client) CallAction(ctx context.Context, req api.CallAction) (api.ActionResult, error) {
	return call[api.ActionResult](ctx, c, http.MethodPost, "/v1/actions/call", req)
}
