package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Open is a pull or merge request that is open.
type Open struct {
	Number int
	// Head is its commit, and Title is its author's text.
	Head, Title string
	// Branch is its target, and Project the repository as the forge spells it, if it says.
	Branch, Project string
	Updated         time.Time
}

// Repository names the project that owner/repo or an address stands for, if that is on a configured forge. The Number is 1.
func (s Settings) Repository(address string) (Ref, bool) {
	if ref, ok := Parse(WithNumber(address, 1)); ok && ref.Server == "" {
		return ref, true
	}
	return s.Locate(address, 1)
}

// List returns the open requests of a project on a configured forge that have all the labels.
func (s Settings) List(ctx context.Context, project Ref, labels []string, gitToken string) (all []Open, _ error) {
	// GitLab has other names for most fields.
	type item struct {
		Number, IID int
		Title, SHA  string
		Head        struct{ SHA string }
		Labels      []label
		Target      string    `json:"target_branch"`
		Updated     time.Time `json:"updated_at"`
		Base        struct {
			Ref  string
			Repo listedProject
		}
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
			all = append(all, Open{
				Number: cmp.Or(one.Number, one.IID), Head: strings.ToLower(cmp.Or(one.Head.SHA, one.SHA)), Title: one.Title,
				Branch: cmp.Or(one.Base.Ref, one.Target), Project: one.Base.Repo.FullName, Updated: one.Updated,
			})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pull requests of %s: %w", project.Project, err)
	}
	return all, nil
}

// label is a name on GitLab, and elsewhere an object.
type label struct{ Name string }

func (l *label) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &l.Name)
	}
	return json.Unmarshal(text, (*struct{ Name string })(l))
}
