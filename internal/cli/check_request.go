package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/audit"
	"cordon/internal/check/request"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/plain"
	"cordon/internal/report/note"
)

// refuseLocalFlags names a flag that a service would ignore. It sees only those on the
// command line: a variable such as GITHUB_API_URL describes this machine, not this check.
func (o *checkOptions) refuseLocalFlags(flags *pflag.FlagSet) (err error) {
	var own pflag.FlagSet
	addAuditFlags(&own, new(audit.Options))
	addModelFlags(&own, new(note.Model))
	for _, name := range []string{"runsc", "qemu", "kernel", "accel"} {
		own.String(name, "", "")
	}
	// These serve the upload and the publishing, which happen here.
	if source.OnServer(o.Target) && !o.publish.wanted() {
		for _, name := range []string{"github-token", "github-api-url", "github-server-url"} {
			own.String(name, "", "")
		}
	}
	flags.Visit(func(f *pflag.Flag) {
		if own.Lookup(f.Name) != nil {
			err = fmt.Errorf("--%s cannot apply to a check on a service (CORDON_URL); give it to cordon serve there", f.Name)
		}
	})
	return err
}

// complete fills in the parts of the request that are no flag of their own.
// GITHUB_TOKEN stays out: it may be able to write, and be meant for another GitHub than a service's.
func (o *checkOptions) complete(target string) error {
	o.Target, o.GitHub = source.WithNumber(target, o.PR), o.machine.Forge.GitHubServer
	o.Engine, o.NoArtifacts = o.engine.name, o.out == ""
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

// addOption makes a flag of one of a request's options.
func addOption(f *pflag.FlagSet, option settings.Option[request.Request], into *request.Request) {
	value := eachValue{set: func(text string) error { return option.Set(into, text) }, many: option.Many, arg: cmp.Or(option.Arg, "bool")}
	usage := strings.ToLower(option.Doc[:1]) + strings.TrimSuffix(option.Doc[1:], ".")
	if option.Preset != "" {
		usage += " (default " + option.Preset + ")"
	}
	if flag := f.VarPF(value, strings.ReplaceAll(option.Name, "_", "-"), "", usage); option.Arg == "" {
		flag.NoOptDefVal = "true"
	}
}

// flagError words a bad value without quoting it, since it may hold a secret.
func flagError(_ *cobra.Command, err error) error {
	bad, ok := errors.AsType[*pflag.InvalidValueError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, request.ErrEmpty):
		return fmt.Errorf("--%s is empty; give it a value, or leave it out", bad.GetFlag().Name)
	}
	return fmt.Errorf("--%s: %w", bad.GetFlag().Name, bad.Unwrap())
}
