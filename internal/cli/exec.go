package cli

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/msb"
	"cordon/internal/cli/terminal"
	"cordon/internal/report"
)

// commandOptions are the flags of a command in a sandbox.
type commandOptions struct {
	session
	exec               api.Exec
	tty, noTTY, stream bool
}

// addIdentityFlags adds what a sandbox and a single command can both be given.
func (o *commandOptions) addIdentityFlags(f *pflag.FlagSet) {
	o.exec.Env = map[string]string{}
	f.VarP(variables(o.exec.Env), "env", "e", "set a variable, as `NAME=VALUE`; NAME alone passes on yours")
	f.VarP(filled(&o.exec.Cwd), "workdir", "w", "run in this `FOLDER`")
	f.VarP(filled(&o.exec.User), "user", "u", "run as this `USER`: a name, UID or UID:GID")
	f.BoolVarP(&o.quiet, "quiet", "q", false, "print only warnings and errors of cordon's")
}

func (o *commandOptions) addCommandFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVarP(&o.tty, "tty", "t", false, "run on a terminal (default: if input and output are one)")
	f.BoolVar(&o.noTTY, "no-tty", false, "run on no terminal, and read no keys")
	f.Var(parsed(&o.exec.TimeoutMS, func(text string) (int64, error) {
		seconds, err := msb.Seconds(text)
		return seconds * 1000, err
	}), "timeout", "end the command and its children after this `TIME`")
	o.exec.Rlimits = map[string]api.Rlimit{}
	f.Var(repeated(func(text string) error {
		name, limit, err := msb.Rlimit(text)
		o.exec.Rlimits[name] = limit
		return err
	}), "rlimit", "limit a resource, as `NAME=N` or NAME=SOFT:HARD")
	cmd.Annotations = map[string]string{runsCommand: "true"}
}

// beforeDash checks the arguments before "--", and keeps those after it as the command.
func (o *commandOptions) beforeDash(least int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, o.exec.Args = args[:dash], args[dash:]
		}
		if len(args) > 1 {
			return fmt.Errorf("the command must follow --; usage: %s", cmd.UseLine())
		}
		// JSON would change other bytes on their way.
		if !utf8.ValidString(fmt.Sprint(o.exec.Args, o.exec.Env, o.exec.Cwd)) {
			return errors.New("arguments and variables must be UTF-8; pass other bytes on standard input")
		}
		return takes(least, 1)(cmd, args)
	}
}

func (o *commandOptions) checkTerminal() error {
	if o.tty && (o.noTTY || o.stream) {
		return errors.New("--tty cannot go with --no-tty or --stream")
	}
	return nil
}

func newExecCommand(p Process) *cobra.Command {
	o := &commandOptions{session: session{Process: p}}
	cmd := &cobra.Command{
		Use:   "exec [flags] NAME [-- COMMAND...]",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox, or a shell if none is given.

Exit codes: the command's; 124 if it timed out; 125 if cordon itself failed.`,
		Example: "  cordon exec box -- make test\n  git archive HEAD | cordon exec box -- tar -x",
		Args:    o.beforeDash(1),
	}
	o.addIdentityFlags(cmd.Flags())
	o.addCommandFlags(cmd)
	detach := cmd.Flags().BoolP("detach", "d", false, "leave the command running, with its output in the sandbox's log")
	cmd.Flags().BoolVar(&o.stream, "stream", false, "pass input and output as they come, on no terminal")
	return o.define(cmd, func(ctx context.Context, args []string) error {
		if err := o.checkTerminal(); err != nil {
			return err
		} else if *detach && (o.tty || o.stream || len(o.exec.Args) == 0) {
			return errors.New("--detach needs a command, and cannot go with --tty or --stream")
		}
		service, err := o.serviceOf(ctx, args[0])
		if err != nil {
			return err
		} else if *detach {
			return o.background(ctx, service, args[0])
		}
		return o.foreground(ctx, service, args[0], false)
	})
}

// foreground runs the command to its end, and returns its exit code as an error.
func (o *commandOptions) foreground(ctx context.Context, service *client.Client, id string, deleteSandbox bool) error {
	p, req := o.Process, api.StreamExec{Exec: o.exec, DeleteSandbox: deleteSandbox}
	if len(req.Args) == 0 {
		req.Cmd = `exec "${SHELL:-$0}"`
	}
	typed := terminal.Is(p.Stdin)
	if typed && o.noTTY && !o.stream {
		p.Stdin = nil
	}
	// A terminal would change the bytes on their way to a pipe or a file.
	end, err := p.attach(ctx, service, id, req, o.tty || (typed && terminal.Is(p.Stdout) && !o.noTTY && !o.stream))
	switch {
	case err != nil:
		return err
	case end.TimedOut:
		o.say("the command timed out")
		return commandExit(exitTimedOut)
	case end.Limit == report.LimitMemory:
		o.warn("the sandbox ran out of memory, and has ended; give it more with --memory")
	case end.Limit != "":
		o.say("the command ran into the sandbox's %s limit", end.Limit)
	}
	return commandExit(end.ExitCode)
}
