package sandbox

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"

	"cordon/internal/engine"
	"cordon/internal/report"
	"cordon/internal/wire"
)

// Command is a shell line to run as the image's ordinary user.
type Command struct {
	Line string
	// Dir is relative to the Workspace.
	Dir string
	// Env adds to the image's environment. Nothing of the host's is passed on.
	Env map[string]string
	// Output gets standard output and error, merged.
	Output io.Writer
}

// Exit is how a command ended.
type Exit struct {
	Code int
	// Limit is the disk or process limit, if the command ran into it.
	Limit report.Limit
}

// LimitError means that an operation was cut short by a limit.
type LimitError struct{ Limit report.Limit }

func (e *LimitError) Error() string { return "ran into the " + string(e.Limit) + " limit" }

// Exec runs a command. A command that fails is an Exit, not an error. If ctx
// ends first the sandbox ends too, and the error is the context's cause.
func (s *Sandbox) Exec(ctx context.Context, cmd Command) (Exit, error) {
	vars := maps.Clone(s.config.Image.Env)
	maps.Copy(vars, cmd.Env)
	req := wire.Exec{Line: cmd.Line, Dir: path.Join(Workspace, cmd.Dir), User: s.config.Image.User}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		req.Env = append(req.Env, name+"="+vars[name])
	}
	reply, err := s.call(ctx, wire.Request{Exec: &req}, nil, cmd.Output)
	exit := Exit{Code: reply.ExitCode}
	if reply.DiskFull {
		exit.Limit = report.LimitDisk
	} else if reply.ProcessesFull {
		exit.Limit = report.LimitProcesses
	}
	return exit, asLimit(err, reply)
}

func asLimit(err error, reply wire.Reply) error {
	switch {
	case errors.Is(err, engine.ErrMemory):
		return &LimitError{report.LimitMemory}
	case err != nil && reply.DiskFull:
		return &LimitError{report.LimitDisk}
	}
	return err
}

// EndProcesses ends every process that earlier commands left behind.
func (s *Sandbox) EndProcesses(ctx context.Context) error {
	ctx, cancel := withAgentTimeout(ctx)
	defer cancel()
	reply, err := s.call(ctx, wire.Request{EndAll: true}, nil, io.Discard)
	return asLimit(err, reply)
}
