package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"

	"cordon/internal/forge"
)

// helper answers git from the environment, and stores nothing. Its printf is built into the shell,
// so the secret is in no process's arguments.
const helper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$CORDON_FETCH_USER" "$CORDON_FETCH_SECRET"; }; f`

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
		origin = forge.Origin(actual)
	}
	if req.Canary != "" {
		g = g.with(setting{"http.extraHeader", "X-Cordon-Canary: " + req.Canary})
	}
	g.secrets = []string{req.Token, req.Forge.GitHubToken, password, req.Canary}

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
		return []git{g.login(origin, name, req.Forge.GitHubToken)}, nil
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
