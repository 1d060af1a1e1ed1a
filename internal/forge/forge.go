// Package forge reads the names of pull and merge requests, asks GitHub, GitLab or Gitea where one points,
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

// Settings name the configured forges. The zero value is github.com and gitlab.com with no token.
type Settings struct {
	GitHubAPI, GitHubServer, GitHubToken string
	// GitLabServer may have a path, if GitLab is installed under one.
	GitLabServer, GitLabToken string
	// GiteaServer may have one too. It has no default.
	GiteaServer, GiteaToken string
}

// Origins lists the sites and the API of the configured forges.
func (s Settings) Origins() []string {
	return append(s.NamedOrigins(), Origin(s.server()), Origin(s.api()), Origin(s.Server(GitLab)))
}

// NamedOrigins is Origins without the forges that are only the defaults.
func (s Settings) NamedOrigins() (origins []string) {
	if s.GitHubServer+s.GitHubAPI != "" {
		origins = append(origins, Origin(s.server()), Origin(s.api()))
	}
	for _, server := range []string{s.GitLabServer, s.GiteaServer} {
		if server != "" {
			origins = append(origins, Origin(server))
		}
	}
	return origins
}

// Server returns the site of the configured forge of a kind, or "".
func (s Settings) Server(kind Kind) string {
	return strings.TrimRight([]string{GitHub: s.server(), GitLab: cmp.Or(s.GitLabServer, publicGitLab), Gitea: s.GiteaServer}[kind], "/")
}

// Token returns the token of the configured forge of a kind.
func (s Settings) Token(kind Kind) string {
	return []string{GitHub: s.GitHubToken, GitLab: s.GitLabToken, Gitea: s.GiteaToken}[kind]
}

func (s Settings) apiOf(kind Kind) string {
	return []string{GitHub: s.api(), GitLab: s.Server(GitLab) + "/api/v4", Gitea: s.Server(Gitea) + "/api/v1"}[kind]
}

func (s Settings) caller(kind Kind) caller { return caller{kind: kind, token: s.Token(kind)} }

// within returns the name of ref's project on the configured forge of its kind, if it is there.
func (s Settings) within(ref Ref) (string, bool) {
	if ref.Kind == GitHub {
		return ref.Project, ref.Server == "" || s.owns(ref.Server)
	}
	u, err := url.Parse(s.Server(ref.Kind))
	if err != nil || ref.Server != Origin(u.String()) {
		return "", false
	}
	project, ok := strings.CutPrefix("/"+ref.Project, u.Path+"/")
	return project, ok && (ref.Kind == GitLab || ownerAndName.MatchString(project))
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
	_, ok := s.within(ref)
	return ok
}

// TokenFor returns the token of the configured forge that address is on, or "".
func (s Settings) TokenFor(address string) string {
	switch origin := Origin(address); {
	case s.owns(address):
		return s.GitHubToken
	case origin != "" && origin == Origin(s.Server(GitLab)):
		return s.GitLabToken
	case origin != "" && origin == Origin(s.Server(Gitea)):
		return s.GiteaToken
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
