package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"cordon/internal/api"
)

// Exec runs a command to its end.
func (c *Client) Exec(ctx context.Context, id string, req api.Exec) (api.Result, error) {
	return call[api.Result](ctx, c, http.MethodPost, route(id, "/exec"), req)
}

// Start runs a command in the background.
func (c *Client) Start(ctx context.Context, id string, req api.Exec) (api.Command, error) {
	return call[api.Command](ctx, c, http.MethodPost, route(id, "/commands"), req)
}

// Stream runs a command to its end, and passes its output on as it comes. started,
// which may be nil, must not block. If ctx ends first, the command is killed.
func (c *Client) Stream(ctx context.Context, id string, req api.StreamExec, started func(api.Command), stdout, stderr io.Writer) (api.Exit, error) {
	var exit *api.Exit
	err := each(ctx, c, http.MethodPost, route(id, "/exec/stream"), req, func(event api.Event) (err error) {
		switch {
		case event.Error != nil:
			err = event.Error
		case event.Exit != nil:
			exit = event.Exit
		case event.Started != nil && started != nil:
			started(*event.Started)
		case event.Stdout != nil:
			_, err = stdout.Write(event.Stdout)
		case event.Stderr != nil:
			_, err = stderr.Write(event.Stderr)
		}
		return err
	})
	if exit != nil {
		return *exit, nil
	} else if err == nil {
		err = errors.New(c.name + " stopped before the command had ended")
	}
	return api.Exit{}, err
}

// Commands returns the command log.
func (c *Client) Commands(ctx context.Context, id string) (api.List[api.Command], error) {
	return call[api.List[api.Command]](ctx, c, http.MethodGet, route(id, "/logs"), nil)
}

// Output visits the lines that commands printed lately and, with follow, each
// further one until the sandbox ends.
func (c *Client) Output(ctx context.Context, id string, follow bool, visit func(api.Output) error) error {
	return each(ctx, c, http.MethodGet, route(id, fmt.Sprintf("/output?follow=%t", follow)), nil, visit)
}

// Running is a command that has started.
type Running struct {
	client *Client
	route  string
}

// Running names a command by its number in the sandbox.
func (c *Client) Running(id string, command int) Running {
	return Running{c, route(id, fmt.Sprintf("/commands/%d/", command))}
}

func (r Running) control(ctx context.Context, action string, in any) error {
	_, err := call[api.Command](ctx, r.client, http.MethodPost, r.route+action, in)
	return err
}

// Stdin feeds the command as fast as it reads, and with end closes its input afterwards.
func (r Running) Stdin(ctx context.Context, input io.Reader, end bool) error {
	return r.control(ctx, fmt.Sprintf("stdin?close=%t", end), input)
}

// Resize changes the size of its terminal.
func (r Running) Resize(ctx context.Context, size api.Terminal) error {
	return r.control(ctx, "resize", size)
}

// Signal signals it, by a name such as SIGTERM.
func (r Running) Signal(ctx context.Context, name string) error {
	return r.control(ctx, "signal", api.Signal{Signal: name})
}
