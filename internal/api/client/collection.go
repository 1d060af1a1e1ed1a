package client

import (
	"context"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

// Collection is the things of one kind that the service keeps by name.
type Collection[T any] struct {
	client *Client
	path   string
}

func (c Collection[T]) route(name string) string { return c.path + "/" + url.PathEscape(name) }

// List returns them all.
func (c Collection[T]) List(ctx context.Context) ([]T, error) {
	list, err := call[api.List[T]](ctx, c.client, http.MethodGet, c.path, nil)
	return list.Items, err
}

// Get describes one.
func (c Collection[T]) Get(ctx context.Context, name string) (T, error) {
	return call[T](ctx, c.client, http.MethodGet, c.route(name), nil)
}

// Delete removes one, and describes it as it was.
func (c Collection[T]) Delete(ctx context.Context, name string) (T, error) {
	return call[T](ctx, c.client, http.MethodDelete, c.route(name), nil)
}

// CreateKey makes a key.
func (c *Client) CreateKey(ctx context.Context, req api.CreateKey) (api.NewKey, error) {
	return call[api.NewKey](ctx, c, http.MethodPost, "/v1/keys", req)
}

// EnableKey puts a key that came back with a backup into use.
func (c *Client) EnableKey(ctx context.Context, ref string) (api.Key, error) {
	return call[api.Key](ctx, c, http.MethodPost, c.Keys.route(ref)+"/enable", nil)
}

// CreateVolume makes an empty volume.
func (c *Client) CreateVolume(ctx context.Context, req api.CreateVolume) (api.Volume, error) {
	return call[api.Volume](ctx, c, http.MethodPost, "/v1/volumes", req)
}
