package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/terminal"
	"cordon/internal/plain"
)

// shellLine starts the best shell that the image has.
const shellLine = "command -v bash >/dev/null && exec bash -i; exec sh -i"

// attach runs a command in a sandbox on this process's streams, and with
// onTerminal on a terminal in the guest. A nil Stdin gives it no input.
func (p Process) attach(ctx context.Context, service *client.Client, id string, req api.StreamExec, onTerminal bool) (end api.Exit, err error) {
	if !onTerminal {
		stdout, flushStdout := guarded(p.Stdout)
		stderr, flushStderr := guarded(p.Stderr)
		end, err = Process{Stdin: p.Stdin, Stdout: stdout, Stderr: stderr}.relay(ctx, service, id, req, nil)
		return end, errors.Join(err, flushStdout(), flushStderr())
	}
	if _, set := req.Env["TERM"]; !set && os.Getenv("TERM") != "" {
		req.Env = plain.Merge(req.Env, map[string]string{"TERM": os.Getenv("TERM")})
	}
	err = terminal.Attach(ctx, p.Stdin, p.Stdout, func(ctx context.Context, s terminal.Session) (err error) {
		p.Stdin, req.Terminal = s.Input, &api.Terminal{Rows: s.Size.Rows, Cols: s.Size.Cols}
		end, err = p.relay(ctx, service, id, req, s.Resized)
		return err
	})
	return end, err
}

// guarded keeps a guest's escape sequences from a terminal. Anything else gets the exact bytes.
func guarded(w io.Writer) (_ io.Writer, flush func() error) {
	if !terminal.Is(w) {
		return w, func() error { return nil }
	}
	text := plain.NewWriter(w)
	return text, text.Flush
}

// relay streams a command. The end of ctx kills it, except that a signal is passed
// on to a command without a terminal, which may then end in its own way.
func (p Process) relay(ctx context.Context, service *client.Client, id string, req api.StreamExec, resized <-chan terminal.Size) (api.Exit, error) {
	running, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	killOnEnd := context.AfterFunc(ctx, func() { kill(context.Cause(ctx)) })
	defer killOnEnd()
	req.OpenStdin = p.Stdin != nil
	end, err := service.Stream(running, id, req, func(command api.Command) {
		if req.Terminal == nil && killOnEnd() {
			go func() {
				select {
				case <-running.Done():
				case <-ctx.Done():
					if name := signalThatEnded(ctx); name == "" || service.Running(id, command.ID).Signal(running, name) != nil {
						kill(context.Cause(ctx))
					}
				}
			}()
		}
		if p.Stdin != nil {
			go func() {
				if err := feed(running, service, id, command.ID, p.Stdin); err != nil {
					kill(fmt.Errorf("passing on standard input: %w", err))
				}
			}()
		}
		if resized != nil {
			go func() {
				for size := range resized {
					_ = service.Running(id, command.ID).Resize(running, api.Terminal(size)) // The command may have ended.
				}
			}()
		}
	}, p.Stdout, p.Stderr)
	if err != nil && running.Err() != nil {
		err = context.Cause(running)
	}
	return end, err
}

// signalThatEnded names the signal that ended ctx, or is empty.
func signalThatEnded(ctx context.Context) string {
	if end, ok := errors.AsType[*exit](context.Cause(ctx)); ok {
		return map[syscall.Signal]string{syscall.SIGINT: "SIGINT", syscall.SIGTERM: "SIGTERM"}[syscall.Signal(end.code-128)]
	}
	return ""
}

// feed fails if a command that still reads would otherwise wait for ever, or take
// part of its input for the whole.
func feed(ctx context.Context, service *client.Client, id string, command int, input io.Reader) error {
	err := service.Running(id, command).Stdin(ctx, input, true)
	if _, refused := errors.AsType[*api.Error](err); err == nil || refused {
		return nil
	}
	// The service also hangs up when the command has stopped reading.
	if _, refused := errors.AsType[*api.Error](service.Running(id, command).Stdin(ctx, strings.NewReader(""), false)); refused {
		return nil
	}
	return err
}
