// Package request says what a check is asked to do. The command line, REST, MCP, the queue and
// its workers all hold this one value. It trusts nobody: whoever takes one from a caller decides
// whether that caller may set Trust, and must set PublicOnly.
package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/forge"
)

// Request asks for a check. A new option is one field here, with the tags that settings.Option
// describes, or in settings.Settings if it is a key of cordon.yaml too.
type Request struct {
	Target string `json:"target" flag:"-" minLength:"1" maxLength:"4096" doc:"A git URL, owner/repo#N, owner/repo with pr, a pull or merge request's URL, or an absolute path on the service's machine. With upload, only the name for the report."`
	Upload string `json:"upload,omitempty" flag:"-" minLength:"1" maxLength:"64" doc:"The ID of the upload that holds the commits. It serves one check."`
	PR     int    `json:"pr,omitempty" arg:"N" minimum:"1" maximum:"2147483647" doc:"The target's pull or merge request."`
	Head   string `json:"head,omitempty" arg:"COMMIT" parse:"name" minLength:"1" maxLength:"1024" doc:"The commit to check. A request that points elsewhere is refused."`
	Base   string `json:"base,omitempty" arg:"REF" parse:"name" minLength:"1" maxLength:"1024" doc:"The ref whose cordon.yaml is obeyed. Default: the target or default branch."`
	Merge  bool   `json:"merge,omitempty" doc:"Check the merge of the head and the base."`

	Trust      []string `json:"trust,omitempty" arg:"PATTERN" parse:"repository" split:"," maxItems:"1024" doc:"Repositories whose cordon.yaml may open the network, and whose dependencies get your credentials: owner/repo, owner/*, a URL or a path. Over the API it needs the main key."`
	PublicOnly bool     `json:"public_only,omitempty" flag:"-" doc:"Reach only public addresses, whatever is allowed. Always so for a key without the scope private-network."`

	Job    []string `json:"job,omitempty" arg:"NAME" parse:"name" split:"," maxItems:"32" doc:"The only jobs to run."`
	Config *string  `json:"config,omitempty" flag:"-" doc:"The text of a settings file to obey instead of the base's."`
	Plan   bool     `json:"plan,omitempty" doc:"Say what would run, and run nothing."`
	Shell  bool     `json:"shell,omitempty" doc:"When a stage fails, keep its sandbox for a terminal, still offline. The check waits for it."`
	Engine string   `json:"engine,omitempty" flag:"-" maxLength:"64"`

	NoArtifacts bool `json:"no_artifacts,omitempty" flag:"-" doc:"Keep no artifacts."`
	NoAudit     bool `json:"no_audit,omitempty" doc:"Look nothing up outside the registry."`
	NoCache     bool `json:"no_cache,omitempty" doc:"Neither use nor keep an install, a package, the base's result or the audit's answers."`
	NoCompare   bool `json:"no_compare,omitempty" doc:"Do not run the base, whose own failures then count against the pull request."`
	NoDecoys    bool `json:"no_decoys,omitempty" doc:"Put no decoy credentials in the sandbox."`

	GitToken    string `json:"git_token,omitempty" flag:"-" maxLength:"8192" doc:"For the fetch, in place of the service's. Never stored or shown."`
	GitHubToken string `json:"github_token,omitempty" flag:"-" maxLength:"8192" doc:"For the service's GitHub, likewise."`
	// GitHub, GitLab and Gitea are the sites of the machine that runs the check. On fills them in.
	GitHub, GitLab, Gitea string `json:"-"`

	// Settings win over the settings file, whose keys they are.
	settings.Settings
}

// Options lists the fields that are flags and variables of `cordon check`.
var Options = settings.OptionsOf[Request](map[string]settings.Parser{"name": name, "repository": ParsePattern})

// ErrEmpty keeps a script's unset variable from dropping a pin without a word.
var ErrEmpty = errors.New("it is empty; give it a value, or leave it out")

func name(text string) (string, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return "", ErrEmpty
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New("it holds a control character")
	}
	return text, nil
}

// Normalized holds each option to the rules of its flag. Its error starts with the option's name.
func (r Request) Normalized() (Request, error) {
	for _, option := range Options {
		if err := option.Reparse(&r); err != nil {
			return r, fmt.Errorf("%s: %w", option.Name, err)
		}
	}
	return r, nil
}

// On returns the request as a machine runs it, which adds the repositories that its owner trusts.
// Those do not cover an upload, whose sender may call it by any name.
func (r Request) On(machine Request, forges forge.Settings) Request {
	if r.Upload == "" {
		r.Trust = slices.Concat(r.Trust, machine.Trust)
	}
	r.GitHub, r.GitLab, r.Gitea = forges.GitHubServer, forges.GitLabServer, forges.GiteaServer
	return r
}

// Fetch says what to fetch, with the credentials and forges of a machine.
func (r Request) Fetch(machine source.Request) source.Request {
	machine.Target, machine.PR, machine.Head, machine.Base = r.Target, r.PR, r.Head, r.Base
	machine.PublicOnly, machine.Trusted = r.PublicOnly, r.Trusts(r.Target)
	return machine
}
