package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxComment is the most characters that GitHub takes in a comment.
	MaxComment = 65536
	// maxPage has room for a hundred of the longest comments, so that no stranger can make a page too long to read.
	maxPage  = 64 << 20
	maxPages = 100

	attempts  = 3
	firstWait = 250 * time.Millisecond
	maxWait   = time.Minute
)

var errNotTheAPI = errors.New("the answer is not one of GitHub's API; check GITHUB_API_URL")

// A Repository is a project on the configured GitHub, reached with GitHubToken.
type Repository struct {
	settings Settings
	project  string
}

// Repository returns the repository of a ref that s Hosts.
func (s Settings) Repository(ref Ref) Repository { return Repository{s, ref.Project} }

// A Comment is one in a pull request's conversation.
type Comment struct {
	ID   int64
	Body string
	User struct{ Login string }
}

// A Status is a commit status.
type Status struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url,omitempty"`
}

func (r Repository) address(format string, args ...any) string {
	return r.settings.api() + "/repos/" + r.project + fmt.Sprintf(format, args...)
}

// Head returns the commit that a pull request points to now.
func (r Repository) Head(ctx context.Context, number int) (string, error) {
	var pull struct{ Head struct{ SHA string } }
	if _, err := r.call(ctx, http.MethodGet, r.address("/pulls/%d", number), nil, &pull, true); err != nil {
		return "", err
	}
	if head := strings.ToLower(pull.Head.SHA); commitID.MatchString(head) {
		return head, nil
	}
	return "", errNotTheAPI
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
	err := each(ctx, r, r.address("/pulls?state=open&head=%s&", url.QueryEscape(owner+":"+branch)), func(p pull) {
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
	err := each(ctx, r, r.address("/issues/%d/comments?", number), func(c Comment) {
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
	_, err := r.call(ctx, http.MethodGet, r.settings.api()+"/user", nil, &user, true)
	if denied(err) {
		var answer struct {
			Data struct{ Viewer struct{ Login string } }
		}
		graphQL := strings.TrimSuffix(r.settings.api(), "/v3") + "/graphql"
		if _, err = r.call(ctx, http.MethodPost, graphQL, map[string]string{"query": "{viewer{login}}"}, &answer, true); denied(err) {
			return "github-actions[bot]", nil // No stranger can have this name.
		}
		if app := answer.Data.Viewer.Login; app != "" {
			user.Login = strings.TrimSuffix(app, "[bot]") + "[bot]"
		}
	}
	if err == nil && user.Login == "" {
		err = errNotTheAPI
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
	_, err := r.call(ctx, http.MethodDelete, r.address("/issues/comments/%d", id), nil, nil, true)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code == http.StatusNotFound {
		return nil
	}
	return err
}

// SetStatus takes a whole commit ID only, since GitHub would also take a branch's name.
func (r Repository) SetStatus(ctx context.Context, commit string, status Status) error {
	if !commitID.MatchString(commit) {
		return errors.New("the commit is not given by its whole ID")
	}
	return r.write(ctx, http.MethodPost, r.address("/statuses/%s", commit), status, true)
}

// write wants an object back, so that a proxy's sign-in page is not taken for success.
func (r Repository) write(ctx context.Context, method, address string, content any, repeatable bool) error {
	_, err := r.call(ctx, method, address, content, &struct{}{}, repeatable)
	return err
}

// each visits every item of a list. It counts the pages itself, so that no Link can lead the token away.
func each[T any](ctx context.Context, r Repository, address string, visit func(T)) error {
	for page := 1; page <= maxPages; page++ {
		var items []T
		header, err := r.call(ctx, http.MethodGet, fmt.Sprintf("%sper_page=100&page=%d", address, page), nil, &items, true)
		if err != nil {
			return err
		}
		for _, item := range items {
			visit(item)
		}
		if !strings.Contains(header.Get("Link"), `rel="next"`) {
			return nil
		}
	}
	return fmt.Errorf("the list has over %d pages", maxPages)
}

// call tries again after a rate limit. After a server's error the request may have
// taken effect, so it is sent again only if that is harmless.
func (r Repository) call(ctx context.Context, method, address string, content, answer any, repeatable bool) (http.Header, error) {
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content) // It holds only strings.
	}
	for attempt := 1; ; attempt++ {
		got, err := exchange(ctx, method, address, r.settings.GitHubToken, body, maxPage)
		if err == nil && answer != nil && json.Unmarshal(got.body, answer) != nil {
			return nil, errNotTheAPI
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			return got.header, err
		}
		wait := firstWait << (attempt - 1)
		if seconds, err := strconv.ParseUint(refused.header.Get("Retry-After"), 10, 32); err == nil {
			wait = time.Duration(seconds) * time.Second
		} else if refused.header.Get("X-RateLimit-Remaining") == "0" {
			wait = time.Hour
		}
		passing := refused.limited() || repeatable && refused.code >= http.StatusInternalServerError
		if !passing || attempt == attempts || wait > maxWait {
			return nil, withToken{refused}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

// withToken words a refusal for someone who has already given a token.
type withToken struct{ *refusal }

func (w withToken) Unwrap() error { return w.refusal }

func (w withToken) Error() string {
	switch {
	case w.limited():
		return fmt.Sprintf("the token's rate limit is used up; try again later (HTTP %d)", w.code)
	case denied(w.refusal):
		return fmt.Sprintf("GITHUB_TOKEN may not do this, or it does not exist (HTTP %d); a comment needs pull-requests: write "+
			"and a status statuses: write, which a fork's run never has", w.code)
	}
	return w.refusal.Error()
}
