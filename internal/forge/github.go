package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	// MaxComment is the most characters that GitHub takes in a comment.
	MaxComment = 65536
	// maxPage has room for a hundred of the longest comments, so that no stranger can make a page too long to read.
	maxPage  = 64 << 20
	maxPages = 100
)

// A Repository is a project on the configured GitHub, reached with GitHubToken.
type Repository struct {
	caller
	api, project string
}

// Repository returns the repository of a ref that s Hosts.
func (s Settings) Repository(ref Ref) Repository {
	return Repository{caller{kind: GitHub, token: s.GitHubToken}, s.api(), ref.Project}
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

func (r Repository) address(format string, args ...any) string {
	return r.api + "/repos/" + r.project + fmt.Sprintf(format, args...)
}

// Head returns the commit that a pull request points to now.
func (r Repository) Head(ctx context.Context, number int) (string, error) {
	pull, err := pullRequest{r, number}.Pull(ctx)
	return pull.Head, err
}

// PullsFrom lists the open pull requests from a branch of the repository fork that point to head.
func (r Repository) PullsFrom(ctx context.Context, fork, branch, head string) (numbers []int, _ error) {
	type pull struct {
		Number int
		Head   struct {
			SHA, Ref string
			Repo     struct {
				FullName string `json:"full_name"`
			}
		}
	}
	owner, _, _ := strings.Cut(fork, "/")
	err := each(ctx, r.caller, r.address("/pulls?state=open&head=%s&", url.QueryEscape(owner+":"+branch)), func(p pull) {
		// Anyone can open a request with another's commit, so the commit alone will not do.
		if p.Head.SHA == head && p.Head.Ref == branch && strings.EqualFold(p.Head.Repo.FullName, fork) {
			numbers = append(numbers, p.Number)
		}
	})
	return numbers, err
}

// OwnComments returns, oldest first, the comments that start with marker and that the token's owner wrote.
func (r Repository) OwnComments(ctx context.Context, number int, marker string) (own []Comment, _ error) {
	var marked []Comment
	err := each(ctx, r.caller, r.address("/issues/%d/comments?", number), func(c Comment) {
		if strings.HasPrefix(c.Body, marker) {
			marked = append(marked, c)
		}
	})
	if err != nil || len(marked) == 0 {
		return nil, err
	}
	login, err := r.login(ctx)
	for _, c := range marked {
		if err == nil && strings.EqualFold(c.User.Login, login) {
			own = append(own, c)
		}
	}
	return own, err
}

// login names the token's owner. GitHub refuses /user to an app, Actions included, but tells it through GraphQL.
func (r Repository) login(ctx context.Context) (string, error) {
	var user struct{ Login string }
	_, err := r.call(ctx, http.MethodGet, r.api+"/user", nil, &user, true)
	if denied(err) {
		var answer struct {
			Data struct{ Viewer struct{ Login string } }
		}
		graphQL := strings.TrimSuffix(r.api, "/v3") + "/graphql"
		if _, err = r.call(ctx, http.MethodPost, graphQL, map[string]string{"query": "{viewer{login}}"}, &answer, true); denied(err) {
			return "github-actions[bot]", nil // No stranger can have this name.
		}
		if app := answer.Data.Viewer.Login; app != "" {
			user.Login = strings.TrimSuffix(app, "[bot]") + "[bot]"
		}
	}
	if err == nil && user.Login == "" {
		err = r.notTheAPI()
	}
	return user.Login, err
}

func denied(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && !r.limited() && (r.code == http.StatusForbidden || r.code == http.StatusNotFound)
}

// AddComment posts a comment.
func (r Repository) AddComment(ctx context.Context, number int, body string) error {
	return r.write(ctx, http.MethodPost, r.address("/issues/%d/comments", number), map[string]string{"body": body}, false)
}

// EditComment replaces a comment's text.
func (r Repository) EditComment(ctx context.Context, id int64, body string) error {
	return r.write(ctx, http.MethodPatch, r.address("/issues/comments/%d", id), map[string]string{"body": body}, true)
}

// DeleteComment removes a comment, if it is still there.
func (r Repository) DeleteComment(ctx context.Context, id int64) error {
	return r.remove(ctx, r.address("/issues/comments/%d", id))
}

// SetStatus takes a whole commit ID only, since GitHub would also take a branch's name.
func (r Repository) SetStatus(ctx context.Context, commit string, status Status) error {
	if !commitID.MatchString(commit) {
		return errPartialID
	}
	return r.write(ctx, http.MethodPost, r.address("/statuses/%s", commit), status.onGitHub(), true)
}

func (s Status) onGitHub() Status {
	if s.State == "canceled" {
		s.State = "error"
	}
	return s
}

// pullRequest is GitHub's Thread.
type pullRequest struct {
	Repository
	number int
}

func (p pullRequest) Pull(ctx context.Context) (Pull, error) {
	return p.pull(ctx, p.address("/pulls/%d", p.number))
}

func (p pullRequest) OwnComments(ctx context.Context, marker string) ([]Comment, error) {
	return p.Repository.OwnComments(ctx, p.number, marker)
}

func (p pullRequest) AddComment(ctx context.Context, body string) error {
	return p.Repository.AddComment(ctx, p.number, body)
}

// HasStatus reads the combined status, which has the latest one of each name.
func (p pullRequest) HasStatus(ctx context.Context, commit string, status Status) (has bool, _ error) {
	if !commitID.MatchString(commit) {
		return false, errPartialID
	}
	type combined struct{ Statuses []Status }
	err := pages(ctx, p.caller, p.address("/commits/%s/status?", commit), func(page combined) {
		has = has || slices.Contains(page.Statuses, status.onGitHub())
	})
	return has, err
}
