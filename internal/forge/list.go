package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Open is a pull or merge request that is open.
type Open struct {
	Number int
	// Head is its commit, and Title is its author's text.
	Head, Title string
}

// Repository names the project that owner/repo or an address stands for, if that is on a configured forge. The Number is 1.
func (s Settings) Repository(address string) (Ref, bool) {
	if ref, ok := Parse(WithNumber(address, 1)); ok && ref.Server == "" {
		return ref, true
	} else if ref, ok := s.Locate(address, 1); ok {
		return ref, true
	}
	u, err := url.Parse(asURL(address))
	if err != nil || u.Scheme == "ssh" && u.Hostname() != hostname(s.Server(GitLab)) || u.Scheme != "ssh" && Origin(address) != Origin(s.Server(GitLab)) {
		return Ref{}, false
	}
	project := strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), ".git")
	if site, _ := url.Parse(s.Server(GitLab)); u.Scheme != "ssh" {
		project = strings.TrimPrefix(project, site.Path)
	}
	ref, _, ok := s.Request(GitLab, strings.TrimPrefix(project, "/"), 1)
	return ref, ok
}

// List returns the open requests of a project on a configured forge that have all the labels.
func (s Settings) List(ctx context.Context, project Ref, labels []string, gitToken string) (all []Open, _ error) {
	// The names of the two forges' fields do not overlap, but for their labels.
	type item struct {
		Number, IID int
		Title, SHA  string
		Head        struct{ SHA string }
		Labels      []label
	}
	ask, address := s.pullRequest(project).caller, s.pullRequest(project).address("/pulls?state=open&")
	if project.Kind == GitLab {
		ask, address = s.mergeRequest(project).caller, s.mergeRequest(project).project+"/merge_requests?state=opened&"
	}
	ask.token = cmp.Or(ask.token, gitToken)
	err := each(ctx, ask, address, func(one item) {
		lacks := func(wanted string) bool {
			return !slices.ContainsFunc(one.Labels, func(l label) bool { return strings.EqualFold(l.Name, wanted) })
		}
		if !slices.ContainsFunc(labels, lacks) {
			all = append(all, Open{cmp.Or(one.Number, one.IID), strings.ToLower(cmp.Or(one.Head.SHA, one.SHA)), one.Title})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pull requests of %s: %w", project.Project, err)
	}
	return all, nil
}

// label is an object on GitHub, and a name on GitLab.
type label struct{ Name string }

func (l *label) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &l.Name)
	}
	return json.Unmarshal(text, (*struct{ Name string })(l))
}
