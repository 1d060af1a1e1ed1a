package node

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"cordon/internal/ecosystem"
)

var (
	forges    = map[string]string{"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org", "gist": "gist.github.com"}
	shorthand = regexp.MustCompile(`^(?:(github|gitlab|bitbucket|gist):([\w./-]+)|(\w[\w-]*/[\w.-]+))$`)
	// scpLike is git@host:path, with or without a scheme before it.
	scpLike  = regexp.MustCompile(`^(?:(?:git\+)?ssh://)?([\w.-]+@[\w.-]+):([^\d/].*|\d+[^\d/].*)$`)
	archives = []*regexp.Regexp{
		regexp.MustCompile(`^https://codeload\.(github\.com/[^/]+/[^/]+)/(?:legacy\.)?tar\.gz/(.+)$`),
		regexp.MustCompile(`^https://(github\.com/[^/]+/[^/]+)/(?:archive|tarball)/(.+?)(?:\.tar\.gz)?$`),
		regexp.MustCompile(`^https://(bitbucket\.org/[^/]+/[^/]+)/get/(.+)\.tar\.gz$`),
		regexp.MustCompile(`^https://(gitlab\.com/.+)/-/archive/([^/]+)/[^/]+$`),
		regexp.MustCompile(`^https://(gitlab\.com/.+)/repository/archive\.tar\.gz\?(?:ref|sha)=(.+)$`),
	}
	hostPart   = regexp.MustCompile(`^(\w+://(?:[^/@]*@)?)[^/]*`)
	gitlabAPI  = strings.NewReplacer("gitlab.com/api/v4/projects/", "gitlab.com/", "%2F", "/")
	fullCommit = regexp.MustCompile(`(?:^|&)(?:commit[=:])?([0-9a-f]{40})(?:$|&|::)`)
)

// GitOf reports whether a lockfile's source is a git repository, or a forge's
// archive of one. Commit is empty if the source pins none.
func GitOf(source string) (git ecosystem.GitSource, ok bool) {
	address, ref, _ := strings.Cut(source, "#")
	for _, archive := range archives {
		if m := archive.FindStringSubmatch(address); m != nil {
			address, ref = "git+https://"+gitlabAPI.Replace(m[1]), m[2]
		}
	}
	if m := shorthand.FindStringSubmatch(address); m != nil && m[1] != "" {
		address = "git+https://" + forges[m[1]] + "/" + m[2]
	} else if m != nil {
		address = "git+https://github.com/" + m[3]
	} else if m := scpLike.FindStringSubmatch(address); m != nil {
		address = "ssh://" + m[1] + "/" + m[2]
	}
	if m := fullCommit.FindStringSubmatch(ref); m != nil {
		git.Commit = m[1]
	}
	address, marked := strings.CutPrefix(address, "git+")
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ecosystem.GitSource{}, false
	}
	switch u.Scheme {
	case "git", "ssh":
	case "http", "https":
		u.User = nil
		if !marked && !strings.HasSuffix(u.Path, ".git") && !strings.Contains(ref, "commit=") {
			return ecosystem.GitSource{}, false
		}
	default:
		return ecosystem.GitSource{}, false
	}
	// npm writes ssh for a forge whatever package.json says, and tries https first.
	for _, host := range forges {
		if u.Host == host {
			u = &url.URL{Scheme: "https", Host: host, Path: strings.TrimSuffix(u.Path, ".git") + ".git"}
		}
	}
	git.URL = u.String()
	return git, true
}

// addSource takes an entry that does not come from the registry.
func addSource(recipe *ecosystem.Recipe, entry Locked, baseURLs map[string]bool, seen map[string]bool) {
	git, isGit := GitOf(entry.Source)
	shown := login.ReplaceAllString(entry.Source, "$1")
	switch {
	case !isGit:
		recipe.Install.Obstruct(ecosystem.AllowItsHost, "%s comes from %s, which is not the registry", entry.Name, shown)
	case git.Commit == "":
		recipe.Install.Obstruct(ecosystem.AllowItsHost, "%s comes from %s, and no lockfile pins it to a full commit", entry.Name, shown)
	case !seen[git.URL+"#"+git.Commit]:
		seen[git.URL+"#"+git.Commit] = true
		git.Name, git.InBase = entry.Name, baseURLs[git.URL]
		recipe.Install.Git = append(recipe.Install.Git, git)
		// Whoever asks git for that address gets the host's copy.
		address, _, _ := strings.Cut(strings.TrimPrefix(entry.Source, "git+"), "#")
		// npm swaps the host for the mirror's even here.
		for _, spelling := range []string{git.URL, address, hostPart.ReplaceAllString(address, "${1}"+MirrorHost)} {
			n := 0
			_, _ = fmt.Sscan(recipe.Install.Env["GIT_CONFIG_COUNT"], &n)
			recipe.Install.Env[fmt.Sprint("GIT_CONFIG_KEY_", n)] = "url.file://" + git.Dir() + ".insteadOf"
			recipe.Install.Env[fmt.Sprint("GIT_CONFIG_VALUE_", n)] = spelling
			recipe.Install.Env["GIT_CONFIG_COUNT"] = fmt.Sprint(n + 1)
		}
	}
}

// Substitute gives a file, named from the top of the repository, other content
// for the install command alone. It is for pointing a lockfile at GitSource.Dir.
func Substitute(recipe *ecosystem.Recipe, project ecosystem.Project, file string, content []byte) {
	name := fmt.Sprint("substitute/", len(recipe.Guest.Files))
	AddFile(recipe, name, content)
	copied, target := ecosystem.ToolDir+"/"+name, ecosystem.Quote("./"+file)
	recipe.Install.Setup = Then(recipe.Install.Setup, InRoot(project, ".", fmt.Sprintf("cat %[1]s > %[2]s.kept && cat %[2]s > %[1]s", target, copied)))
	recipe.Install.Cleanup = Then(InRoot(project, ".", fmt.Sprintf("cat %s.kept > %s", copied, target)), recipe.Install.Cleanup)
}
