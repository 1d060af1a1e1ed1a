package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/request"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/cli/terminal"
	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/server"
)

func oneTarget(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); len(args) != 1 && (cmd.Annotations[runsCommand] == "" || dash != 1) {
		return fmt.Errorf("%s takes one TARGET: a path, a git URL, owner/repo#N, or a pull request's URL", cmd.Name())
	}
	return nil
}

// addRequestFlags adds those of a request that a command takes, and those that say how to fetch.
func (o *checkOptions) addRequestFlags(f *pflag.FlagSet, takes func(flag string) bool) {
	f.SortFlags = false
	for _, option := range request.Options {
		if takes(flagOf(option)) {
			addOption(f, option, &o.Request)
		}
	}
	f.StringVar(&o.configFile, "config", "", "obey this `FILE` instead of the base's cordon.yaml")
	addGitFlags(f, &o.machine.Source)
	addGitHubFlags(f, &o.machine.Source.Forge)
	addOtherForgeFlags(f, &o.machine.Source.Forge)
}

// refuseLocalFlags names a flag that a service would ignore. It sees only those on the
// command line: a variable such as GITHUB_API_URL describes this machine, not this check.
func (o *checkOptions) refuseLocalFlags(flags *pflag.FlagSet) (err error) {
	var own pflag.FlagSet
	addMachineFlags(&own, new(server.Machine))
	// These serve the upload and the publishing, which happen here.
	if source.OnServer(o.Target) && !o.publish.wanted() {
		addGitHubFlags(&own, new(forge.Settings))
	}
	flags.Visit(func(f *pflag.Flag) {
		if own.Lookup(f.Name) != nil && f.Name != "engine" {
			err = fmt.Errorf("--%s cannot apply to a check on a service (CORDON_URL); give it to cordon serve there", f.Name)
		}
	})
	return err
}

// complete fills in the parts of the request that are no flag of their own.
// GITHUB_TOKEN stays out: it may be able to write, and be meant for another GitHub than a service's.
func (o *checkOptions) complete(flags *pflag.FlagSet, target string) error {
	for _, name := range []string{"config", "url"} {
		if f := flags.Lookup(name); f != nil && f.Changed && strings.TrimSpace(f.Value.String()) == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	o.Request = o.On(o.machine.Request, o.machine.Source.Forge)
	o.Target, o.Engine = source.WithNumber(target, o.PR), o.machine.Engines.Name
	if o.configFile == "" {
		return nil
	}
	f, err := os.Open(o.configFile)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, settings.MaxFileSize+1))
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	if _, err := settings.Parse(text); err != nil {
		return fmt.Errorf("%s: %w", o.configFile, err)
	}
	o.Config = new(strings.ToValidUTF8(string(plain.Decode(text)), "\ufffd"))
	return nil
}

// validateShell runs before the check, so that a mistake costs no waiting. The shell is
// shown on standard error, which leaves standard output to the report.
func (o *checkOptions) validateShell() error {
	switch {
	case !o.Shell:
	case o.Plan:
		return errors.New("--plan runs nothing, so --shell would have no sandbox; leave one of them out")
	case !terminal.Is(o.Stdin) || !terminal.Is(o.Stderr):
		return errors.New("--shell needs a terminal on standard input and standard error; run it from one, or leave it out")
	}
	return nil
}
