// Package cli is the command line. It turns flags into calls and results into
// exit codes, and holds no rule of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/host/hostpath"
	"cordon/internal/plain"
	"cordon/internal/service/fleet"
)

// The exit codes of a check. A signal gives 128 plus its number.
const (
	exitPassed       = 0
	exitFailed       = 1
	exitBadInput     = 2
	exitInconclusive = 3
)

const homeUsage = "the `FOLDER` for cordon's state (default: ~/.cache/cordon, and ~/.local/state/cordon for a service's)"

// Process is what the command line takes from the process that it runs in.
type Process struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Version        string
	// DialTemporal is nil in a program that has Temporal's SDK left out, which makes it start sooner.
	DialTemporal func(fleet.TemporalOptions) (fleet.Temporal, error)
}

// exit ends a command with a code. An error of any other type is a bad call.
type exit struct {
	code int
	// cause, if not nil, is printed.
	cause error
}

func (e *exit) Error() string { return fmt.Sprintf("exit code %d", e.code) }

// commandExit is the exit code of a command in a sandbox. It stands even after a
// signal, which the command has had and answered.
type commandExit int

func (c commandExit) Error() string { return fmt.Sprintf("exit code %d", c) }

func newRoot(p Process) *cobra.Command {
	root := &cobra.Command{
		Use:           "cordon",
		Short:         "Run a stranger's pull request where it can reach no secret and no network",
		Version:       p.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return errors.Join(hostpath.Restrict(), flagsFromVariables(cmd))
		},
	}
	root.SetArgs(p.Args)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(newCheckCommand(p), newInitCommand(p), newPublishCommand(p), newMCPCommand(p), &cobra.Command{
		Use: "version", Short: "Print cordon's version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(p.Stdout, "cordon", p.Version) },
	})
	root.AddCommand(hostCommands(p)...)
	root.AddCommand(sandboxCommands(p)...)
	return root
}

// Main runs a command and returns its exit code.
func Main(p Process) int {
	ctx, stop := untilSignal()
	defer stop()
	cmd, err := newRoot(p).ExecuteContextC(ctx)
	if err == nil {
		return exitPassed
	} else if code, ok := errors.AsType[commandExit](err); ok {
		return int(code)
	}
	end, ok := errors.AsType[*exit](err)
	if signalled, interrupted := errors.AsType[*exit](context.Cause(ctx)); interrupted {
		end = signalled
	} else if cmd.Annotations[runsCommand] != "" && !ok {
		end = &exit{exitCordonFailed, err}
	} else if !ok {
		end = &exit{exitBadInput, err}
	}
	if end.cause != nil {
		fmt.Fprintln(p.Stderr, "cordon:", plain.Line(end.cause.Error(), 2000))
	}
	return end.code
}

// untilSignal returns a context that the first signal ends. A second one kills
// the process, whose sandbox dies with it.
func untilSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(&exit{128 + int(s.(syscall.Signal)), fmt.Errorf("stopped by signal: %v", s)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// variableOf names the variable that stands in for a flag. The commands on sandboxes
// share only the service's, so that a check's CORDON_ENV never enters one.
func variableOf(cmd *cobra.Command, flag string) string {
	if cmd.Annotations[ownVariables] != "" && flag != "url" && flag != "api-key" && flag != "home" {
		flag = strings.Join(append(strings.Fields(cmd.CommandPath())[1:], flag), "-")
	}
	name := strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	if strings.HasPrefix(name, "GITHUB_") {
		return name
	}
	return "CORDON_" + name
}

// flagsFromVariables fills in the flags that were not given. A variable holds one
// value on each line if its flag can be repeated.
func flagsFromVariables(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		text := os.Getenv(variableOf(cmd, f.Name))
		if f.Changed || text == "" || f.Name == "help" || f.Name == "version" {
			return
		}
		values := []string{text}
		if repeatable(f) {
			values = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
		}
		for _, value := range values {
			if bad := f.Value.Set(value); bad != nil {
				err = fmt.Errorf("%s: %w", variableOf(cmd, f.Name), reword(f, bad))
			}
			f.Changed = true
		}
	})
	return err
}

func repeatable(f *pflag.Flag) bool {
	_, isList := f.Value.(pflag.SliceValue)
	each, _ := f.Value.(eachValue)
	return isList || each.many
}
