package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/check/audit"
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
	if source.OnServer(o.Source.Target) && !o.publish.wanted() {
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

// request words the options for a service, and also returns the settings of --config, if any.
// GITHUB_TOKEN stays here: it may be able to write, and be meant for another GitHub than the service's.
func (o *checkOptions) request() (req api.CreateCheck, file *settings.Settings, err error) {
	req = api.CreateCheck{
		Target: o.Source.Target, PR: o.Source.PR, Head: o.Source.Head, Base: o.Source.Base, Merge: o.Merge,
		Job: o.Jobs, Plan: o.planOnly, Shell: o.shell, NoArtifacts: o.out == "",
		NoAudit: o.NoAudit, NoCache: o.NoCache, NoDecoys: o.NoDecoys, FailOn: o.FailOn, Engine: o.engine.name, GitToken: o.Source.Token,
		CheckSettings: settingFields(o.Flags),
	}
	if o.ConfigFile == "" {
		return req, nil, nil
	}
	f, err := os.Open(o.ConfigFile)
	if err != nil {
		return req, nil, fmt.Errorf("--config: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, settings.MaxFileSize+1))
	if err != nil {
		return req, nil, fmt.Errorf("--config: %w", err)
	}
	parsed, err := settings.Parse(text)
	if err != nil {
		return req, nil, fmt.Errorf("%s: %w", o.ConfigFile, err)
	}
	req.Config = new(strings.ToValidUTF8(string(plain.Decode(text)), "\ufffd"))
	return req, &parsed, nil
}

func settingFields(s settings.Settings) api.CheckSettings {
	size := func(mib int64) string {
		if mib == 0 {
			return ""
		}
		return fmt.Sprintf("%dM", mib)
	}
	fields := api.CheckSettings{
		Install: s.Install, Build: s.Build, Test: s.Test, Workdir: s.Workdir, Env: s.Env,
		Allow: s.Allow, AllowBuild: s.AllowBuild, TrustPackages: s.TrustPackages,
		PrivatePackages: s.PrivatePackages, PublicPackages: s.PublicPackages, Image: s.Image,
		Artifacts: s.Artifacts, Omit: s.Omit, History: s.History, Compare: s.Compare, CPUs: s.CPUs, Processes: s.Processes,
		Memory: size(s.MemoryMiB), Disk: size(s.DiskMiB), Output: size(s.OutputMiB),
	}
	if s.Timeout != 0 {
		fields.Timeout = s.Timeout.String()
	}
	return fields
}
