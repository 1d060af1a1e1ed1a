package rest

import (
	"context"
	"encoding/json"

	"cordon/internal/api"
	"cordon/internal/service/sandboxes"
)

// CommandRef is the part of a path that names a command.
type CommandRef struct {
	Ref
	Command int `path:"command"`
}

func (s *Server) serveCommands() {
	const at = " /v1/sandboxes/{id}"
	handle(s, operation("POST"+at+"/exec", "exec", "Run a command to its end"), withJSON(s.Sandboxes.Commands.Exec))
	stream(s, operation("POST"+at+"/exec/stream", "execStream", "Run a command, and send its output as it comes"), jsonLines, api.Event{}, s.execStream)
	handle(s, created(operation("POST"+at+"/commands", "startCommand", "Run a command in the background")), withJSON(s.Sandboxes.Commands.Background))
	handle(s, operation("GET"+at+"/logs", "listCommands", "List the commands run"), byRef(s.Sandboxes.Commands.History))

	stream(s, operation("GET"+at+"/output", "output", "Send the lines that commands printed lately"), jsonLines, api.Output{}, func(ctx context.Context, in *struct {
		Ref
		Follow bool `query:"follow" doc:"Go on until the sandbox ends."`
	}, w *streamWriter) error {
		lines := json.NewEncoder(w) // A write that fails ends ctx.
		return s.Sandboxes.Commands.Output(ctx, in.ID, in.Follow, func(line api.Output) { _ = lines.Encode(line) }, func() { _ = w.flush() })
	})

	handle(s, operation("POST"+at+"/commands/{command}/stdin", "feedCommand", "Feed a running command"), func(ctx context.Context, in *struct {
		CommandRef
		Upload
		Close bool `query:"close" doc:"End the input after this body."`
	}) (api.Command, error) {
		return s.control(ctx, in.CommandRef, func(c *sandboxes.Command) error {
			defer in.until(c.Ended())()
			return c.Feed(&in.Upload, in.Close)
		})
	})
	handle(s, operation("POST"+at+"/commands/{command}/resize", "resizeCommand", "Resize a running command's terminal"), func(ctx context.Context, in *struct {
		CommandRef
		Body api.Terminal
	}) (api.Command, error) {
		return s.control(ctx, in.CommandRef, func(c *sandboxes.Command) error { return c.Resize(ctx, in.Body) })
	})
	handle(s, operation("POST"+at+"/commands/{command}/signal", "signalCommand", "Signal a running command"), func(ctx context.Context, in *struct {
		CommandRef
		Body api.Signal
	}) (api.Command, error) {
		return s.control(ctx, in.CommandRef, func(c *sandboxes.Command) error { return c.Signal(ctx, in.Body.Signal) })
	})
}

func (s *Server) control(ctx context.Context, ref CommandRef, act func(*sandboxes.Command) error) (api.Command, error) {
	c, err := s.Sandboxes.Commands.Running(ctx, ref.ID, ref.Command)
	if err != nil {
		return api.Command{}, err
	}
	return c.Started(), act(c)
}

func (s *Server) execStream(ctx context.Context, in *To[api.StreamExec], w *streamWriter) error {
	stdout := writerFunc(func(p []byte) error { return w.send(api.Event{Stdout: p}) })
	stderr := writerFunc(func(p []byte) error { return w.send(api.Event{Stderr: p}) })
	c, err := s.Sandboxes.Commands.Start(ctx, in.ID, in.Body, stdout, stderr)
	if err != nil {
		return err
	}
	_ = w.send(api.Event{Started: new(c.Started())}) // If the client has gone, Wait finds out.
	exit, err := c.Wait(ctx)
	if err != nil {
		return w.send(api.Event{Error: &s.report(ctx, err).Failure.Error})
	}
	return w.send(api.Event{Exit: &exit})
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }
