// Package forge reads the names of pull and merge requests, asks GitHub or GitLab where one points,
// and writes comments and statuses there.
//
// It trusts the Settings and the forges that they name. Any other forge is a stranger: it never sees their
// tokens, and cannot send the fetch to another host. Every answer is bounded and checked before it is returned.
package forge

import (
	"cmp"
	"net/url"
	"strings"
)

// Variables, so that tests can keep every request on loopback.
var (
	publicServer = "https://github.com"
	publicAPI    = "https://api.github.com"
	publicGitLab = "https://gitlab.com"
)

// Settings name the configured GitHub and GitLab. The zero value is github.com and gitlab.com with no token.
type Settings struct {
	GitHubAPI, GitHubServer, GitHubToken string
	// GitLabServer may have a path, if GitLab is installed under one.
	GitLabServer, GitLabToken string
}

// Origins lists the sites and the API of the configured forges.
func (s Settings) Origins() []string {
	return []string{Origin(s.server()), Origin(s.api()), Origin(s.Server(GitLab))}
}

// NamedOrigins is Origins without the forges that are only the defaults.
func (s Settings) NamedOrigins() (origins []string) {
	if s.GitHubServer+s.GitHubAPI != "" {
		origins = append(origins, Origin(s.server()), Origin(s.api()))
	}
	if s.GitLabServer != "" {
		origins = append(origins, Origin(s.GitLabServer))
	}
	return origins
}

// Server returns the site of the configured forge of a kind.
func (s Settings) Server(kind Kind) string {
	if kind == GitLab {
		return strings.TrimRight(cmp.Or(s.GitLabServer, publicGitLab), "/")
	}
	return s.server()
}

// gitLabProject returns the path of ref's project within the configured GitLab, if it is there.
func (s Settings) gitLabProject(ref Ref) (string, bool) {
	u, err := url.Parse(s.Server(GitLab))
	if err != nil || ref.Kind != GitLab || ref.Server != Origin(u.String()) {
		return "", false
	}
	return strings.CutPrefix("/"+ref.Project, u.Path+"/")
}

func (s Settings) server() string {
	return strings.TrimRight(cmp.Or(s.GitHubServer, publicServer), "/")
}

func (s Settings) api() string {
	return strings.TrimRight(cmp.Or(s.GitHubAPI, gitHubAPI(s.server())), "/")
}

func gitHubAPI(server string) string {
	if Origin(server) == Origin(publicServer) {
		return publicAPI
	}
	return server + "/api/v3"
}

// owns reports whether address is on the configured GitHub. Scheme and port count.
func (s Settings) owns(address string) bool {
	origin := Origin(address)
	return origin != "" && (origin == Origin(s.server()) || origin == Origin(s.api()))
}

// Hosts reports whether ref is a request on a configured forge.
func (s Settings) Hosts(ref Ref) bool {
	_, onGitLab := s.gitLabProject(ref)
	return onGitLab || ref.Kind == GitHub && (ref.Server == "" || s.owns(ref.Server))
}

// TokenFor returns the token of the configured forge that address is on, or "".
func (s Settings) TokenFor(address string) string {
	switch origin := Origin(address); {
	case s.owns(address):
		return s.GitHubToken
	case origin != "" && origin == Origin(s.Server(GitLab)):
		return s.GitLabToken
	}
	return ""
}

// CloneURL returns where ref's repository is by convention, for when the forge does not say.
func (s Settings) CloneURL(ref Ref) string {
	return cmp.Or(ref.Server, s.server()) + "/" + ref.Project + ".git"
}

// Origin returns the scheme, host and port of an HTTP or HTTPS address in a form that can be compared,
// and "" for anything else.
func Origin(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return ""
	}
	port, ok := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	if !ok {
		return ""
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), port)
}

func hostname(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}
