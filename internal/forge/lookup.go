package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxAnswer = 4 << 20

var (
	timeLimit = 10 * time.Second

	commitID   = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)
	branchName = regexp.MustCompile(`^[^\x00-\x20\x7f~^:?*\[\\]+$`)
)

// Pull is what a forge says about a pull or merge request.
type Pull struct {
	Branch   string // the target branch
	Head     string // the head commit, in lower case; may be empty
	CloneURL string // of the base repository; may be empty
	Closed   bool   // or merged
}

// Lookup asks the forge about ref. A configured forge gets its token if there is one; otherwise gitToken is sent.
// An error holds no token and no text of the forge's, and need not be fatal: git may still find the request.
func (s Settings) Lookup(ctx context.Context, ref Ref, gitToken string) (Pull, error) {
	return s.LookupVia(ctx, nil, ref, gitToken)
}

// LookupVia is Lookup over a transport that decides where the request and its redirects may go.
func (s Settings) LookupVia(ctx context.Context, via http.RoundTripper, ref Ref, gitToken string) (Pull, error) {
	configured := s.Hosts(ref)
	path := fmt.Sprintf("/repos/%s/pulls/%d", ref.Project, ref.Number)
	address, token := gitHubAPI(ref.Server)+path, gitToken
	switch {
	case configured && ref.Kind == GitLab:
		address, token = s.mergeRequest(ref).address(""), cmp.Or(s.GitLabToken, gitToken)
	case configured:
		address, token = s.pullRequest(ref).address("/pulls/%d", ref.Number), cmp.Or(s.Token(ref.Kind), gitToken)
	case ref.Kind == Gitea:
		// The last two names are the repository's, and any before them the site's.
		names := strings.Split(ref.Project, "/")
		address = fmt.Sprintf("%s/pulls/%d", strings.Join(slices.Insert(append([]string{ref.Server}, names...), len(names)-1, "api/v1/repos"), "/"), ref.Number)
	case ref.Kind == GitLab:
		address = fmt.Sprintf("%s/api/v4/projects/%s/merge_requests/%d", ref.Server, url.QueryEscape(ref.Project), ref.Number)
	}
	got, err := caller{kind: ref.Kind, token: token, once: true, via: via}.exchange(ctx, http.MethodGet, address, nil, maxAnswer, true)
	var pull Pull
	if err == nil {
		pull, err = decode(got.body)
	}
	if err != nil {
		return Pull{}, fmt.Errorf("looking up %s at %s: %w", ref, Origin(address), err)
	}
	if !configured && !staysOn(ref.Server, pull.CloneURL) {
		pull.CloneURL = ""
	}
	return pull, nil
}

// staysOn reports whether cloneURL has server's scheme and host. A stranger's forge could otherwise name a folder
// of this machine, or a host that should not get the git token.
func staysOn(server, cloneURL string) bool {
	scheme, _, _ := strings.Cut(server, ":")
	return strings.HasPrefix(Origin(cloneURL), scheme+":") && hostname(cloneURL) == hostname(server)
}

// decode reads any forge's answer. The names of GitLab's fields do not overlap with the others'.
func decode(body []byte) (Pull, error) {
	var answer struct {
		TargetBranch string `json:"target_branch"`
		SHA, State   string
		Head         struct{ SHA string }
		Base         struct {
			Ref  string
			Repo struct {
				CloneURL string `json:"clone_url"`
			}
		}
	}
	err := json.Unmarshal(body, &answer)
	pull := Pull{
		Branch:   cmp.Or(answer.Base.Ref, answer.TargetBranch),
		Head:     strings.ToLower(cmp.Or(answer.Head.SHA, answer.SHA)),
		CloneURL: answer.Base.Repo.CloneURL,
		Closed:   answer.State == "closed" || answer.State == "merged",
	}
	if err != nil || !branchName.MatchString(pull.Branch) || pull.Head != "" && !commitID.MatchString(pull.Head) {
		return Pull{}, errors.New("the answer does not describe a pull request")
	}
	return pull, nil
}
