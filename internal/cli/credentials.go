package cli

import (
	"github.com/spf13/pflag"

	"cordon/internal/check/source"
	"cordon/internal/forge"
)

// addMachineFlags is for the commands that fetch, with this machine's credentials, what others name.
func addMachineFlags(f *pflag.FlagSet, to *source.Request) {
	addSourceFlags(f, to)
	f.Var(repeated(func(entry string) error {
		host, err := source.TokenHost(entry)
		to.TokenHosts = append(to.TokenHosts, host)
		return err
	}), "git-token-host", "send --git-token only to this `HOST` (repeatable); a webhook's check gets it for no other")
	addGitLabFlags(f, &to.Forge)
}

func addGitLabFlags(f *pflag.FlagSet, to *forge.Settings) {
	f.StringVar(&to.GitLabToken, "gitlab-token", "", "`TOKEN` for GitLab; prefer the variable, which other users cannot see")
	f.StringVar(&to.GitLabServer, "gitlab-url", "", "the `URL` of GitLab's site (default: gitlab.com)")
}
