package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"cordon/internal/api/rest"
	"cordon/internal/check"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/report/publish"
	"cordon/internal/service/webhook"
)

// hooksOptions is the part of serve that takes a forge's events.
type hooksOptions struct {
	github, gitlab              webhook.Site
	signingToken, appID, appKey string
	compare                     bool
	config                      webhook.Config
	hooks                       *webhook.Hooks
}

func (h *hooksOptions) addFlags(f *pflag.FlagSet) {
	h.github.Kind, h.gitlab.Kind = forge.GitHub, forge.GitLab
	f.Var(listOf(&h.github), "hook-github-repo", "check the pull requests of this `OWNER/REPO`, or of OWNER/* (repeatable)")
	f.StringVar(&h.github.Secret, "hook-github-secret", "", "the `SECRET` of GitHub's webhook; prefer the variable")
	f.StringVar(&h.appID, "github-app-id", "", "publish and fetch as the GitHub App with this `ID`")
	f.StringVar(&h.appKey, "github-app-key", "", "the PEM `FILE` with the app's private key")
	f.Var(listOf(&h.gitlab), "hook-gitlab-repo", "check the merge requests of this `GROUP/PROJECT`, or of GROUP/* (repeatable)")
	f.StringVar(&h.signingToken, "hook-gitlab-signing-token", "", "the signing `TOKEN` of GitLab's webhook; prefer the variable")
	f.StringVar(&h.gitlab.Secret, "hook-gitlab-secret", "", "its `SECRET` token, for a GitLab that cannot sign; likewise")
	f.BoolVar(&h.compare, "hook-compare", false, "give a webhook's check --compare")
	f.BoolVar(&h.config.Check.Merge, "hook-merge", false, "give a webhook's check --merge")
	f.StringVar(&h.config.Check.Engine, "hook-engine", "", "run a webhook's check on this `ENGINE` (default: the service's)")
	f.StringSliceVar(&h.config.Check.FailOn, "hook-fail-on", nil, "fail a webhook's check on a finding of this `KIND`, as --fail-on does")
	f.StringVar(&h.config.Publish.Name, "hook-publish-as", publish.DefaultName, "the `NAME` of a webhook's status and comment")
	f.StringVar(&h.config.Publish.Link, "public-url", "", "link each status to the dashboard at this `URL`")
}

func listOf(site *webhook.Site) eachValue {
	return repeated(func(entries string) error {
		for entry := range strings.FieldsSeq(strings.ReplaceAll(entries, ",", " ")) {
			name, err := webhook.Repository(site.Kind, entry)
			if err != nil {
				return err
			}
			site.Repositories = append(site.Repositories, name)
		}
		return nil
	})
}

// validate settles the config, and names a flag that is wrong or missing.
func (h *hooksOptions) validate(o *serveOptions) (err error) {
	if o.onDemand {
		return nil // No event can reach it.
	}
	c := &h.config
	c.Publish.Forge = o.checks.credentials.Forge
	if strings.TrimSpace(h.signingToken) != "" {
		if h.gitlab.SigningKey, err = webhook.SigningKey(h.signingToken); err != nil {
			return fmt.Errorf("--hook-gitlab-signing-token: %w", err)
		}
	}
	if err := errors.Join(h.addSite(h.github), h.addSite(h.gitlab)); err != nil || len(c.Sites) == 0 {
		return err
	}
	if err := c.Publish.ValidateLabels(); err != nil {
		return fmt.Errorf("--hook-publish-as and --public-url: %w", err)
	}
	if c.Engine, err = o.service.Engines.Named(c.Check.Engine); err != nil {
		return fmt.Errorf("--hook-engine: %w", err)
	}
	if h.compare {
		c.Check.Compare = &h.compare
	}
	if err := (check.Options{Request: c.Check}).Validate(); err != nil {
		return fmt.Errorf("--hook-fail-on: %w", err)
	}
	return nil
}

func (h *hooksOptions) addSite(site webhook.Site) error {
	site.Secret = strings.TrimSpace(site.Secret)
	flag, signed := "--hook-"+site.Kind.String(), site.Secret != "" || len(site.SigningKey) > 0
	settings := h.config.Publish.Forge
	example, _, named := settings.Request(site.Kind, "owner/repo", 1)
	_, withLogin := source.Redact(settings.Server(site.Kind))
	switch {
	case !signed && len(site.Repositories) == 0:
		return nil
	case !signed:
		return fmt.Errorf("%s-repo needs %[1]s-secret, or anyone could send events", flag)
	case len(site.Repositories) == 0:
		return fmt.Errorf("list the repositories to check with %s-repo", flag)
	case !named || withLogin:
		return fmt.Errorf("%s-repo needs the forge's site in --github-server-url or --gitlab-url, such as https://git.example.com", flag)
	}
	h.config.Sites = append(h.config.Sites, site)
	if site.Kind == forge.GitHub && h.appID+h.appKey != "" {
		return h.openApp()
	} else if err := (publish.Options{Forge: settings}).Validate(example); err != nil {
		return fmt.Errorf("%s-repo: %w", flag, err)
	}
	return nil
}

func (h *hooksOptions) openApp() error {
	if strings.TrimSpace(h.appID) == "" || h.appKey == "" {
		return errors.New("a GitHub App needs both --github-app-id and --github-app-key")
	} else if strings.Contains(h.appKey, "PRIVATE KEY") { // The error of a missing file would print it.
		return errors.New("--github-app-key takes the name of a file, not the key")
	}
	pem, err := os.ReadFile(h.appKey)
	if err == nil {
		h.config.App, err = h.config.Publish.Forge.App(h.appID, pem)
	}
	if err != nil {
		return fmt.Errorf("--github-app-key: %w", err)
	}
	return nil
}

// start follows validate. It is called once c.queue is open, and before it runs any check. stop is called before it closes.
func (h *hooksOptions) start(o *serveOptions, c *checksOptions, routes *rest.Server) (stop func(), err error) {
	h.config.Checks, h.config.DB, h.config.Log, h.config.Metrics = c.queue, o.service.DB, o.service.Log, o.service.Metrics
	if h.hooks, err = webhook.Open(h.config); err != nil {
		return nil, err
	}
	for _, site := range h.config.Sites {
		route := "/v1/hooks/" + site.Kind.String()
		routes.MountOpen("POST "+route, h.hooks.Handler(site))
		o.service.Log.Info("taking events", "path", route, "repositories", site.Repositories)
		if server := forge.Origin(c.credentials.Forge.Server(site.Kind)); c.credentials.Token != "" && !slices.Contains(c.credentials.TokenHosts, server) {
			o.service.Log.Warn("a webhook's check will not use CORDON_GIT_TOKEN; if that is for this forge, add --git-token-host " + server)
		}
	}
	return h.hooks.Close, nil
}

// readToken is the queue's Config.ReadToken.
func (h *hooksOptions) readToken(ctx context.Context, target string) (string, error) {
	return h.hooks.ReadToken(ctx, target)
}
