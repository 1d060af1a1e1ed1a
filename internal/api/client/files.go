package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"cordon/internal/api"
)

// Path is a path in a sandbox.
type Path struct {
	client   *Client
	id, path string
}

// At takes a path that is absolute, or relative to the sandbox's cwd.
func (c *Client) At(id, path string) Path { return Path{c, id, path} }

func (p Path) route(kind string) string {
	return route(p.id, "/"+kind+"?path="+url.QueryEscape(p.path))
}

// ReadFile opens a regular file. A transfer that is cut short ends in an error.
func (p Path) ReadFile(ctx context.Context) (io.ReadCloser, error) {
	return p.client.open(ctx, http.MethodGet, p.route("files"), nil)
}

// WriteFile replaces a file whole or not at all, and makes its folders.
func (p Path) WriteFile(ctx context.Context, content io.Reader) (api.Entry, error) {
	return call[api.Entry](ctx, p.client, http.MethodPut, p.route("files"), content)
}

// Stat describes what a path leads to.
func (p Path) Stat(ctx context.Context) (api.Entry, error) {
	return call[api.Entry](ctx, p.client, http.MethodGet, p.route("stat"), nil)
}

// Dir lists a folder.
func (p Path) Dir(ctx context.Context) (api.List[api.Entry], error) {
	return call[api.List[api.Entry]](ctx, p.client, http.MethodGet, p.route("dir"), nil)
}

// ReadArchive opens a tar stream of a file or a folder, whose first entry has the
// path's last name. The sandbox chooses every name, link and size in it.
func (p Path) ReadArchive(ctx context.Context) (io.ReadCloser, error) {
	return p.client.open(ctx, http.MethodGet, p.route("archive"), nil)
}

// WriteArchive extracts a tar stream into a folder, which it makes if need be.
func (p Path) WriteArchive(ctx context.Context, archive io.Reader) error {
	_, err := call[api.Entry](ctx, p.client, http.MethodPut, p.route("archive"), archive)
	return err
}
