package client

import (
	"cmp"
	"context"
	"errors"
	"io"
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

// AddTemplateFiles sends a tar stream for a build to copy from.
func (c *Client) AddTemplateFiles(ctx context.Context, archive io.Reader) (api.TemplateFiles, error) {
	return call[api.TemplateFiles](ctx, c, http.MethodPost, "/v1/template-files", archive)
}

// BuildTemplate tells of each step and its output. If ctx ends first, so does the build.
func (c *Client) BuildTemplate(ctx context.Context, req api.BuildTemplate, tell func(api.BuildEvent)) (made api.Snapshot, _ error) {
	err := each(ctx, c, http.MethodPost, c.Templates.path, req, func(event api.BuildEvent) error {
		if event.Error != nil {
			return event.Error
		}
		made = *cmp.Or(event.Done, &made)
		tell(event)
		return nil
	})
	if err == nil && made.Name == "" {
		err = errors.New(c.name + " stopped before the build had ended")
	}
	return made, err
}
