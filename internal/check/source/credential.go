package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"cordon/internal/forge"
)

// helper answers git from the environment, and stores nothing. Its printf is built into the shell,
// so the secret is in no process's arguments.
const helper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$CORDON_FETCH_USER" "$CORDON_FETCH_SECRET"; }; f`

// A tokenScope says where a Request's Token may go.
type tokenScope int

const (
	toForgesAndHosts tokenScope = iota
	toHostsOnly
	toTarget
)

// TokenFor returns Token if it may go to address. An origin includes its scheme, so plain HTTP must be spelled out.
func (req Request) TokenFor(address string) string {
	origin, forges := forge.Origin(address), req.Forge.NamedOrigins()
	switch {
	case req.tokenScope == toTarget, slices.Contains(req.TokenHosts, origin):
		return req.Token
	case req.tokenScope == toHostsOnly, len(req.TokenHosts) > 0 && req.Forge.TokenFor(address) != "":
		return ""
	case len(req.TokenHosts)+len(forges) == 0:
		// Whoever names a server has a token for that one, which the public forges should not see.
		forges = req.Forge.Origins()
	}
	if !slices.Contains(forges, origin) {
		return ""
	}
	return req.Token
}

// WithToken replaces this machine's Token with one that was given for this very target.
func (req Request) WithToken(token string) Request {
	req.Token, req.tokenScope = token, toTarget
	return req
}

// Unattended is for a target that no person chose. With no token of its own, it has
// this machine's only for TokenHosts: nothing else says which forge that one is for.
func (req Request) Unattended(token string) Request {
	if token != "" {
		return req.WithToken(token)
	}
	req.tokenScope = toHostsOnly
	return req
}

// TokenHost turns HOST, HOST:PORT or a URL with no path into one of TokenHosts. With no scheme it means HTTPS.
func TokenHost(entry string) (string, error) {
	entry = strings.TrimRight(strings.TrimSpace(entry), "/")
	if !strings.Contains(entry, "://") {
		entry = "https://" + entry
	}
	if u, err := url.Parse(entry); err != nil || forge.Origin(entry) == "" || u.User != nil || u.RequestURI() != "/" || strings.ContainsAny(entry, "*,#") {
		return "", errors.New("give one host, such as git.example.com, git.example.com:8443 or http://git.internal")
	}
	return forge.Origin(entry), nil
}

// logins returns the ways to run g against address, in the order to try them. Each carries the canary.
func logins(ctx context.Context, g git, address string, user *url.Userinfo, req Request) ([]git, error) {
	password, hasPassword := user.Password()
	if hasControl(req.Token + req.Forge.TokenFor(address) + user.Username() + password + req.Canary) {
		return nil, badInput("the credential for %s holds a control character; copy it again", displayURL(address))
	}
	origin := forge.Origin(address)
	if req.Token != "" {
		// The token is for wherever the user's insteadOf rules send the fetch.
		actual, err := g.output(ctx, "", "ls-remote", "--get-url", "--", address)
		if err != nil {
			return nil, fmt.Errorf("applying git's config to %s: %w", displayURL(address), err)
		}
		req.Token = req.TokenFor(actual)
		if req.Token != "" {
			origin = forge.Origin(actual)
		}
	}
	if req.Canary != "" {
		g = g.with(setting{"http.extraHeader", "X-Cordon-Canary: " + req.Canary})
	}
	g.secrets = []string{req.Token, req.Forge.GitHubToken, req.Forge.GitLabToken, req.Forge.GiteaToken, password, req.Canary}

	// With no credential of cordon's, the user's helpers decide, and GitHub's own reads this variable.
	own := g
	if token, ok := os.LookupEnv("GITHUB_TOKEN"); ok {
		own.env = []string{"GITHUB_TOKEN=" + token}
	}
	name := cmp.Or(user.Username(), "x-access-token")
	switch {
	case origin == "":
		return []git{own}, nil
	case req.Token != "":
		return []git{g.login(origin, name, req.Token)}, nil
	case hasPassword:
		return []git{g.login(origin, user.Username(), password)}, nil
	case user.Username() != "":
		// A lone name is either a token or an account that the user's helpers know.
		own = own.with(setting{"credential." + origin + ".username", name})
		asToken := g.login(origin, name, "")
		asToken.secrets = append(asToken.secrets, name)
		own.secrets = asToken.secrets
		return []git{asToken, own}, nil
	case req.Forge.TokenFor(address) != "":
		return []git{g.login(origin, name, req.Forge.TokenFor(address))}, nil
	}
	return []git{own}, nil
}

// login gives the credential to origin alone. The empty value takes the user's helpers off that origin,
// or git would hand them the credential to store.
func (g git) login(origin, name, secret string) git {
	key := "credential." + origin + ".helper"
	g = g.with(setting{key, ""}, setting{key, helper})
	g.env = []string{"CORDON_FETCH_USER=" + name, "CORDON_FETCH_SECRET=" + secret}
	g.secrets = append([]string{base64.StdEncoding.EncodeToString([]byte(name + ":" + secret))}, g.secrets...)
	return g
}

// secretOf returns the part of a URL's credential that an API would take as a token.
func secretOf(user *url.Userinfo) string {
	password, _ := user.Password()
	if password == "x-oauth-basic" {
		password = ""
	}
	return cmp.Or(password, user.Username())
}
