package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

// A pipeline says where a status goes: GitLab keeps each as a job of one. With no ID, GitLab finds or makes one for the Ref.
type pipeline struct {
	Ref string `json:"ref"`
	ID  int64  `json:"pipeline_id,omitempty"`
	// commit is the head's, or for a pipeline of merged results that of the merge.
	commit string
}

type job struct {
	ID                             int64
	Name, Status, Description, Ref string
	TargetURL                      string `json:"target_url"`
	Pipeline                       int64  `json:"pipeline_id"`
}

func (s Status) onGitLab() Status {
	if s.State == "failure" || s.State == "error" {
		s.State = "failed"
	}
	return s
}

// jobs returns a commit's statuses of a name, oldest first.
func (m mergeRequest) jobs(ctx context.Context, commit, name string) (all []job, _ error) {
	err := each(ctx, m.caller, fmt.Sprintf("%s/repository/commits/%s/statuses?name=%s&", m.project, commit, url.QueryEscape(name)), func(j job) {
		if j.Name == name {
			all = append(all, j)
		}
	})
	slices.SortFunc(all, func(a, b job) int { return int(a.ID - b.ID) })
	return all, err
}

// holds says whether a job counts as one of the pipeline's.
func (p pipeline) holds(j job) bool { return p.ID == 0 || p.ID == j.Pipeline }

func (m mergeRequest) HasStatus(ctx context.Context, commit string, status Status) (has bool, _ error) {
	gate, err := m.gate(ctx, commit)
	if err != nil {
		return false, err
	}
	jobs, err := m.jobs(ctx, gate.commit, status.Context)
	for _, j := range jobs {
		if gate.holds(j) {
			has = Status{j.Status, j.Name, j.Description, j.TargetURL} == status.onGitLab()
		}
	}
	return has, err
}

// SetStatus puts the status in the pipeline that gates the merge. That one may have begun since
// the pending status was set in another, which is ended too, or it would never finish.
func (m mergeRequest) SetStatus(ctx context.Context, commit string, status Status) error {
	gate, err := m.gate(ctx, commit)
	if err != nil {
		return err
	}
	gated := false
	for _, at := range slices.Compact([]string{commit, gate.commit}) {
		jobs, err := m.jobs(ctx, at, status.Context)
		for _, j := range jobs {
			if j.Status != "pending" || err != nil {
				continue
			}
			gated = gated || gate.holds(j)
			if status.State != "pending" { // GitLab refuses to go from pending to pending.
				err = m.post(ctx, pipeline{j.Ref, j.Pipeline, at}, status)
			}
		}
		if err != nil {
			return err
		}
	}
	if gated {
		return nil
	}
	return m.post(ctx, gate, status)
}

func (m mergeRequest) post(ctx context.Context, in pipeline, status Status) error {
	return m.write(ctx, http.MethodPost, m.project+"/statuses/"+in.commit, struct {
		Status
		pipeline
	}{status.onGitLab(), in}, true)
}

// gate prefers the request's own pipeline, since a new one would take its place and hide its failures. It never
// uses the name of a fork's branch, or a stranger could add a pipeline to the project's main.
func (m mergeRequest) gate(ctx context.Context, commit string) (pipeline, error) {
	if !commitID.MatchString(commit) {
		return pipeline{}, errPartialID
	}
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
	own, refs := request.Own, fmt.Sprintf("refs/merge-requests/%d/", m.number)
	var merge struct {
		Parents []string `json:"parent_ids"`
	}
	if own.Ref == refs+"merge" && own.Project == request.Target && commitID.MatchString(own.SHA) {
		_, err = m.call(ctx, http.MethodGet, m.project+"/repository/commits/"+own.SHA, nil, &merge, true)
	}
	switch {
	case own.Project == request.Target && (own.SHA == commit || slices.Contains(merge.Parents, commit)):
		return pipeline{own.Ref, own.ID, own.SHA}, err
	case request.Source == request.Target && request.Target != 0:
		return pipeline{Ref: request.Branch, commit: commit}, err
	}
	return pipeline{Ref: refs + "head", commit: commit}, err
}
