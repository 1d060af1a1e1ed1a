package sandbox

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox/wire"
)

// Command is something to run in a sandbox.
type Command struct {
	// Line is for a shell, unless Args names a program and its arguments.
	Line string
	Args []string
	// Dir is absolute, or relative to the Workspace.
	Dir string
	// Env adds to the image's environment. Nothing of the host's is passed on.
	Env map[string]string
	// User is a name, UID or UID:GID. Empty means the image's ordinary user.
	User    string
	Rlimits map[string]wire.Rlimit
	// Timeout, if not zero, ends the command and every process that it started.
	Timeout time.Duration

	// Output gets standard output, and standard error too unless Errors is set.
	Output, Errors io.Writer
	// Input keeps standard input open for Process.Write.
	Input bool
	// Terminal, if set, is the command's input, output and error.
	Terminal *wire.Terminal
}

// Exit is how a command ended.
type Exit struct {
	Code int
	// Limit is the time, disk or process limit, if the command ran into it.
	Limit report.Limit
}

// Exec runs a command. A command that fails is an Exit, not an error. If ctx
// ends first the sandbox ends too, and the error is the context's cause.
func (s *Sandbox) Exec(ctx context.Context, cmd Command) (exit Exit, err error) {
	if ctx.Err() == nil {
		defer context.AfterFunc(ctx, s.machine.Destroy)()
		var p *Process
		p, err = s.Start(cmd)
		if err == nil {
			exit, err = p.Wait()
		}
	}
	if ctx.Err() != nil {
		s.machine.Destroy()
		return Exit{}, context.Cause(ctx)
	}
	return exit, err
}

func (s *Sandbox) request(cmd Command) *wire.Exec {
	vars := maps.Clone(s.config.Image.Env)
	if cmd.User != "" {
		// These describe the ordinary user.
		maps.DeleteFunc(vars, func(name, _ string) bool { return name == "HOME" || name == "USER" || name == "LOGNAME" })
	}
	if cmd.Terminal != nil {
		vars["TERM"] = "xterm-256color"
	}
	maps.Copy(vars, cmd.Env)
	req := &wire.Exec{
		ID: int(s.commands.Add(1)), Line: cmd.Line, Args: cmd.Args, Dir: Within(Workspace, cmd.Dir), User: s.user(cmd.User),
		Rlimits: cmd.Rlimits, Input: cmd.Input, Split: cmd.Errors != nil, Terminal: cmd.Terminal,
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		req.Env = append(req.Env, name+"="+vars[name])
	}
	return req
}

// Within resolves a guest's path from a folder.
func Within(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

func (s *Sandbox) user(name string) wire.User {
	if name == "" {
		return s.config.Image.User
	}
	return wire.User{Name: name}
}

// EndProcesses ends every process that earlier commands left behind.
func (s *Sandbox) EndProcesses(ctx context.Context) error {
	return s.brief(ctx, wire.Request{EndAll: true})
}
