package client

import (
	"context"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

// CreateKey makes a key.
func (c *Client) CreateKey(ctx context.Context, req api.CreateKey) (api.NewKey, error) {
	return call[api.NewKey](ctx, c, http.MethodPost, "/v1/keys", req)
}

// Keys lists the keys but the main one, oldest first.
func (c *Client) Keys(ctx context.Context) ([]api.Key, error) {
	list, err := call[api.List[api.Key]](ctx, c, http.MethodGet, "/v1/keys", nil)
	return list.Items, err
}

// RevokeKey revokes the key that has an ID or a name.
func (c *Client) RevokeKey(ctx context.Context, ref string) (api.Key, error) {
	return call[api.Key](ctx, c, http.MethodDelete, "/v1/keys/"+url.PathEscape(ref), nil)
}

// EnableKey puts a key that came back with a backup into use.
func (c *Client) EnableKey(ctx context.Context, ref string) (api.Key, error) {
	return call[api.Key](ctx, c, http.MethodPost, "/v1/keys/"+url.PathEscape(ref)+"/enable", nil)
}
