package forge

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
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
}

// Lookup asks the forge about ref. The configured GitHub gets GitHubToken if there is one; otherwise gitToken is sent.
// An error holds no token and no text of the forge's, and need not be fatal: git may still find the request.
func (s Settings) Lookup(ctx context.Context, ref Ref, gitToken string) (Pull, error) {
	configured := ref.Kind == GitHub && (ref.Server == "" || s.owns(ref.Server))
	path := fmt.Sprintf("/repos/%s/pulls/%d", ref.Project, ref.Number)
	address, token := gitHubAPI(ref.Server)+path, gitToken
	switch {
	case configured:
		address, token = s.api()+path, cmp.Or(s.GitHubToken, gitToken)
	case ref.Kind == GitLab:
		address = fmt.Sprintf("%s/api/v4/projects/%s/merge_requests/%d", ref.Server, url.QueryEscape(ref.Project), ref.Number)
	}
	body, err := get(ctx, address, strings.TrimSpace(token))
	var pull Pull
	if err == nil {
		pull, err = decode(body)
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

// decode reads both forges' answers, whose field names do not overlap.
func decode(body []byte) (Pull, error) {
	var answer struct {
		TargetBranch string `json:"target_branch"`
		SHA          string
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
	}
	if err != nil || !branchName.MatchString(pull.Branch) || pull.Head != "" && !commitID.MatchString(pull.Head) {
		return Pull{}, errors.New("the answer does not describe a pull request")
	}
	return pull, nil
}

func get(ctx context.Context, address, token string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the API's address is not a URL; check GITHUB_API_URL")
	}
	req.Close = true // one request for each check: leave no idle connection behind
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "cordon")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Timeout: timeLimit, CheckRedirect: keepTokenHome}
	resp, err := client.Do(req)
	if err != nil {
		return nil, unanswered(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, refusal(resp)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return nil, unanswered(err)
	}
	if len(body) > maxAnswer {
		return nil, fmt.Errorf("the answer is over %d MiB", maxAnswer>>20)
	}
	return body, nil
}

// keepTokenHome is stricter than net/http, which lets a token follow a redirect to a subdomain or another port.
func keepTokenHome(req *http.Request, via []*http.Request) error {
	if len(via) > 5 {
		return errors.New("too many redirects")
	}
	if Origin(req.URL.String()) != Origin(via[0].URL.String()) {
		req.Header.Del("Authorization")
	}
	return nil
}

// unanswered keeps only causes that this machine words: net/http's own errors quote what the server sent.
func unanswered(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not trusted; name the CA in SSL_CERT_FILE")
	}
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer within %v", timeLimit)
	}
	return errors.New("no valid HTTP answer")
}

func refusal(resp *http.Response) error {
	code, cause := resp.StatusCode, "the forge failed"
	switch {
	case code == http.StatusTooManyRequests, resp.Header.Get("X-RateLimit-Remaining") == "0":
		cause = "the rate limit is used up; a token raises it"
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		cause = "access was refused; check the token"
	case code == http.StatusNotFound:
		cause = "it was not found; a private repository needs a token"
	}
	return fmt.Errorf("%s (HTTP %d)", cause, code)
}
