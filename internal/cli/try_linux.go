package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"cordon/internal/check"
	"cordon/internal/cli/ports"
	"cordon/internal/cli/terminal"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

type tryOptions struct {
	checkOptions
	ports   []ports.Mapping
	command []string
}

func newTryCommand(p Process) *cobra.Command {
	o := &tryOptions{checkOptions: checkOptions{Process: p}}
	cmd := &cobra.Command{
		Use:   "try TARGET [-- COMMAND...]",
		Short: "Install and build a pull request, and then use it in a sandbox with no network",
		Long: `Install and build a pull request, and then give a shell or run a command in its
sandbox, which has no network. "git diff origin/BASE" there shows the pull request.

The exit code is the command's, or 125 if cordon could not start it.`,
		Example:     "  cordon try acme/shop#12\n  cordon try . --pr 12 -p 8080:3000 -- npm start",
		Annotations: map[string]string{runsCommand: "true"},
		Args:        oneTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			sayIfLocalOnly(p, "try")
			if err := o.complete(cmd.Flags(), args[0]); err != nil {
				return err
			}
			o.command = args[1:]
			return o.try(cmd.Context())
		},
	}
	f := cmd.Flags()
	f.VarP(portFlag(&o.ports), "port", "p", "publish a port of the sandbox on this machine's loopback, as `HOST:GUEST`")
	ofVerdict := among("plan shell test artifacts results compare no-compare no-audit fail-on private-packages public-packages")
	o.addRequestFlags(f, func(flag string) bool { return !ofVerdict(flag) })
	f.BoolVarP(&o.verbose, "verbose", "v", false, "show the output of the install and the build")
	addEngineFlags(f, &o.machine.Engines)
	f.StringVar(&o.service.home, "home", "", homeUsage)
	return cmd
}

func (o *tryOptions) try(ctx context.Context) error {
	options, err := o.onThisMachine()
	if err != nil {
		return err
	}
	// A port that is taken should not wait for the install to say so.
	var published []*ports.Published
	for _, mapping := range o.ports {
		port, err := mapping.Listen()
		if err != nil {
			return err
		}
		defer port.Close()
		published = append(published, port)
	}
	progress, code := &progress{screen: o.Stderr, verbose: o.verbose}, 0
	options.Observer = progress
	options.Shell = func(ctx context.Context, _ string, box *sandbox.Sandbox, command sandbox.Command) (err error) {
		for _, port := range published {
			fmt.Fprintf(o.Stderr, "%-9s %d of the sandbox is at http://%s\n", "port", port.Guest, port.Host)
			go port.Serve(ctx, box.Dial)
		}
		if len(o.command) > 0 || !terminal.Is(o.Stdin) || !terminal.Is(o.Stderr) {
			code, err = o.runCommand(ctx, box, command)
			return err
		}
		progress.Warned(terminalWarning)
		code, err = o.runShell(ctx, box, command)
		return err
	}
	if err := check.Try(ctx, options); err != nil {
		if last := progress.last; last.Status != report.StageOK && last.OutputTail != "" && !o.verbose {
			progress.quote(last.OutputTail)
		}
		return err
	} else if code != 0 {
		return commandExit(code)
	}
	return nil
}

// runCommand runs a shell on standard input if there is no command.
func (o *tryOptions) runCommand(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command) (int, error) {
	output, errors := plain.NewWriter(o.Stdout), plain.NewWriter(o.Stderr)
	defer func() { _, _ = output.Flush(), errors.Flush() }()
	command.Line, command.Args, command.Input, command.Output, command.Errors = "exec sh", o.command, true, output, errors
	process, err := box.Start(command)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	go func() {
		_, _ = io.Copy(process, o.Stdin) // It fails once the command has ended.
		process.CloseInput()
	}()
	end, err := process.Wait()
	return end.Code, err
}
