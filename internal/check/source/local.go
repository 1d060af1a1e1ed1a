package source

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"cordon/internal/forge"
)

// reachKey matches the config that says how to reach a server.
var reachKey = regexp.MustCompile(`^(?:http|credential|url)\.|^core\.sshcommand$`)

// fromFolder reads a repository on this machine in place.
func (r *Repo) fromFolder(ctx context.Context, req Request) error {
	if info, err := os.Stat(req.Target); err == nil && !info.IsDir() {
		return badInput("%s is a file; give %s", req.Target, targetForms)
	}
	f, err := openFolder(ctx, req)
	if err != nil {
		return err
	}
	r.folder, r.BaseVouched = f, true
	if err := r.store.create(f.format); err != nil {
		return err
	}
	if err := r.store.borrow(f.gitDir); err != nil {
		return err
	}
	head, base, err := r.choose(ctx, req, f)
	if err != nil {
		return err
	}

	var dirty bool
	var statusErr error
	g, ctx := errgroup.WithContext(ctx)
	if f.workTree && r.PR == 0 && head == f.checkedOut {
		g.Go(func() error { dirty, statusErr = f.dirty(ctx); return nil })
	}
	g.Go(func() error { return r.load(ctx, head, base) })
	if err := g.Wait(); err != nil {
		return err
	}
	if statusErr != nil {
		r.warn("Only committed files are checked, and whether %s has other changes is unknown (%v).", r.Name, statusErr)
	} else if dirty {
		r.warn("Uncommitted or untracked changes in %s are left out: only committed files are checked.", r.Name)
	}
	r.HostFolders = []string{f.top, f.gitDir}
	r.Subdir = f.subdir
	if r.Subdir != "" && !r.Head.Has(r.Subdir) {
		return badInput("%s is not a repository, nor a folder in commit %.12s of the one around it; commit it first", r.Name, head)
	}
	return nil
}

// choose finds the IDs of the head and the base.
func (r *Repo) choose(ctx context.Context, req Request, f *folder) (head, base string, err error) {
	base, r.BaseRef = f.base, req.Base
	if req.Base == "" {
		base, r.BaseRef = f.defaultBranch()
	}
	pulls := pullRefs(r.PR)
	head, expected := f.head, req.Head
	if r.PR != 0 {
		head = cmp.Or(f.refs[pulls[0]], f.refs[pulls[1]])
		if !isHex(expected) && expected != "" {
			expected = cmp.Or(f.head, expected)
		}
	}
	switch {
	case r.PR == 0 && head == "" && len(f.refs) == 0:
		return "", "", badInput("repository %s is empty; commit something first", r.Name)
	case r.PR == 0 && head == "":
		return "", "", unknownRev("--head", cmp.Or(req.Head, "HEAD"))
	case req.Base != "" && base == "":
		return "", "", unknownRev("--base", req.Base)
	case r.PR == 0:
		return head, base, nil
	case head != "":
		return head, base, r.checkHead(head, expected, "")
	}

	pull, err := r.reachOrigin(ctx, req, f)
	if err != nil {
		return "", "", err
	}
	wants := []*want{r.headWant("", forge.GitHub)}
	if req.Base == "" && pull.Branch != "" {
		wants = append(wants, baseWant("", pull.Branch))
	}
	if err := r.remote.get(ctx, wants...); err != nil {
		return "", "", err
	}
	if len(wants) > 1 {
		base = wants[1].id
		r.nameBase(wants[1], pull.Branch)
	}
	return wants[0].id, base, r.checkHead(wants[0].id, expected, pull.Head)
}

// origin returns the URL of the folder's origin remote, if any, and the folder's own config for reaching servers.
func (f *folder) origin() (origin string, reach []setting) {
	for _, s := range f.own {
		if s.key == "remote.origin.url" && origin == "" {
			origin = s.value
		} else if reachKey.MatchString(s.key) {
			reach = append(reach, s)
		}
	}
	return origin, reach
}

// reachOrigin makes the folder's origin the remote, and asks its forge about the pull request if it is a known one.
func (r *Repo) reachOrigin(ctx context.Context, req Request, f *folder) (pull forge.Pull, err error) {
	origin, reach := f.origin()
	if origin == "" {
		return pull, badInput("%s has no pull request %d, and no origin remote to fetch it from; give the request's URL instead", r.Name, r.PR)
	}
	if !strings.Contains(origin, ":") && !filepath.IsAbs(origin) {
		origin = filepath.Join(f.top, origin)
	}
	address, user, err := splitURL(origin)
	if err != nil {
		return pull, fmt.Errorf("the origin of %s: %w", r.Name, err)
	}
	if ref, ok := req.Forge.Locate(address, r.PR); ok {
		pull = r.ask(ctx, ref, user)
	}
	return pull, r.connect(ctx, address, user, reach)
}
