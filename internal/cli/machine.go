package cli

import (
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"cordon/internal/check/request"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/report/note"
	"cordon/internal/server"
)

// addMachineFlags is for the commands that run checks on this machine.
func addMachineFlags(f *pflag.FlagSet, m *server.Machine) {
	addLookupFlags(f, m)
	addEngineFlags(f, &m.Engines)
}

func addAuditFlags(f *pflag.FlagSet, m *server.Machine) {
	f.StringVar(&m.Audit.DepsDevURL, "depsdev-url", "", "the base `URL` of deps.dev")
	f.StringVar(&m.Audit.OSVURL, "osv-url", "", "the base `URL` of OSV")
	f.StringVar(&m.Audit.OSVExportURL, "osv-export-url", "", "the base `URL` of the export of OSV that private names are matched against")
	f.StringVar(&m.Audit.OfflineDir, "osv-offline", "", "audit against OSV's data in `FOLDER`, and ask neither service")
	f.DurationVar(&m.Audit.Timeout, "audit-timeout", 0, "the audit's look-ups may take `TIME` (default 45s)")
}

// addLookupFlags adds the services that a check asks.
func addLookupFlags(f *pflag.FlagSet, m *server.Machine) {
	addAuditFlags(f, m)
	f.StringVar(&m.Model.URL, "model-url", "", "the /v1 `URL` of an OpenAI-compatible server that words the note")
	f.StringVar(&m.Model.Name, "model", "", "the model's `NAME`")
	f.StringVar(&m.Model.Key, "model-key", "", "the server's `KEY`; prefer the variable")
	f.DurationVar(&m.Model.Timeout, "model-timeout", note.DefaultTimeout, "use the template if the model takes over this `TIME`")
}

func addEngineFlags(f *pflag.FlagSet, e *server.Engines) {
	f.StringVar(&e.Name, "engine", "", "use only this `ENGINE`: gvisor or microvm (default: gvisor, unless a request names one)")
	f.StringVar(&e.Runsc, "runsc", "", "use the gVisor release at `PATH`")
	f.StringVar(&e.QEMU, "qemu", "", "run microVMs with the QEMU at `PATH`")
	f.StringVar(&e.Kernel, "kernel", "", "boot microVMs from the Linux image at `PATH`")
	f.StringVar(&e.Accel, "accel", "", "run microVMs by this `MEANS`: kvm, tcg (emulation) or auto, the default")
	f.BoolVar(&e.ColdBoot, "cold-boot", false, "boot each microVM, instead of copying a booted one")
}

// addTrustFlag is check's own flag, for every check of a machine.
func addTrustFlag(f *pflag.FlagSet, into *request.Request) {
	addOption(f, request.Options[slices.IndexFunc(request.Options, func(o settings.Option[request.Request]) bool { return o.Name == "trust" })], into)
}

func addGitFlags(f *pflag.FlagSet, to *source.Request) {
	f.StringVar(&to.Token, "git-token", "", "`TOKEN` for the fetch, sent only to the configured forges and --git-token-host; prefer the variable")
	f.Var(repeated(func(entry string) error {
		host, err := source.TokenHost(entry)
		to.TokenHosts = append(to.TokenHosts, host)
		return err
	}), "git-token-host", "a `HOST` that may get --git-token, over HTTPS unless written as http://HOST; a webhook's check gets it for no other")
}

func addGitHubFlags(f *pflag.FlagSet, to *forge.Settings) {
	f.StringVar(&to.GitHubToken, "github-token", "", "`TOKEN` for GitHub; prefer the variable")
	f.StringVar(&to.GitHubAPI, "github-api-url", "", "the `URL` of GitHub's API")
	f.StringVar(&to.GitHubServer, "github-server-url", "", "the `URL` of GitHub's site")
}

func addOtherForgeFlags(f *pflag.FlagSet, to *forge.Settings) {
	f.StringVar(&to.GitLabToken, "gitlab-token", "", "`TOKEN` for GitLab; prefer the variable")
	f.StringVar(&to.GitLabServer, "gitlab-url", "", "the `URL` of GitLab's site (default: gitlab.com)")
	f.StringVar(&to.GiteaToken, "gitea-token", "", "`TOKEN` for Gitea or Forgejo; prefer the variable")
	f.StringVar(&to.GiteaServer, "gitea-url", "", "the `URL` of Gitea's or Forgejo's site")
}

// exitOnFailure gives a code to an error that is not the call's fault.
func exitOnFailure(err error, code int) error {
	if _, failed := errors.AsType[server.Failure](err); failed {
		return &exit{code, err}
	}
	return err
}
