package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

// A path is absolute, or relative to the sandbox's cwd.
func fileRoute(id, kind, path string) string {
	return route(id, "/"+kind+"?path="+url.QueryEscape(path))
}

// ReadFile opens a regular file. A transfer that is cut short ends in an error.
func (c *Client) ReadFile(ctx context.Context, id, path string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, fileRoute(id, "files", path), nil)
}

// WriteFile replaces a file whole or not at all, and makes its folders.
func (c *Client) WriteFile(ctx context.Context, id, path string, content io.Reader) (api.Entry, error) {
	return call[api.Entry](ctx, c, http.MethodPut, fileRoute(id, "files", path), content)
}

// Stat describes what a path leads to.
func (c *Client) Stat(ctx context.Context, id, path string) (api.Entry, error) {
	return call[api.Entry](ctx, c, http.MethodGet, fileRoute(id, "stat", path), nil)
}

// Dir lists a folder.
func (c *Client) Dir(ctx context.Context, id, path string) (api.List[api.Entry], error) {
	return call[api.List[api.Entry]](ctx, c, http.MethodGet, fileRoute(id, "dir", path), nil)
}

// ReadArchive opens a tar stream of a file or a folder, whose first entry has the
// path's last name. The sandbox chooses every name, link and size in it.
func (c *Client) ReadArchive(ctx context.Context, id, path string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, fileRoute(id, "archive", path), nil)
}

// WriteArchive extracts a tar stream into a folder, which it makes if need be.
func (c *Client) WriteArchive(ctx context.Context, id, dir string, archive io.Reader) error {
	_, err := call[api.Entry](ctx, c, http.MethodPut, fileRoute(id, "archive", dir), archive)
	return err
}
