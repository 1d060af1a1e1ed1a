package source

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/forge"
)

// An OpenPull is a pull request that can be checked, with a Target to give for it.
type OpenPull struct {
	forge.Open
	Target string
}

var pullRef = regexp.MustCompile(`^refs/(?:pull|merge-requests)/([1-9]\d{0,8})/head$`)

// OpenPulls lists those of the request's target, by number. A configured forge is asked. Elsewhere
// they are the refs that the repository has, less those that its default branch is known to hold.
func OpenPulls(ctx context.Context, req Request, labels []string) (pulls []OpenPull, err error) {
	defer func() { slices.SortFunc(pulls, func(a, b OpenPull) int { return a.Number - b.Number }) }()
	address := req.Target
	if _, named := forge.Parse(address); named && !exists(address) {
		return nil, badInput("%s is one pull request; give its repository, or use cordon check", Display(address))
	}
	local := req
	local.Target = strings.TrimPrefix(address, "file://")
	if exists(local.Target) {
		f, err := openFolder(ctx, local)
		if err != nil {
			return nil, err
		}
		origin, _ := f.origin()
		if _, onForge := req.Forge.Repository(origin); !onForge || filepath.IsLocal(origin) && !strings.Contains(origin, ":") {
			return f.pulls(ctx, req, labels)
		}
		address = origin
	}
	project, onForge := req.Forge.Repository(address)
	if !onForge {
		return remotePulls(ctx, req, labels)
	}
	all, err := req.Forge.List(ctx, project, labels, req.TokenFor(req.Forge.CloneURL(project)))
	for _, open := range all {
		target := WithNumber(req.Target, open.Number)
		if project.Kind != forge.GitHub && forge.Origin(req.Target) != "" {
			project.Number = open.Number
			target = project.URL()
		}
		pulls = append(pulls, OpenPull{open, target})
	}
	return pulls, err
}

var errNoLabels = badInput("only a forge knows labels, and the target is on none that is configured; leave --label out")

func (f *folder) pulls(ctx context.Context, req Request, labels []string) (pulls []OpenPull, _ error) {
	if len(labels) > 0 {
		return nil, errNoLabels
	}
	args := []string{"for-each-ref", "--format=%(objectname) %(refname) %(subject)"}
	if base, _ := f.defaultBranch(); base != "" {
		args = append(args, "--no-merged="+base)
	}
	out, err := f.git.output(ctx, "", append(args, "refs/pull", "refs/merge-requests")...)
	for line := range strings.Lines(out) {
		id, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		ref, subject, _ := strings.Cut(rest, " ")
		pulls = appendPull(pulls, req.Target, ref, id, subject)
	}
	return pulls, err
}

func appendPull(pulls []OpenPull, target, ref, id, title string) []OpenPull {
	m := pullRef.FindStringSubmatch(ref)
	if m == nil {
		return pulls
	}
	number, _ := strconv.Atoi(m[1])
	return append(pulls, OpenPull{forge.Open{Number: number, Head: id, Title: title}, target})
}

// maxUnlisted bounds the requests of a server that does not say which are open.
const maxUnlisted = 100

func remotePulls(ctx context.Context, req Request, labels []string) (pulls []OpenPull, _ error) {
	if len(labels) > 0 {
		return nil, errNoLabels
	}
	address, user, err := splitURL(req.Target)
	if err != nil {
		return nil, err
	}
	r := &Repo{req: req, store: &store{dir: filepath.Join(req.Dir, "repo.git")}}
	if err := cmp.Or(r.store.create(sha1Format), r.connect(ctx, address, user, nil)); err != nil {
		return nil, err
	}
	refs, err := r.remote.list(ctx)
	if err != nil {
		return nil, r.remote.explain(err)
	}
	for ref, id := range refs.ids {
		pulls = appendPull(pulls, req.Target, ref, id, "")
	}
	if len(pulls) > maxUnlisted {
		return nil, badInput("%s has %d pull requests, and only its forge knows which are open; name that with GITHUB_SERVER_URL, CORDON_GITLAB_URL or CORDON_GITEA_URL", Display(req.Target), len(pulls))
	}
	return pulls, nil
}
