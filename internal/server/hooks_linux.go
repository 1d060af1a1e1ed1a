package server

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"cordon/internal/api/rest"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/report/publish"
	"cordon/internal/sandbox/engine"
	"cordon/internal/service/webhook"
)

// Hooks says which events of a forge a service takes.
type Hooks struct {
	webhook.Config
	GitHub, GitLab, Gitea webhook.Site
	// SigningToken is GitLab's. AppKey names a file.
	SigningToken, AppID, AppKey string
}

// configure completes the Config, and names a flag that is wrong or missing.
func (h *Hooks) configure(forges forge.Settings, engines engine.Set) (err error) {
	h.Publish.Forge, h.GitHub.Kind, h.GitLab.Kind, h.Gitea.Kind = forges, forge.GitHub, forge.GitLab, forge.Gitea
	if strings.TrimSpace(h.SigningToken) != "" {
		h.GitLab.SigningKey, err = webhook.SigningKey(h.SigningToken)
		if err != nil {
			return fmt.Errorf("--hook-gitlab-signing-token: %w", err)
		}
	}
	if err := errors.Join(h.addSite(h.GitHub), h.addSite(h.GitLab), h.addSite(h.Gitea)); err != nil || len(h.Sites) == 0 {
		return err
	}
	if err := h.Publish.ValidateLabels(); err != nil {
		return fmt.Errorf("--hook-publish-as and --public-url: %w", err)
	}
	h.Engine, err = engines.Named(h.Check.Engine)
	if err != nil {
		return fmt.Errorf("--hook-engine: %w", err)
	}
	return nil
}

// listed returns the repositories as patterns of trust, since the service's owner chose them.
func (h *Hooks) listed() (patterns []string) {
	for _, site := range h.Sites {
		for _, entry := range site.Repositories {
			patterns = append(patterns, h.Publish.Forge.Server(site.Kind)+"/"+strings.Replace(entry, "*", "**", 1))
		}
	}
	return patterns
}

func (h *Hooks) addSite(site webhook.Site) error {
	site.Secret = strings.TrimSpace(site.Secret)
	flag, signed := "--hook-"+site.Kind.String(), site.Secret != "" || len(site.SigningKey) > 0
	settings := h.Publish.Forge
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
		return fmt.Errorf("%s-repo needs the forge's site in --github-server-url, --gitlab-url or --gitea-url, such as https://git.example.com", flag)
	}
	h.Sites = append(h.Sites, site)
	if site.Kind == forge.GitHub && h.AppID+h.AppKey != "" {
		return h.openApp()
	} else if err := (publish.Options{Forge: settings}).Validate(example); err != nil {
		return fmt.Errorf("%s-repo: %w", flag, err)
	}
	return nil
}

func (h *Hooks) openApp() error {
	if strings.TrimSpace(h.AppID) == "" || h.AppKey == "" {
		return errors.New("a GitHub App needs both --github-app-id and --github-app-key")
	} else if strings.Contains(h.AppKey, "PRIVATE KEY") { // The error of a missing file would print it.
		return errors.New("--github-app-key takes the name of a file, not the key")
	}
	pem, err := os.ReadFile(h.AppKey)
	if err == nil {
		h.App, err = h.Publish.Forge.App(h.AppID, pem)
	}
	if err != nil {
		return fmt.Errorf("--github-app-key: %w", err)
	}
	return nil
}

func (s *Service) openHooks(routes *rest.Server) (*webhook.Hooks, error) {
	config := s.Hooks.Config
	config.Checks, config.DB, config.Log, config.Metrics = s.queue, s.parts.DB, s.Log, s.parts.Metrics
	hooks, err := webhook.Open(config)
	if err != nil {
		return nil, err
	}
	for _, site := range config.Sites {
		route := "/v1/hooks/" + site.Kind.String()
		routes.MountOpen("POST "+route, hooks.Handler(site))
		s.Log.Info("taking events", "path", route, "repositories", site.Repositories)
		if server := forge.Origin(s.Source.Forge.Server(site.Kind)); s.Source.Token != "" && !slices.Contains(s.Source.TokenHosts, server) {
			s.Log.Warn("a webhook's check will not use CORDON_GIT_TOKEN; if that is for this forge, add --git-token-host " + server)
		}
	}
	return hooks, nil
}
