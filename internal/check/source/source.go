// Package source fetches the commits of a check into a bare repository on the host, and reads them from there.
//
// It trusts the git program and the user's git config. It trusts neither the server nor anything in a commit:
// nothing is checked out, no hook or filter runs, and a tree is measured and vetted before anyone can read it.
// A server that a commit names is reached only by a Permit, and gets a credential only if a trusted base names it too.
package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"cordon/internal/forge"
)

// A Request says what to fetch.
type Request struct {
	Target string // a path, a git URL, owner/repo#N, or a pull or merge request's URL
	PR     int
	Head   string // with a PR, the commit that it must point to; otherwise the commit to check
	Base   string
	Token  string // CORDON_GIT_TOKEN
	// TokenHosts are the origins that Token may go to, besides the configured forges.
	TokenHosts []string
	Canary     string // a random value that travels with the credential
	Forge      forge.Settings
	Dir        string // an existing empty folder, which the caller removes once done with the Repo
	// Upload, if set, is a file that holds the commits. Target and PR then only name them.
	Upload string
	// Trusted says that the user vouches for the repository, so the other repositories and the LFS server that its
	// base names are fetched with the user's credentials. A base that is BaseVouched is trusted without it.
	Trusted bool
	// PublicOnly keeps every connection to public addresses, the configured forges and TokenHosts, and refuses a
	// target on this machine's disk.
	PublicOnly bool

	tokenScope tokenScope
}

// A Repo holds the commits of one check. Its methods and its commits' may be called concurrently.
type Repo struct {
	Name    string // for display: owner/repo, the URL without credentials, or the path as given
	PR      int
	Head    *Commit
	Base    *Commit // nil when none can be found; the same pointer as Head when the head is the base
	BaseRef string  // for display, such as "main"
	// BaseVouched says that the base lies in the user's own clone: a path, a file: URL or an upload.
	BaseVouched bool
	// HostFolders are the work tree and git folder of a local target.
	HostFolders []string
	Subdir      string   // set when the target was a sub-folder of a local work tree
	Warnings    []string // whole sentences

	req    Request
	store  *store
	remote *remote // nil when nothing was fetched
	folder *folder // nil unless the target is on this machine
	// uploaded is nil unless the commits came as an upload.
	uploaded *manifest

	storesMu sync.Mutex
	more     []*store // of other repositories, and of the history

	mu        sync.Mutex // guards the rest, and lets one fetch deepen the store at a time
	searched  bool
	mergeBase *Commit
}

// An InputError is a bad call or bad input. Any other error means that cordon could not tell.
type InputError struct{ Message string }

func (e *InputError) Error() string { return e.Message }

func badInput(format string, args ...any) error {
	return &InputError{Message: fmt.Sprintf(format, args...)}
}

// WithTimeout leaves a fetch some time even when the limit was chosen with quick tests in mind.
func WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	limit = max(limit, 10*time.Second)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the fetch did not finish within %v (--timeout)", limit))
}

// Fetch resolves the head and the base once, makes them readable under req.Dir, and lists their trees.
func Fetch(ctx context.Context, req Request) (*Repo, error) {
	for _, token := range []*string{&req.Token, &req.Forge.GitHubToken, &req.Forge.GitLabToken, &req.Forge.GiteaToken} {
		*token = strings.TrimSpace(*token)
	}
	if err := req.check(); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Join(req.Dir, "repo.git"))
	if err != nil {
		return nil, fmt.Errorf("finding the scratch folder: %w", err)
	}
	r := &Repo{Name: Display(req.Target), PR: req.PR, req: req, store: &store{dir: dir}}
	switch {
	case req.Upload != "":
		err = r.fromUpload(ctx, req.Upload)
	case !req.PublicOnly && exists(req.Target):
		err = r.fromFolder(ctx, req)
	default:
		err = r.fromURL(ctx, req)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (req Request) check() error {
	switch {
	case req.Dir == "":
		return fmt.Errorf("fetching %s: no scratch folder was given", Display(req.Target))
	case req.Target == "":
		return badInput("the target is empty; give %s", targetForms)
	case req.PR < 0:
		return badInput("--pr %d is not a pull request's number; give one from 1 up", req.PR)
	case hasControl(req.Head + req.Base):
		return badInput("--head or --base holds a control character; give a commit, a branch or a tag")
	}
	return nil
}

// trusted reports whether the base may choose where the user's credentials are used.
func (r *Repo) trusted() bool { return r.req.Trusted || r.BaseVouched }

// GitConfig returns the config files of all the repositories made so far, for the canary search.
func (r *Repo) GitConfig() (all []byte, _ error) {
	for _, s := range r.stores() {
		config, err := os.ReadFile(filepath.Join(s.dir, "config"))
		if err != nil {
			return nil, err
		}
		all = append(all, config...)
	}
	return all, nil
}

// commit returns the head, the base, or another commit of the store, which it lists.
func (r *Repo) commit(ctx context.Context, id string) (*Commit, error) {
	switch {
	case id == r.Head.ID:
		return r.Head, nil
	case r.Base != nil && id == r.Base.ID:
		return r.Base, nil
	}
	c := &Commit{ID: id, store: r.store}
	if err := c.list(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// load lists the trees of the commits that were chosen. An empty base means that there is none.
func (r *Repo) load(ctx context.Context, head, base string) error {
	r.Head = &Commit{ID: head, store: r.store}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return r.Head.list(ctx) })
	switch base {
	case "":
		r.warn("No default branch was found, so there is no base to read settings from or compare with; name one with --base.")
	case head:
		r.Base = r.Head
	default:
		r.Base = &Commit{ID: base, store: r.store}
		g.Go(func() error { return r.Base.list(ctx) })
	}
	return g.Wait()
}

const saysMoved, saysNoPull = " moved: ", " has no pull request "

// MayLag reports whether an InputError's message could come of a forge whose git is behind its API.
func MayLag(message string) bool {
	return strings.Contains(message, saysMoved) || strings.Contains(message, saysNoPull)
}

// checkHead refuses a pull request that is not where the user or the forge expects it.
func (r *Repo) checkHead(fetched, byUser, byForge string) error {
	const moved = "the head of pull request %d of %s" + saysMoved + "%s %s, but it now points to %s; %s"
	switch {
	case byUser != "" && !isHex(byUser):
		return badInput("--head %q is not a commit ID; with a pull request, give 4 or more hex digits of the commit you expect", byUser)
	case !strings.HasPrefix(fetched, strings.ToLower(byUser)):
		return badInput(moved, r.PR, r.Name, "--head is", byUser, fetched, "review the new commit and pass it as --head")
	case byForge != "" && byForge != fetched:
		return badInput(moved, r.PR, r.Name, "the forge gave", byForge, fetched, "review the new commit and run the check again")
	}
	return nil
}

func (r *Repo) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func hasControl(s string) bool { return strings.ContainsFunc(s, unicode.IsControl) }

// isHex reports whether s could be a commit ID, whole or abbreviated.
func isHex(s string) bool {
	return len(s) >= 4 && len(s) <= 64 && strings.Trim(s, "0123456789abcdefABCDEF") == ""
}
