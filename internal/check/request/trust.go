package request

import (
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/forge"
)

// Everything is the pattern that trusts any repository.
const Everything = "*"

// Trusts reports whether a pattern of Trust names the target's repository, however either is spelled.
// In a pattern's path, * stands for any part of one name, and ** for any number of names.
func (r Request) Trusts(target string) bool {
	github := forge.Settings{GitHubServer: r.GitHub}.Server(forge.GitHub)
	repo, ok := repositoryOf(source.WithNumber(target, r.PR), github)
	return slices.ContainsFunc(r.Trust, func(text string) bool {
		pattern, valid := patternOf(text, github)
		return text == Everything || ok && valid && pattern.covers(repo, r.ignoresCase(repo.host))
	})
}

// TrustFlag is the flag that would trust the target, as a shell takes it.
func (r Request) TrustFlag() string {
	pattern, _ := source.Redact(source.WithNumber(r.Target, r.PR))
	if ref, named := forge.Parse(pattern); named && source.OnServer(pattern) {
		pattern = forge.Settings{GitHubServer: r.GitHub}.CloneURL(ref)
	} else if !source.OnServer(pattern) && filepath.IsLocal(pattern) && !strings.HasPrefix(pattern, "file://") {
		pattern = "./" + filepath.Clean(pattern)
	}
	return "--trust " + ecosystem.Quote(pattern)
}

// ParsePattern refuses an entry of Trust that could name no repository.
func ParsePattern(text string) (string, error) {
	text = strings.TrimSpace(text)
	_, secret := source.Redact(text)
	if _, ok := patternOf(text, "https://github.com"); secret || !ok && text != Everything {
		return "", errors.New("write owner/repo, owner/*, a URL with no credential, or a path that starts with / or ./; " +
			"neither a host nor a relative path can have a *")
	}
	return text, nil
}

// repository is what all the spellings of one have in common.
type repository struct {
	// host is empty for a folder on this machine.
	host, path string
	// cleartext says that whoever is on the network could answer in the host's place.
	cleartext bool
}

var (
	scpAddress = regexp.MustCompile(`^((?:[\w.-]+@)?[\w.-]+):/?([^/].*)$`)
	hostAndDir = regexp.MustCompile(`^([^/:]*\.[^/:]*|localhost|[^/@]+:\d+)/`)
	// These leave out whatever a server might read as another name, such as an escape or "..".
	plainHost = regexp.MustCompile(`^([\w.-]+@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?$`)
	plainPath = regexp.MustCompile(`^(/\.*[\w*+~-][\w.*+~-]*)+$`)
)

// repositoryOf reads a target in the order that the fetch does: a folder comes first.
func repositoryOf(target, github string) (repository, bool) {
	if !source.OnServer(target) {
		folder, err := realPath(target)
		return repository{path: folder}, err == nil && target != ""
	}
	return remote(target, github)
}

// patternOf never looks at which folders exist, since a pull request could have made one.
func patternOf(text, github string) (repository, bool) {
	first, _, _ := strings.Cut(filepath.ToSlash(text), "/")
	switch _, named := forge.Parse(text); {
	case first == "." || first == "..":
		folder, _ := realPath(text)
		return repository{path: folder}, !strings.Contains(folder, "*")
	case filepath.IsAbs(text) || strings.HasPrefix(text, "file://"):
		folder, _ := realPath(text)
		return repository{path: folder}, true
	case hostAndDir.MatchString(text):
		text = "https://" + text
	case !named && !strings.Contains(text, ":") && strings.Count(strings.TrimSuffix(text, "/"), "/") == 1:
		text = github + "/" + text
	}
	return remote(text, github)
}

// realPath follows links. If it cannot, it returns the absolute path with the error.
func realPath(name string) (string, error) {
	name, inURL := strings.CutPrefix(name, "file://")
	if inURL && strings.Contains(name, "%") {
		return "", errors.New("git would decode it")
	}
	// Links come before Abs, which would take link/.. for the folder that holds the link.
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		resolved = name
	}
	full, _ := filepath.Abs(resolved)
	if again, err := filepath.EvalSymlinks(full); err == nil {
		full = again
	}
	return strings.TrimSuffix(filepath.ToSlash(full), "/.git"), err
}

func remote(address, github string) (repository, bool) {
	if ref, named := forge.Parse(address); named {
		address = forge.Settings{GitHubServer: github}.CloneURL(ref)
	} else if m := scpAddress.FindStringSubmatch(address); m != nil {
		address = "ssh://" + m[1] + "/" + m[2]
	}
	u, err := url.Parse(address)
	if err != nil {
		return repository{}, false
	}
	port, known := map[string]string{"https": ":443", "http": ":80", "ssh": ":22", "git": ":9418"}[u.Scheme]
	host := strings.TrimSuffix(u.Host, port)
	if user := u.User.Username(); u.Scheme == "ssh" && user != "" && user != "git" {
		host = user + "@" + host // Each account of a plain SSH server has its own repositories.
	}
	path := strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), ".git")
	ok := known && plainHost.MatchString(host) && plainPath.MatchString(path) && !strings.Contains(u.RawPath, "%")
	return repository{strings.ToLower(host), path, u.Scheme == "http" || u.Scheme == "git"}, ok
}

var wildcards = strings.NewReplacer(`\*\*`, `.+`, `\*`, `[^/]*`)

// ignoresCase is true of the forges. Another server may hold Acme/app beside acme/app.
func (r Request) ignoresCase(host string) bool {
	return slices.ContainsFunc([]string{"https://github.com", "https://gitlab.com", r.GitHub, r.GitLab, r.Gitea}, func(site string) bool {
		known, ok := remote(strings.TrimRight(site, "/")+"/repository", "")
		return ok && known.host == host
	})
}

func (pattern repository) covers(repo repository, anyCase bool) bool {
	expression := "^" + wildcards.Replace(regexp.QuoteMeta(pattern.path)) + "$"
	if anyCase {
		expression = "(?i)" + expression
	}
	matched, _ := regexp.MatchString(expression, repo.path)
	return matched && pattern.host == repo.host && (pattern.cleartext || !repo.cleartext)
}
