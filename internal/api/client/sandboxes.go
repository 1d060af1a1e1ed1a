package client

import (
	"context"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

// route is the path of a sandbox, by its ID or name, or of something in it.
func route(id, rest string) string { return "/v1/sandboxes/" + url.PathEscape(id) + rest }

// Create boots a sandbox.
func (c *Client) Create(ctx context.Context, req api.CreateSandbox) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodPost, "/v1/sandboxes", req)
}

// List returns the sandboxes that have every label, each given as KEY or KEY=VALUE.
// An empty status means all but the deleted.
func (c *Client) List(ctx context.Context, status api.Status, labels ...string) ([]api.Sandbox, error) {
	query := url.Values{"label": labels}
	if status != "" {
		query.Set("status", string(status))
	}
	list, err := call[api.List[api.Sandbox]](ctx, c, http.MethodGet, "/v1/sandboxes?"+query.Encode(), nil)
	return list.Items, err
}

// Get describes a sandbox.
func (c *Client) Get(ctx context.Context, id string) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodGet, route(id, ""), nil)
}

// Delete ends a sandbox.
func (c *Client) Delete(ctx context.Context, id string) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodDelete, route(id, ""), nil)
}

// KeepAlive moves a sandbox's deadline.
func (c *Client) KeepAlive(ctx context.Context, id string, req api.KeepAlive) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodPost, route(id, "/keepalive"), req)
}

// SetEgress returns once the flows that the policy forbids are closed.
func (c *Client) SetEgress(ctx context.Context, id string, egress api.Egress) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodPost, route(id, "/egress"), egress)
}

// Verify takes the proof of a sandbox, or of a throwaway one if id is empty.
func (c *Client) Verify(ctx context.Context, id string) (api.Proof, error) {
	if id == "" {
		return call[api.Proof](ctx, c, http.MethodPost, "/v1/egress/verify", nil)
	}
	return call[api.Proof](ctx, c, http.MethodPost, route(id, "/egress/verify"), nil)
}

// Requests returns the network log.
func (c *Client) Requests(ctx context.Context, id string) (api.List[api.Request], error) {
	return call[api.List[api.Request]](ctx, c, http.MethodGet, route(id, "/requests"), nil)
}
