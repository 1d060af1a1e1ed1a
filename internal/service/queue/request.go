package queue

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/forge"
)

func badField(name, format string, args ...any) error {
	return api.Errorf(api.Invalid, "%s: %s", name, fmt.Sprintf(format, args...))
}

// validate refuses what can be known to be wrong without a fetch, and says whether the request holds a secret.
func (c *Config) validate(req api.CreateCheck) (secret bool, err error) {
	if err := validateSource(req); err != nil {
		return false, err
	}
	if _, err := c.Engines.Named(req.Engine); err != nil {
		return false, badField("engine", "%v", err)
	}
	if _, err := req.Normalized(); err != nil {
		return false, api.Errorf(api.Invalid, "%v", err)
	}
	if err := (check.Options{Request: req}).Validate(); err != nil {
		return false, badField("fail_on", "%v", err)
	}
	if req.Plan && req.Shell {
		return false, badField("shell", "a plan runs nothing, so it has no sandbox to open")
	}
	if req.Shell && c.Scheduler != nil {
		return false, badField("shell", "this service's checks run on workers, which open no shell")
	}
	var file settings.Settings
	if req.Config != nil {
		file, err = settings.Parse([]byte(*req.Config))
		if err != nil {
			return false, badField("config", "%v", err)
		}
	}
	_, inTarget := source.Redact(req.Target)
	inJobs := slices.ContainsFunc(file.Jobs, func(j settings.Job) bool { return len(j.Settings.Env) > 0 })
	return inTarget || inJobs || len(req.Env)+len(file.Env) > 0 || req.GitToken+req.GitHubToken != "", nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func validateSource(req api.CreateCheck) error {
	for name, text := range map[string]string{
		"target": req.Target, "git_token": strings.TrimSpace(req.GitToken), "github_token": strings.TrimSpace(req.GitHubToken),
	} {
		if strings.ContainsFunc(text, unicode.IsControl) || (text != "" && isBlank(text)) {
			return badField(name, "it is blank, or holds a control character")
		}
	}
	ref, named := forge.Parse(req.Target)
	switch {
	case req.Target == "":
		return badField("target", "it is empty")
	case req.Upload != "" && req.Head+req.Base != "":
		return badField("upload", "it has chosen the head and the base; leave those fields out")
	case req.Upload != "":
	case named && req.PR != 0 && req.PR != ref.Number:
		return badField("pr", "%d disagrees with the target, which names %s; leave it out", req.PR, ref)
	case !source.OnServer(req.Target) && !filepath.IsAbs(req.Target) && !strings.HasPrefix(req.Target, "file://"):
		// The service's working folder is not the caller's.
		return badField("target", "%q is not a git URL, owner/repo#N, a pull or merge request's URL, or an absolute path on the service's machine", source.Display(req.Target))
	}
	return nil
}
