// Package forge reads the names of pull and merge requests, asks GitHub or GitLab where one points,
// and writes comments and statuses on GitHub.
//
// It trusts the Settings and the GitHub that they name. Any other forge is a stranger: it never sees that GitHub's
// token, and cannot send the fetch to another host. Every answer is bounded and checked before it is returned.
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
)

// Settings name the configured GitHub, from GITHUB_API_URL, GITHUB_SERVER_URL and GITHUB_TOKEN.
// The zero value is github.com with no token.
type Settings struct{ GitHubAPI, GitHubServer, GitHubToken string }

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

// Hosts reports whether ref is a pull request on the configured GitHub.
func (s Settings) Hosts(ref Ref) bool {
	return ref.Kind == GitHub && (ref.Server == "" || s.owns(ref.Server))
}

// TokenFor returns GitHubToken if address is on the configured GitHub, and "" otherwise.
func (s Settings) TokenFor(address string) string {
	if !s.owns(address) {
		return ""
	}
	return s.GitHubToken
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
