package client

import (
	"context"
	"net/http"

	"cordon/internal/api"
)

// Pause returns once the sandbox is on the disk and its memory is free.
func (c *Client) Pause(ctx context.Context, id string, req api.Pause) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodPost, route(id, "/pause"), req)
}

// Resume runs a paused sandbox again.
func (c *Client) Resume(ctx context.Context, id string, req api.Resume) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodPost, route(id, "/resume"), req)
}

// Fork starts a copy of a sandbox.
func (c *Client) Fork(ctx context.Context, id string, req api.Fork) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, http.MethodPost, route(id, "/fork"), req)
}

// Snapshot keeps a sandbox as a template.
func (c *Client) Snapshot(ctx context.Context, id string, req api.CreateSnapshot) (api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, http.MethodPost, route(id, "/snapshots"), req)
}

// VerifySnapshot reads a snapshot against its digests. Damage is no error.
func (c *Client) VerifySnapshot(ctx context.Context, name string) (api.Verification, error) {
	return call[api.Verification](ctx, c, http.MethodPost, c.Snapshots.route(name)+"/verify", nil)
}

// Storage sums up what is saved.
func (c *Client) Storage(ctx context.Context) (api.Storage, error) {
	return call[api.Storage](ctx, c, http.MethodGet, "/v1/storage", nil)
}
