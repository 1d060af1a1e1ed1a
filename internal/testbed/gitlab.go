package testbed

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// GitLab is a self-hosted GitLab on loopback: its documented routes for merge requests, notes and commit statuses.
type GitLab struct {
	// URL may have a path.
	URL string
	// Token writes as Login.
	Token, Login string

	*fakeForge
	jobs []GitLabJob
	// pipelines has the head pipeline of each request that has one, and parents those of each merge.
	pipelines map[int]Object
	parents   map[string][]string
}

// GitLabJob is how GitLab keeps a status: one that is pending is changed in place.
type GitLabJob struct {
	GitHubStatus
	Ref      string
	Pipeline int `json:"pipeline_id"`
}

// NewGitLab starts a GitLab with no merge request, under a path such as "/gitlab" or under none.
func NewGitLab(t testing.TB, root string) *GitLab {
	g := &GitLab{Token: "glpat-testbed", Login: "project_bot", pipelines: map[int]Object{}, parents: map[string][]string{}}
	g.fakeForge = newFakeForge(t, func(c forgeCall) string { return map[string]string{g.Token: g.Login}[c.token()] },
		func(c GitHubComment) Object {
			return Object{"id": c.ID, "body": c.Body, "author": gitLabUser(c.Author)}
		})
	api := " " + root + "/api/v4"
	project := api + "/projects/{project}"
	for pattern, answer := range map[string]func(forgeCall) (int, any){
		"GET" + api + "/user":               func(c forgeCall) (int, any) { return http.StatusOK, gitLabUser(c.login) },
		"GET" + api + "/projects":           func(c forgeCall) (int, any) { return c.page(g.projects("path_with_namespace")) },
		"GET" + project + "/merge_requests": g.listRequests,
		"GET" + project + "/repository/commits/{commit}": func(c forgeCall) (int, any) {
			return http.StatusOK, Object{"parent_ids": g.parents[c.PathValue("commit")]}
		},
		"GET" + project + "/merge_requests/{n}":                   g.getRequest,
		"GET" + project + "/merge_requests/{n}/notes":             g.listComments,
		"POST" + project + "/merge_requests/{n}/notes":            g.addComment,
		"PUT" + project + "/merge_requests/{iid}/notes/{n}":       g.changeComment,
		"DELETE" + project + "/merge_requests/{iid}/notes/{n}":    g.changeComment,
		"GET" + project + "/repository/commits/{commit}/statuses": g.listStatuses,
		"POST" + project + "/statuses/{commit}":                   g.addStatus,
	} {
		g.handle(pattern, answer)
	}
	g.URL = g.site + root
	return g
}

func gitLabID(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

func gitLabUser(name string) Object { return Object{"id": gitLabID(name), "username": name} }

// Jobs returns the statuses as they now stand.
func (g *GitLab) Jobs() []GitLabJob {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.jobs)
}

func (g *GitLab) request(number int) Object {
	p := g.pulls[number]
	return Object{
		"iid": number, "sha": p.Head, "updated_at": p.Updated, "state": map[bool]string{false: "opened", true: "closed"}[p.Closed], "source_branch": cmp.Or(p.Branch, "fix"), "target_branch": p.Base,
		"source_project_id": gitLabID(cmp.Or(p.Fork, p.Project)), "target_project_id": gitLabID(p.Project),
	}
}

// StartPipeline gives a request a head pipeline in its target's project: of merged results if merge is not empty.
func (g *GitLab) StartPipeline(number, id int, merge string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.pulls[number]
	g.parents[merge] = []string{strings.Repeat("0", 40), p.Head}
	ref := fmt.Sprintf("refs/merge-requests/%d/%s", number, map[bool]string{true: "head", false: "merge"}[merge == ""])
	g.pipelines[number] = Object{"id": id, "project_id": gitLabID(p.Project), "sha": cmp.Or(merge, p.Head), "ref": ref}
}

func (g *GitLab) listRequests(c forgeCall) (int, any) {
	var items []Object
	for _, number := range g.open(c.PathValue("project")) {
		items = append(items, g.request(number))
	}
	return c.page(items)
}

func (g *GitLab) getRequest(c forgeCall) (int, any) {
	if !strings.EqualFold(g.pulls[c.n].Project, c.PathValue("project")) {
		return forgeError(http.StatusNotFound)
	}
	request := g.request(c.n)
	request["head_pipeline"] = g.pipelines[c.n]
	return http.StatusOK, request
}

func (g *GitLab) listStatuses(c forgeCall) (int, any) {
	var items []Object
	for i, j := range g.jobs {
		if j.Commit == c.PathValue("commit") && j.Context == cmp.Or(c.FormValue("name"), j.Context) {
			items = append(items, Object{"id": i + 1, "name": j.Context, "status": j.State, "description": j.Description,
				"target_url": orNull(j.TargetURL), "ref": j.Ref, "pipeline_id": j.Pipeline})
		}
	}
	return c.page(items)
}

// addStatus wants a ref, as GitLab does for a commit that is on none of the project's branches.
func (g *GitLab) addStatus(c forgeCall) (int, any) {
	j := GitLabJob{GitHubStatus: GitHubStatus{Commit: c.PathValue("commit")}}
	err := json.NewDecoder(c.Body).Decode(&j)
	j.Pipeline = cmp.Or(j.Pipeline, int(gitLabID(j.Commit+j.Ref)))
	open := slices.IndexFunc(g.jobs, func(old GitLabJob) bool {
		return old.State == "pending" && old.Pipeline == j.Pipeline && old.Context == j.Context
	})
	switch {
	case err != nil || utf8.RuneCountInString(j.Description) > 255 || open >= 0 && j.State == "pending",
		!slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, j.State):
		return forgeError(http.StatusBadRequest)
	case j.Ref == "":
		return forgeError(http.StatusNotFound)
	case open >= 0:
		g.jobs[open] = j
	default:
		g.jobs = append(g.jobs, j)
	}
	g.statuses = append(g.statuses, j.GitHubStatus)
	return http.StatusCreated, Object{"name": j.Context, "status": j.State}
}

// GitLabSigningToken is HookSecret as a signing token.
var GitLabSigningToken = "whsec_" + base64.StdEncoding.EncodeToString([]byte(HookSecret))

// Event is the Merge Request Hook of a request as it is now, for the service at url.
func (g *GitLab) Event(url, action string, number int) Delivery {
	g.mu.Lock()
	defer g.mu.Unlock()
	request := g.request(number)
	request["action"], request["last_commit"] = action, Object{"id": g.pulls[number].Head}
	body, _ := json.Marshal(Object{"object_kind": "merge_request", "object_attributes": request,
		"project": Object{"path_with_namespace": g.pulls[number].Project, "git_http_url": "http://127.0.0.1:1/elsewhere.git"}})
	return GitLabDelivery(url, "Merge Request Hook", string(body), time.Now())
}

// GitLabDelivery bears both the secret token and a signature made at a time.
func GitLabDelivery(url, kind, body string, at time.Time) Delivery {
	id, stamp := rand.Text(), strconv.FormatInt(at.Unix(), 10)
	return Delivery{url + "/v1/hooks/gitlab", body, map[string]string{
		"X-Gitlab-Event": kind, "X-Gitlab-Token": HookSecret, "Idempotency-Key": id, "webhook-id": id, "webhook-timestamp": stamp,
		"webhook-signature": "v1," + base64.StdEncoding.EncodeToString(sign(HookSecret, fmt.Sprint(id, ".", stamp, ".", body))),
	}}
}
