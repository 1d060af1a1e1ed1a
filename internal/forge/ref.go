package forge

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind says which API a forge speaks.
type Kind int

// The forges that cordon knows.
const (
	GitHub Kind = iota
	GitLab
)

func (k Kind) String() string {
	if k == GitLab {
		return "gitlab"
	}
	return "github"
}

// A Ref names a pull or merge request. It holds no credential.
type Ref struct {
	Kind    Kind
	Server  string // an Origin; empty means the configured GitHub
	Project string // owner/repo, or group/subgroup/repo
	Number  int
}

func (r Ref) String() string { return r.Project + "#" + strconv.Itoa(r.Number) }

var (
	shorthand  = regexp.MustCompile(`^(\w[\w.-]*/[\w.-]+)#(\d+)$`)
	gitHubPath = regexp.MustCompile(`^/([\w.-]+/[\w.-]+)/pull/(\d+)(?:/|$)`)
	gitLabPath = regexp.MustCompile(`^/([\w.-]+(?:/[\w.+-]+)+?)/-/merge_requests/(\d+)(?:/|$)`)
	clonePath  = regexp.MustCompile(`^/([\w.-]+/[\w.-]+)/?$`)
)

// WithNumber turns owner/repo and a request's number into owner/repo#N, and leaves any other target as it is.
func WithNumber(target string, number int) string {
	if joined := target + "#" + strconv.Itoa(number); number > 0 && shorthand.MatchString(joined) {
		return joined
	}
	return target
}

// Parse reads owner/repo#N, a GitHub pull request's URL or a GitLab merge request's URL.
func Parse(target string) (Ref, bool) {
	if m := shorthand.FindStringSubmatch(target); m != nil {
		return newRef(GitHub, "", m[1], m[2])
	}
	u, err := url.Parse(target)
	server := Origin(target)
	if err != nil || server == "" {
		return Ref{}, false
	}
	if m := gitLabPath.FindStringSubmatch(u.Path); m != nil {
		return newRef(GitLab, server, m[1], m[2])
	}
	if m := gitHubPath.FindStringSubmatch(u.Path); m != nil {
		if strings.TrimPrefix(strings.ToLower(u.Host), "www.") == "github.com" {
			server = publicServer
		}
		return newRef(GitHub, server, m[1], m[2])
	}
	return Ref{}, false
}

// Request names a request of a project on a configured forge, and returns its URL too.
// It fails for a name that would mean anything else within that URL.
func (s Settings) Request(kind Kind, project string, number int) (_ Ref, address string, _ bool) {
	between := "/pull/"
	if kind == GitLab {
		between = "/-/merge_requests/"
	}
	address = s.Server(kind) + "/" + project + between + strconv.Itoa(number)
	ref, ok := Parse(address)
	found := ref.Project
	if kind == GitLab {
		found, _ = s.gitLabProject(ref)
	}
	return ref, address, ok && ref.Kind == kind && found == project && ref.Number == number && s.Hosts(ref)
}

// IsCommit reports whether text is a commit's whole ID, in lower case.
func IsCommit(text string) bool { return commitID.MatchString(text) }

// Locate names a pull request of the repository at cloneURL (HTTP or SSH), if that is on the configured GitHub.
func (s Settings) Locate(cloneURL string, number int) (Ref, bool) {
	cloneURL = asURL(cloneURL)
	u, err := url.Parse(cloneURL)
	if err != nil {
		return Ref{}, false
	}
	overSSH := u.Scheme == "ssh" && hostname(cloneURL) == hostname(s.server())
	m := clonePath.FindStringSubmatch(u.Path)
	if m == nil || !overSSH && !s.owns(cloneURL) {
		return Ref{}, false
	}
	return newRef(GitHub, "", m[1], strconv.Itoa(number))
}

func newRef(kind Kind, server, project, number string) (Ref, bool) {
	project = strings.TrimSuffix(project, ".git")
	n, err := strconv.Atoi(number)
	// The project becomes part of an address that is called with a token, so it must not climb.
	climbs := slices.ContainsFunc(strings.Split(project, "/"), func(s string) bool { return strings.Trim(s, ".") == "" })
	if err != nil || n < 1 || climbs {
		return Ref{}, false
	}
	return Ref{Kind: kind, Server: server, Project: project, Number: n}, true
}

// asURL rewrites an address of the form host:path.
func asURL(address string) string {
	if host, path, ok := strings.Cut(address, ":"); ok && !strings.Contains(address, "://") {
		return "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	return address
}
