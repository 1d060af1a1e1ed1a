package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"cordon/internal/api"
)

// Templates are the snapshots that steps have made.
type Templates struct{ Collection[api.Snapshot] }

// AddFiles sends a tar stream for a build to copy from.
func (t Templates) AddFiles(ctx context.Context, archive io.Reader) (api.TemplateFiles, error) {
	return call[api.TemplateFiles](ctx, t.client, http.MethodPost, "/v1/template-files", archive)
}

// Build tells of each step and its output. If ctx ends first, so does the build.
func (t Templates) Build(ctx context.Context, req api.BuildTemplate, tell func(api.BuildEvent)) (made api.Snapshot, _ error) {
	err := each(ctx, t.client, http.MethodPost, t.path, req, func(event api.BuildEvent) error {
		if event.Error != nil {
			return event.Error
		}
		made = *cmp.Or(event.Done, &made)
		tell(event)
		return nil
	})
	if err == nil && made.Name == "" {
		err = errors.New(t.client.name + " stopped before the build had ended")
	}
	return made, err
}
