package client

import (
	"context"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

// CreateVolume makes an empty volume.
func (c *Client) CreateVolume(ctx context.Context, req api.CreateVolume) (api.Volume, error) {
	return call[api.Volume](ctx, c, http.MethodPost, "/v1/volumes", req)
}

// Volumes lists the volumes by name.
func (c *Client) Volumes(ctx context.Context) ([]api.Volume, error) {
	list, err := call[api.List[api.Volume]](ctx, c, http.MethodGet, "/v1/volumes", nil)
	return list.Items, err
}

// DeleteVolume deletes a volume that no sandbox has.
func (c *Client) DeleteVolume(ctx context.Context, name string) (api.Volume, error) {
	return call[api.Volume](ctx, c, http.MethodDelete, "/v1/volumes/"+url.PathEscape(name), nil)
}
