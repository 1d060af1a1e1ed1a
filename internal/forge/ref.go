package forge

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Ref names a pull or merge request. It holds no credential.
type Ref struct {
	Kind    Kind
	Server  string // an Origin; empty means the configured GitHub
	Project string // owner/repo, or group/subgroup/repo
	Number  int
}

func (r Ref) String() string { return r.Project + "#" + strconv.Itoa(r.Number) }

var (
	shorthand    = regexp.MustCompile(`^(\w[\w.-]*/[\w.-]+)#(\d+)$`)
	gitHubPath   = regexp.MustCompile(`^/([\w.-]+/[\w.-]+)/pull/(\d+)(?:/|$)`)
	gitLabPath   = regexp.MustCompile(`^/([\w.-]+(?:/[\w.+-]+)+?)/-/merge_requests/(\d+)(?:/|$)`)
	giteaPath    = regexp.MustCompile(`^/([\w.-]+(?:/[\w.-]+)+?)/pulls/(\d+)(?:/|$)`)
	ownerAndName = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)
)

// WithNumber turns owner/repo and a request's number into owner/repo#N, and leaves any other target as it is.
func WithNumber(target string, number int) string {
	if joined := target + "#" + strconv.Itoa(number); number > 0 && shorthand.MatchString(joined) {
		return joined
	}
	return target
}

// Parse reads owner/repo#N, or the URL of a pull or merge request.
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
	if m := giteaPath.FindStringSubmatch(u.Path); m != nil {
		return newRef(Gitea, server, m[1], m[2])
	}
	return Ref{}, false
}

// Request names a request of a project on a configured forge, and returns its URL too.
// It fails for a name that would mean anything else within that URL.
func (s Settings) Request(kind Kind, project string, number int) (_ Ref, address string, _ bool) {
	address = s.Server(kind) + "/" + project + dialects[kind].between + strconv.Itoa(number)
	ref, ok := Parse(address)
	found, _ := s.within(ref)
	return ref, address, ok && ref.Kind == kind && found == project && ref.Number == number && s.Hosts(ref)
}

// IsCommit reports whether text is a commit's whole ID, in lower case.
func IsCommit(text string) bool { return commitID.MatchString(text) }

// URL is the page of a request that has a Server.
func (r Ref) URL() string {
	return r.Server + "/" + r.Project + dialects[r.Kind].between + strconv.Itoa(r.Number)
}

// Locate names a pull request of the repository at cloneURL (HTTP or SSH), if that is on a configured forge.
func (s Settings) Locate(cloneURL string, number int) (Ref, bool) {
	cloneURL = asURL(cloneURL)
	u, err := url.Parse(cloneURL)
	if err != nil {
		return Ref{}, false
	}
	for _, kind := range Kinds {
		site, err := url.Parse(s.Server(kind))
		if err != nil || site.Host == "" {
			continue
		}
		project, here := strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), ".git"), false
		switch {
		case u.Scheme == "ssh":
			project, here = strings.TrimPrefix(project, "/"), hostname(cloneURL) == hostname(site.String())
		case kind == GitHub:
			project, here = strings.TrimPrefix(project, "/"), s.owns(cloneURL)
		case Origin(cloneURL) == Origin(site.String()):
			project, here = strings.CutPrefix(project, site.Path+"/")
		}
		if here && kind == GitHub && ownerAndName.MatchString(project) {
			return newRef(GitHub, "", project, strconv.Itoa(number))
		} else if ref, _, ok := s.Request(kind, project, number); here && ok {
			return ref, true
		}
	}
	return Ref{}, false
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
