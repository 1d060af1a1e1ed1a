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
	project, _ := s.gitLabProject(ref)
	api := s.Server(GitLab) + "/api/v4"
	return mergeRequest{caller{kind: GitLab, token: s.GitLabToken}, api, api + "/projects/" + url.QueryEscape(project), ref.Number}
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

// A pipeline says where a status goes: GitLab keeps each as a job of one.
type pipeline struct {
	Ref string `json:"ref"`
	ID  int64  `json:"pipeline_id,omitempty"`
}

func (s Status) onGitLab() Status {
	if s.State == "failure" || s.State == "error" {
		s.State = "failed"
	}
	return s
}

// latest returns the commit's newest status of a name, which is zero if it has none.
func (m mergeRequest) latest(ctx context.Context, commit, name string) (status Status, in pipeline, _ error) {
	if !commitID.MatchString(commit) {
		return status, in, errPartialID
	}
	type job struct {
		ID                             int64
		Name, Status, Description, Ref string
		TargetURL                      string `json:"target_url"`
		Pipeline                       int64  `json:"pipeline_id"`
	}
	var last job
	err := each(ctx, m.caller, fmt.Sprintf("%s/repository/commits/%s/statuses?name=%s&", m.project, commit, url.QueryEscape(name)), func(j job) {
		if j.Name == name && j.ID > last.ID {
			last = j
		}
	})
	return Status{last.Status, last.Name, last.Description, last.TargetURL}, pipeline{last.Ref, last.Pipeline}, err
}

func (m mergeRequest) HasStatus(ctx context.Context, commit string, status Status) (bool, error) {
	last, _, err := m.latest(ctx, commit, status.Context)
	return last == status.onGitLab(), err
}

// SetStatus ends a pending status in its own pipeline, which would otherwise never finish.
func (m mergeRequest) SetStatus(ctx context.Context, commit string, status Status) error {
	last, in, err := m.latest(ctx, commit, status.Context)
	if err == nil && last.State != "pending" {
		in, err = m.pipeline(ctx, commit)
	} else if err == nil && status.State == "pending" {
		return nil // GitLab refuses to go from pending to pending.
	}
	if err != nil {
		return err
	}
	return m.write(ctx, http.MethodPost, m.project+"/statuses/"+commit, struct {
		Status
		pipeline
	}{status.onGitLab(), in}, true)
}

// pipeline prefers the request's own, since a new one would take its place and hide its failures. It never
// uses the name of a fork's branch, or a stranger could add a pipeline to the project's main.
func (m mergeRequest) pipeline(ctx context.Context, commit string) (pipeline, error) {
	var request struct {
		Branch string `json:"source_branch"`
		Source int64  `json:"source_project_id"`
		Target int64  `json:"target_project_id"`
		Own    struct {
			ID       int64
			Project  int64 `json:"project_id"`
			SHA, Ref string
		} `json:"head_pipeline"`
	}
	_, err := m.call(ctx, http.MethodGet, m.address(""), nil, &request, true)
	switch own := request.Own; {
	case own.SHA == commit && own.Project == request.Target:
		return pipeline{own.Ref, own.ID}, err
	case request.Source == request.Target && request.Target != 0:
		return pipeline{Ref: request.Branch}, err
	}
	return pipeline{Ref: fmt.Sprintf("refs/merge-requests/%d/head", m.number)}, err
}
