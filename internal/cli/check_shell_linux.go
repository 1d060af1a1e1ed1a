package cli

import (
	"context"
	"io"
	"os"

	"cordon/internal/cli/terminal"
	"cordon/internal/plain"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/wire"
)

// runShell gives the user a terminal in a sandbox of this process.
func (p Process) runShell(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command) (code int, _ error) {
	if name := os.Getenv("TERM"); name != "" {
		command.Env = plain.Merge(command.Env, map[string]string{"TERM": name})
	}
	err := terminal.Attach(ctx, p.Stdin, p.Stderr, func(ctx context.Context, s terminal.Session) error {
		command.Line, command.Output, command.Terminal = shellLine, p.Stderr, new(wire.Terminal(s.Size))
		shell, err := box.Start(command)
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, shell.Kill)()
		// Both end with the session, and fail only once the shell has gone.
		go func() { _, _ = io.Copy(shell, s.Input) }()
		go func() {
			for size := range s.Resized {
				_ = shell.Resize(ctx, wire.Terminal(size))
			}
		}()
		end, err := shell.Wait()
		code = end.Code
		return err
	})
	return code, err
}
