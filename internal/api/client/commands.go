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

func (c *Client) control(ctx context.Context, id string, command int, action string, in any) error {
	_, err := call[api.Command](ctx, c, http.MethodPost, route(id, fmt.Sprintf("/commands/%d/%s", command, action)), in)
	return err
}

// Stdin feeds a running command as fast as it reads, and with end closes its input afterwards.
func (c *Client) Stdin(ctx context.Context, id string, command int, input io.Reader, end bool) error {
	return c.control(ctx, id, command, fmt.Sprintf("stdin?close=%t", end), input)
}

// Resize changes the size of a running command's terminal.
func (c *Client) Resize(ctx context.Context, id string, command int, size api.Terminal) error {
	return c.control(ctx, id, command, "resize", size)
}

// Signal signals a running command, by a name such as SIGTERM.
func (c *Client) Signal(ctx context.Context, id string, command int, name string) error {
	return c.control(ctx, id, command, "signal", api.Signal{Signal: name})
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
