package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/plain"
	"cordon/internal/server"
)

// What run and exec exit with when the code is not the command's.
const (
	exitTimedOut     = 124
	exitCordonFailed = 125
)

// The annotations of a command.
const (
	// ownVariables gives its flags variables that start with its name.
	ownVariables = "own variables"
	// runsCommand makes every error of cordon's exitCordonFailed.
	runsCommand = "runs a command"
)

func sandboxCommands(p Process) []*cobra.Command {
	return []*cobra.Command{
		newRunCommand(p), newCreateCommand(p), newExecCommand(p), newCopyCommand(p), newListCommand(p),
		newLogsCommand(p), newRemoveCommand(p), newEgressCommand(p), newVerifyCommand(p), newShutdownCommand(p),
		newPauseCommand(p), newResumeCommand(p), newForkCommand(p), newSnapshotCommand(p), newVolumeCommand(p),
		newTemplateCommand(p), newPortCommand(p), newKeyCommand(p),
	}
}

// session is what every command on sandboxes has.
type session struct {
	Process
	connection
	quiet bool
}

// define completes a command, after its own flags.
func (s *session) define(cmd *cobra.Command, run func(context.Context, []string) error) *cobra.Command {
	cmd.Annotations = plain.Merge(cmd.Annotations, map[string]string{ownVariables: "true"})
	cmd.Flags().SortFlags = false
	s.addFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) }
	return cmd
}

// serviceOf returns the service that could hold the sandbox of a name.
func (s *session) serviceOf(ctx context.Context, name string) (*client.Client, error) {
	service, err := s.keeper(ctx)
	if errors.Is(err, server.ErrNoService) {
		err = api.Errorf(api.NotFound, "there is no sandbox %q; `cordon ls` lists them", name)
	}
	return service, err
}

func (s *session) warn(format string, args ...any) {
	fmt.Fprintln(s.Stderr, "cordon:", plain.Line(fmt.Sprintf(format, args...), 2000))
}

// say tells what was done, unless the user asked for quiet.
func (s *session) say(format string, args ...any) {
	if !s.quiet {
		s.warn(format, args...)
	}
}

// sayUnless tells what was done if there is no error, which it returns.
func (s *session) sayUnless(err error, format string, args ...any) error {
	if err == nil {
		s.say(format, args...)
	}
	return err
}

// failure is the end of a well-formed command that could not be carried out.
func failure(err error) error {
	if err == nil || api.Is(err, api.Invalid) {
		return err
	}
	return &exit{exitFailed, err}
}

// nameOf is what a user calls a sandbox.
func nameOf(s api.Sandbox) string { return plain.Line(cmp.Or(s.Name, s.ID), 128) }

// takes checks the number of arguments, of which none may be empty. A negative most is no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		for _, arg := range args {
			if strings.TrimSpace(arg) == "" {
				return fmt.Errorf("an argument is empty; usage: %s", cmd.UseLine())
			}
		}
		if len(args) < least || (most >= 0 && len(args) > most) {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// group makes a command that only holds others.
func group(name, alias, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Aliases: []string{alias}, Short: short, Example: example,
		// Without these, a mistyped command would print the help and succeed.
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// each goes on after a failure, and reports every one.
func (s *session) each(names []string, mayBeMissing bool, do func(name string) error) (failed error) {
	for _, name := range names {
		if err := do(name); err != nil && (!mayBeMissing || !api.Is(err, api.NotFound)) {
			s.warn("%v", err)
			failed = &exit{code: exitFailed}
		}
	}
	return failed
}

// eachSaved is each for snapshots or volumes, of which there are none without a service.
func (s *session) eachSaved(ctx context.Context, kind string, names []string, mayBeMissing bool, do func(*client.Client, string) error) error {
	service, err := s.keeper(ctx)
	if err != nil && !errors.Is(err, server.ErrNoService) {
		return failure(err)
	}
	return s.each(names, mayBeMissing, func(name string) error {
		if service == nil {
			return api.Errorf(api.NotFound, "there is no %s %q", kind, name)
		}
		return do(service, name)
	})
}
