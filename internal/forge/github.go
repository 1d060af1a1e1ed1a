package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const (
	// MaxComment is the most characters that GitHub takes in a comment.
	MaxComment = 65536
	// maxPage has room for a hundred of the longest comments, so that no stranger can make a page too long to read.
	maxPage  = 64 << 20
	maxPages = 100
)

// pullRequest is GitHub's Thread, and Gitea's, whose API follows it.
type pullRequest struct {
	caller
	api, project string
	number       int
}

func (s Settings) pullRequest(ref Ref) pullRequest {
	project, _ := s.within(ref)
	return pullRequest{s.caller(ref.Kind), s.apiOf(ref.Kind), project, ref.Number}
}

// A Comment is one in a pull request's conversation.
type Comment struct {
	ID   int64
	Body string
	User struct{ Login string }
}

// A Status is a commit status. Its State is pending, success, failure, error or canceled.
type Status struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url,omitempty"`
}

func (p pullRequest) address(format string, args ...any) string {
	return p.api + "/repos/" + p.project + fmt.Sprintf(format, args...)
}

func (p pullRequest) Pull(ctx context.Context) (Pull, error) {
	return p.pull(ctx, p.address("/pulls/%d", p.number))
}

// PullsFrom lists the open pull requests to repo, on the configured GitHub, from a branch of the repository fork that point to head.
func (s Settings) PullsFrom(ctx context.Context, repo Ref, fork, branch, head string) (numbers []int, _ error) {
	type pull struct {
		Number int
		Head   struct {
			SHA, Ref string
			Repo     struct {
				FullName string `json:"full_name"`
			}
		}
	}
	to := s.pullRequest(repo)
	owner, _, _ := strings.Cut(fork, "/")
	err := each(ctx, to.caller, to.address("/pulls?state=open&head=%s&", url.QueryEscape(owner+":"+branch)), func(p pull) {
		// Anyone can open a request with another's commit, so the commit alone will not do.
		if p.Head.SHA == head && p.Head.Ref == branch && strings.EqualFold(p.Head.Repo.FullName, fork) {
			numbers = append(numbers, p.Number)
		}
	})
	return numbers, err
}

func (p pullRequest) OwnComments(ctx context.Context, marker string) (own []Comment, _ error) {
	var marked []Comment
	err := each(ctx, p.caller, p.address("/issues/%d/comments?", p.number), func(c Comment) {
		if strings.HasPrefix(c.Body, marker) {
			marked = append(marked, c)
		}
	})
	if err != nil || len(marked) == 0 {
		return nil, err
	}
	login, err := p.login(ctx)
	for _, c := range marked {
		if err == nil && strings.EqualFold(c.User.Login, login) {
			own = append(own, c)
		}
	}
	return own, err
}

// login names the token's owner. GitHub refuses /user to an app, Actions included, but tells it through GraphQL.
func (p pullRequest) login(ctx context.Context) (string, error) {
	var user struct{ Login string }
	_, err := p.call(ctx, http.MethodGet, p.api+"/user", nil, &user, true)
	if p.kind == GitHub && denied(err) {
		var answer struct {
			Data struct{ Viewer struct{ Login string } }
		}
		graphQL := strings.TrimSuffix(p.api, "/v3") + "/graphql"
		_, err = p.call(ctx, http.MethodPost, graphQL, map[string]string{"query": "{viewer{login}}"}, &answer, true)
		if denied(err) {
			return "github-actions[bot]", nil // No stranger can have this name.
		}
		if app := answer.Data.Viewer.Login; app != "" {
			user.Login = strings.TrimSuffix(app, "[bot]") + "[bot]"
		}
	}
	if err == nil && user.Login == "" {
		err = p.notTheAPI()
	}
	return user.Login, err
}

func denied(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && !r.limited() && (r.code == http.StatusForbidden || r.code == http.StatusNotFound)
}

func (p pullRequest) AddComment(ctx context.Context, body string) error {
	return p.write(ctx, http.MethodPost, p.address("/issues/%d/comments", p.number), map[string]string{"body": body}, false)
}

func (p pullRequest) EditComment(ctx context.Context, id int64, body string) error {
	return p.write(ctx, http.MethodPatch, p.address("/issues/comments/%d", id), map[string]string{"body": body}, true)
}

func (p pullRequest) DeleteComment(ctx context.Context, id int64) error {
	return p.remove(ctx, p.address("/issues/comments/%d", id))
}

// SetStatus takes a whole commit ID only, since GitHub would also take a branch's name.
func (p pullRequest) SetStatus(ctx context.Context, commit string, status Status) error {
	if !commitID.MatchString(commit) {
		return errPartialID
	}
	return p.write(ctx, http.MethodPost, p.address("/statuses/%s", commit), status.onGitHub(), true)
}

func (s Status) onGitHub() Status {
	if s.State == "canceled" {
		s.State = "error"
	}
	return s
}

// HasStatus reads the combined status, which has the latest one of each name.
func (p pullRequest) HasStatus(ctx context.Context, commit string, status Status) (has bool, _ error) {
	if !commitID.MatchString(commit) {
		return false, errPartialID
	}
	type combined struct {
		Statuses []struct {
			Status
			// Gitea calls the state this.
			OnGitea string `json:"status"`
		}
	}
	err := pages(ctx, p.caller, p.address("/commits/%s/status?", commit), func(page combined) {
		for _, s := range page.Statuses {
			s.State = cmp.Or(s.State, s.OnGitea)
			has = has || s.Status == status.onGitHub()
		}
	})
	return has, err
}
