package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
)

// A listedProject is an item of any forge's list of repositories.
type listedProject struct {
	FullName string `json:"full_name"`
	Path     string `json:"path_with_namespace"`
}

// Projects names the repositories that the token's owner is a member of, and so may set a status in.
func (s Settings) Projects(ctx context.Context, kind Kind) (names []string, _ error) {
	route := "/user/repos?"
	if kind == GitLab {
		route = "/projects?membership=true&simple=true&"
	}
	err := each(ctx, s.caller(kind), s.apiOf(kind)+route, func(p listedProject) { names = append(names, cmp.Or(p.Path, p.FullName)) })
	return names, err
}

// Projects names the repositories that the app is installed in.
func (a *App) Projects(ctx context.Context) (names []string, _ error) {
	app, err := a.caller()
	if err != nil {
		return nil, err
	}
	type installation struct {
		ID        int64
		Suspended *string `json:"suspended_at"`
	}
	var all []installation
	if err := each(ctx, app, a.api+"/app/installations?", func(i installation) { all = append(all, i) }); err != nil {
		return nil, err
	}
	for _, i := range all {
		if i.Suspended != nil {
			continue
		}
		var token appToken
		asked := map[string]any{"permissions": map[string]string{"metadata": "read"}}
		if _, err := app.call(ctx, http.MethodPost, fmt.Sprintf("%s/app/installations/%d/access_tokens", a.api, i.ID), asked, &token, true); err != nil {
			return nil, err
		}
		err := pages(ctx, caller{kind: GitHub, token: token.Token}, a.api+"/installation/repositories?", func(page struct{ Repositories []listedProject }) {
			for _, p := range page.Repositories {
				names = append(names, p.FullName)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}
