// Package client calls the service's REST routes. It trusts the service with its
// key, and nothing that a sandbox said through it.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"cordon/internal/api"
)

// Client calls one service. An error that the service answered is an *api.Error.
type Client struct {
	Keys      Collection[api.Key]
	Snapshots Collection[api.Snapshot]
	Templates Templates
	Ports     Ports
	Volumes   Collection[api.Volume]
	Workers   Collection[api.Worker]

	base, key string
	// name stands for the service in errors.
	name string
	// keyID is the key whose rights a local client keeps to, if any.
	keyID string
	http  *http.Client
}

// New calls the service at an http or https address.
func New(address, key string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the service's address (CORDON_URL) must look like https://HOST:PORT, with its key in CORDON_API_KEY")
	}
	base := strings.TrimRight(u.String(), "/")
	return Client{base: base, key: strings.TrimSpace(key), name: "the service at " + base}.Through(http.DefaultTransport), nil
}

// Local calls the service that dial leads to, which asks for no key.
func Local(dial func() (net.Conn, error)) *Client { return LocalAs(dial, "") }

// Through returns a client like c that sends its requests by another transport.
func (c Client) Through(transport http.RoundTripper) *Client {
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	c.Keys, c.Snapshots = Collection[api.Key]{&c, "/v1/keys"}, Collection[api.Snapshot]{&c, "/v1/snapshots"}
	c.Volumes, c.Workers = Collection[api.Volume]{&c, "/v1/volumes"}, Collection[api.Worker]{&c, "/v1/workers"}
	c.Templates, c.Ports = Templates{Collection[api.Snapshot]{&c, "/v1/templates"}}, Ports{&c}
	return &c
}

// LocalAs is Local with only the rights of one key, for as long as that key lives.
func LocalAs(dial func() (net.Conn, error), keyID string) *Client {
	return Client{base: "http://cordon", name: "the local service", keyID: keyID}.Through(&http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() },
	})
}

// Close drops the connections that are kept for the next call.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// open sends a request, and returns the body of a successful answer. in is nil,
// an io.Reader of exact bytes, or a value to send as JSON.
func (c *Client) open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	body, raw := in.(io.Reader)
	_, upgrades := in.(upgrade)
	kind := "application/octet-stream"
	if raw {
		body = io.NopCloser(body) // It is the caller's to close.
	} else if in != nil && !upgrades {
		text, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		body, kind = bytes.NewReader(text), "application/json"
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", kind)
	} else if upgrades {
		req.Header.Set("Connection", "Upgrade")
		req.Header.Set("Upgrade", api.PortProtocol)
	}
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	} else if c.keyID != "" {
		req.Header.Set(api.KeyHeader, c.keyID)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, fmt.Errorf("calling %s: %w", c.name, errors.Unwrap(err))
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var failure api.Failure
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&failure) != nil || failure.Error.Message == "" {
		return nil, fmt.Errorf("%s answered HTTP %d, and not as cordon does", c.name, resp.StatusCode)
	}
	return nil, &failure.Error
}

// call is open for an answer that is one JSON value.
func call[T any](ctx context.Context, c *Client, method, path string, in any) (out T, err error) {
	body, err := c.open(ctx, method, path, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&out); err != nil {
		return out, fmt.Errorf("reading the answer of %s: %w", c.name, err)
	}
	return out, nil
}

// each is open for an answer that is a JSON value on each line.
func each[T any](ctx context.Context, c *Client, method, path string, in any, visit func(T) error) error {
	body, err := c.open(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); ; {
		var line T
		if err := lines.Decode(&line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading the answer of %s: %w", c.name, err)
		}
		if err := visit(line); err != nil {
			return err
		}
	}
}

// Health asks whether the service takes requests.
func (c *Client) Health(ctx context.Context) (api.Health, error) {
	return call[api.Health](ctx, c, http.MethodGet, "/healthz", nil)
}

// Shutdown asks the service to end its running sandboxes and stop. With ifIdle, only
// one that was started on demand and has no work does.
func (c *Client) Shutdown(ctx context.Context, ifIdle bool) error {
	_, err := call[api.Health](ctx, c, http.MethodPost, fmt.Sprintf("/v1/shutdown?if_idle=%t", ifIdle), nil)
	return err
}
