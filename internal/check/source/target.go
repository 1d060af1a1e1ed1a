package source

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/forge"
)

const targetForms = "a repository's path, a git URL, owner/repo#N, or a pull or merge request's URL"

var (
	protocols = []string{"file", "git", "http", "https", "ssh"}

	scpLike     = regexp.MustCompile(`^(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[\w:.]+\]):[^:]`)
	userAndPass = regexp.MustCompile(`^[^/@]*:[^@]*@`)
)

// Display names a target as Repo.Name would. It holds no credential, even when the target is malformed.
func Display(target string) string {
	if exists(target) {
		return target
	}
	if ref, ok := forge.Parse(target); ok {
		return ref.Project
	}
	return displayURL(target)
}

// WithNumber is forge.WithNumber, unless the target is a path on this machine.
func WithNumber(target string, pr int) string {
	if exists(target) {
		return target
	}
	return forge.WithNumber(target, pr)
}

func displayURL(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		return userAndPass.ReplaceAllString(address, "")
	}
	// Only a URL that parses, and has no user, can be trusted to have its "@" in the path.
	if u, err := url.Parse(address); err != nil || u.User != nil || u.Opaque != "" {
		rest = rest[strings.LastIndex(rest, "@")+1:]
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	return scheme + "://" + rest
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// splitURL returns an address that is safe among git's arguments, and the HTTP credential that it held.
func splitURL(address string) (string, *url.Userinfo, error) {
	if !strings.Contains(address, "://") {
		if filepath.IsAbs(address) || scpLike.MatchString(address) && !userAndPass.MatchString(address) {
			return address, nil, nil
		}
		return "", nil, badInput("%q is neither a folder nor an address; give %s", displayURL(address), targetForms)
	}
	if strings.HasPrefix(address, "file://") {
		return address, nil, nil
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Host[0] == '-':
		return "", nil, badInput("%q is not a valid URL; check it, and percent-encode any credential in it", displayURL(address))
	case !slices.Contains(protocols, u.Scheme):
		return "", nil, badInput("cannot fetch %q; use one of the protocols %s", displayURL(address), strings.Join(protocols, ", "))
	}
	user := u.User
	u.User, u.RawQuery, u.ForceQuery, u.Fragment = nil, "", false, ""
	if u.Scheme == "ssh" && user != nil {
		u.User, user = url.User(user.Username()), nil
	}
	return u.String(), user, nil
}

// fromURL fetches a target that is not on this machine's disk.
func (r *Repo) fromURL(ctx context.Context, req Request) error {
	ref, named := forge.Parse(req.Target)
	address := req.Target
	switch {
	case named && req.PR != 0 && req.PR != ref.Number:
		return badInput("--pr %d disagrees with the target, which names %s; leave --pr out", req.PR, ref)
	case named:
		r.PR, address = ref.Number, req.Forge.CloneURL(ref)
	case req.PublicOnly && (filepath.IsAbs(address) || strings.HasPrefix(strings.ToLower(address), "file:")):
		return badInput("this key may not name a path on the service's machine; give a URL or owner/repo#N, or let cordon check upload the commits")
	case filepath.IsAbs(address):
		return badInput("%q does not exist; give %s", address, targetForms)
	}
	address, user, err := splitURL(address)
	if err != nil {
		return err
	}
	if err := r.store.create(sha1Format); err != nil {
		return err
	}
	var pull forge.Pull
	if named {
		if u, err := url.Parse(req.Target); err == nil {
			user = u.User
		}
		// With the server, the commit and the branch all given, the forge has nothing to add, and no say in the address.
		if ref.Server == "" || !forge.IsCommit(req.Head) || !strings.HasPrefix(req.Base, "refs/heads/") {
			pull = r.ask(ctx, ref, user)
		}
	} else if ref, ok := req.Forge.Locate(address, r.PR); ok {
		pull = r.ask(ctx, ref, user)
	}
	if clone, _, err := splitURL(pull.CloneURL); named && err == nil {
		if forge.Origin(clone) != forge.Origin(address) {
			user = nil // it was typed for another host
		}
		address = clone
	}
	r.BaseVouched = !named && strings.HasPrefix(address, "file://")

	head, base := r.headWant(req.Head, ref.Kind), baseWant(req.Base, pull.Branch)
	if err := r.getFrom(ctx, address, user, head, base); err != nil {
		return err
	}
	if r.PR != 0 {
		if err := r.checkHead(head.id, req.Head, pull.Head); err != nil {
			return err
		}
	}
	r.nameBase(base, pull.Branch)
	return r.load(ctx, head.id, base.id)
}

// getFrom fetches the wants from the target's server. On a route git follows no redirect, so cordon does.
func (r *Repo) getFrom(ctx context.Context, address string, user *url.Userinfo, wants ...*want) error {
	for moves := 0; ; moves++ {
		if err := r.connect(ctx, address, user, nil); err != nil {
			return err
		}
		err := r.remote.get(ctx, wants...)
		if r.remote.route == nil || !said(err, saysRedirect) || moves == maxMoves {
			return err
		}
		l, err := r.remote.route.movedTo(ctx)
		if err != nil {
			return err
		}
		address = l.String()
	}
}

// lookup keeps a forge that is not a configured one, and its redirects, to what PublicOnly admits.
func (r *Repo) lookup(ctx context.Context, ref forge.Ref, token string) (forge.Pull, error) {
	if !r.req.PublicOnly || r.req.Forge.Hosts(ref) {
		return r.req.Forge.Lookup(ctx, ref, token)
	}
	to, err := r.publicRoute(ctx, r.store.git(), r.req.Forge.CloneURL(ref))
	if err != nil {
		return forge.Pull{}, err
	}
	w, err := to.open(ctx)
	if err != nil {
		return forge.Pull{}, err
	}
	return r.req.Forge.LookupVia(ctx, w, ref, token)
}

// ask looks a pull request up. A failure is only a warning, since git has the last word on what exists.
func (r *Repo) ask(ctx context.Context, ref forge.Ref, user *url.Userinfo) forge.Pull {
	pull, err := r.lookup(ctx, ref, cmp.Or(r.req.TokenFor(r.req.Forge.CloneURL(ref)), secretOf(user)))
	switch {
	case err != nil && r.req.Base == "":
		r.warn("The default branch is taken as the base, since the forge did not name the target branch: %v.", err)
	case err != nil:
		r.warn("The forge did not confirm the head: %v.", err)
	}
	return pull
}

// nameBase sets BaseRef, and warns if the forge's target branch had to be replaced.
func (r *Repo) nameBase(base *want, branch string) {
	r.BaseRef = base.name
	if base.rev == "" && branch != "" && base.name != branch {
		r.warn("The target branch %q no longer exists, so it is not the base.", branch)
	}
}

// Pull names the request's pull request on its forge, and reaches no network. For a
// clone URL or a folder's origin, only a configured forge is recognised. With no pull request, the Number is 0.
func (req Request) Pull(ctx context.Context) (ref forge.Ref, ok bool, _ error) {
	address := req.Target
	if exists(address) {
		f, err := openFolder(ctx, req)
		if err != nil {
			return ref, false, err
		}
		address, _ = f.origin()
	} else {
		ref, ok = forge.Parse(address)
		if ok {
			return ref, true, nil
		}
	}
	ref, ok = req.Forge.Locate(address, max(req.PR, 1))
	ref.Number = req.PR
	return ref, ok, nil
}
