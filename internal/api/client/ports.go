package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"cordon/internal/api"
)

// Ports has what it takes to publish the ports of a sandbox.
type Ports struct{ client *Client }

// Await describes a sandbox once it no longer runs, or after half a minute.
func (p Ports) Await(ctx context.Context, id string) (api.Sandbox, error) {
	return call[api.Sandbox](ctx, p.client, http.MethodGet, route(id, "/wait"), nil)
}

// upgrade is a request's content that asks for the connection itself.
type upgrade struct{}

// Dial connects to a port in a sandbox. The connection has no deadlines and no addresses.
func (p Ports) Dial(ctx context.Context, id string, port uint16) (net.Conn, error) {
	body, err := p.client.open(ctx, http.MethodGet, route(id, fmt.Sprint("/ports/", port)), upgrade{})
	if err != nil {
		return nil, err
	}
	both, ok := body.(io.ReadWriteCloser)
	if !ok {
		return nil, errors.Join(fmt.Errorf("%s did not switch protocols; a proxy before it must pass upgrades on", p.client.name), body.Close())
	}
	return tunnel{both: both}, nil
}

// tunnel sends frames, so that the end of what it sends can pass through any proxy.
type tunnel struct {
	net.Conn
	both io.ReadWriteCloser
}

func (t tunnel) Read(p []byte) (int, error) { return t.both.Read(p) }
func (t tunnel) Close() error               { return t.both.Close() }

func (t tunnel) Write(p []byte) (int, error) {
	_, err := t.both.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(p))), p...))
	return len(p), err
}

func (t tunnel) CloseWrite() error {
	_, err := t.Write(nil)
	return err
}
