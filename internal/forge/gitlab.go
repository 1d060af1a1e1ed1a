package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// mergeRequest is GitLab's Thread.
type mergeRequest struct {
	caller
	api, project string // addresses
	number       int
}

func (s Settings) mergeRequest(ref Ref) mergeRequest {
	project, _ := s.within(ref)
	api := s.apiOf(GitLab)
	return mergeRequest{s.caller(GitLab), api, api + "/projects/" + url.QueryEscape(project), ref.Number}
}

func (m mergeRequest) address(rest string) string {
	return fmt.Sprintf("%s/merge_requests/%d%s", m.project, m.number, rest)
}

func (m mergeRequest) Pull(ctx context.Context) (Pull, error) { return m.pull(ctx, m.address("")) }

func (m mergeRequest) OwnComments(ctx context.Context, marker string) (own []Comment, _ error) {
	type user struct{ ID int64 }
	type note struct {
		Comment
		Author user
	}
	var me user
	if _, err := m.call(ctx, http.MethodGet, m.api+"/user", nil, &me, true); err != nil {
		return nil, err
	} else if me.ID == 0 {
		return nil, m.notTheAPI()
	}
	err := each(ctx, m.caller, m.address("/notes?order_by=created_at&sort=asc&"), func(n note) {
		if n.Author == me && strings.HasPrefix(n.Body, marker) {
			own = append(own, n.Comment)
		}
	})
	return own, err
}

// GitLab obeys a line such as /merge with the token's rights. It skips code blocks, but not by Markdown's rules in every version.
var quickAction = regexp.MustCompile(`(?m)^\r*/`)

func noteOf(body string) map[string]string {
	return map[string]string{"body": quickAction.ReplaceAllString(body, " /")}
}

func (m mergeRequest) AddComment(ctx context.Context, body string) error {
	return m.write(ctx, http.MethodPost, m.address("/notes"), noteOf(body), false)
}

func (m mergeRequest) EditComment(ctx context.Context, id int64, body string) error {
	return m.write(ctx, http.MethodPut, m.address(fmt.Sprint("/notes/", id)), noteOf(body), true)
}

func (m mergeRequest) DeleteComment(ctx context.Context, id int64) error {
	return m.remove(ctx, m.address(fmt.Sprint("/notes/", id)))
}
